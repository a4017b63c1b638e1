package apiconfig

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	tokenKey = "token"
	// maxCredentials keeps the kubeconfigs of all webhooks within one Secret.
	maxCredentials = 32 << 10
)

// Secrets holds, by name, the credentials in the Secrets that have opted in.
type Secrets map[string]Credentials

// SecretNames returns the Secrets that settings refer to.
func SecretNames(settings v1alpha1.APIServer) []string {
	names := sets.New[string]()
	for _, webhook := range settings.Authorization.Webhooks {
		names.Insert(webhook.CredentialsSecret)
	}
	if audit := settings.Audit; audit != nil && audit.Webhook != nil {
		names.Insert(audit.Webhook.CredentialsSecret)
	}
	return sets.List(names.Delete(""))
}

// Credentials are what the API server shows to a webhook.
type Credentials struct {
	Token     string
	Cert, Key []byte
}

// CredentialsIn reads a Secret's data.
func CredentialsIn(data map[string][]byte) Credentials {
	return Credentials{
		Token: textfile.Value(data[tokenKey]),
		Cert:  []byte(textfile.Decode(data[corev1.TLSCertKey])), Key: []byte(textfile.Decode(data[corev1.TLSPrivateKeyKey])),
	}
}

// check never quotes what it finds.
func (c Credentials) check() error {
	hasPair := len(c.Cert)+len(c.Key) > 0
	switch {
	case len(c.Token)+len(c.Cert)+len(c.Key) > maxCredentials:
		return fmt.Errorf("the credentials are larger than the limit of %d KiB", maxCredentials>>10)
	case c.Token == "" && !hasPair:
		return errors.New("the Secret needs the key token, or tls.crt and tls.key")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the token must be one word of ASCII")
	case hasPair:
		if _, err := tls.X509KeyPair(c.Cert, c.Key); err != nil {
			return errors.New("tls.crt and tls.key are not a certificate and its key, in PEM")
		}
	}
	return nil
}

// kubeconfig is always written here: one from a user could run a program, or send any file as its token.
func (s Secrets) kubeconfig(at *field.Path, webhook v1alpha1.Webhook) ([]byte, error) {
	if parsed, err := url.Parse(webhook.URL); err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, field.Invalid(at.Child("url"), webhook.URL, "must be an https URL")
	}
	authority := []byte(webhook.CertificateAuthority)
	if len(authority) > 0 {
		if _, err := cert.NewPoolFromBytes(authority); err != nil {
			return nil, field.Invalid(at.Child("certificateAuthority"), field.OmitValueType{}, err.Error())
		}
	}
	credentials, found := s[webhook.CredentialsSecret]
	if name := webhook.CredentialsSecret; name != "" {
		if !found {
			return nil, field.Invalid(at.Child("credentialsSecret"), name,
				"needs a Secret of that name whose label "+v1alpha1.LabelCredentialsFor+" holds this cluster's name")
		}
		if err := credentials.check(); err != nil {
			return nil, field.Invalid(at.Child("credentialsSecret"), name, err.Error())
		}
	}
	return pki.Kubeconfig("webhook", "kube-apiserver",
		clientcmdv1.Cluster{Server: webhook.URL, CertificateAuthorityData: authority},
		clientcmdv1.AuthInfo{Token: credentials.Token, ClientCertificateData: credentials.Cert, ClientKeyData: credentials.Key})
}
