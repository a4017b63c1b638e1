package members

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// tokenLifetime is what is asked for; a member may give less. Two thirds of it are the outage that mends by itself.
const tokenLifetime = 7 * 24 * time.Hour

// Credential is what a root keeps of a member: where it is, and a service account's token.
type Credential struct {
	Server clientcmdv1.Cluster
	Token  string
}

// ServerOf takes from config the address and what verifies it, and nothing of the user.
func ServerOf(config *rest.Config) (clientcmdv1.Cluster, error) {
	trust := &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: config.CAFile, CAData: config.CAData}}
	switch err := rest.LoadTLSFiles(trust); {
	case err != nil:
		return clientcmdv1.Cluster{}, err
	case !strings.HasPrefix(config.Host, "https://"):
		return clientcmdv1.Cluster{}, errors.New("its server does not start with https://")
	case config.Insecure:
		return clientcmdv1.Cluster{}, errors.New("it has insecure-skip-tls-verify, and the root always verifies a member; give it certificate-authority instead")
	}
	return clientcmdv1.Cluster{Server: config.Host, TLSServerName: config.ServerName, CertificateAuthorityData: trust.CAData, ProxyURL: proxyOf(config)}, nil
}

// IssueToken asks a member for a token, which ends with its time or with the account.
func IssueToken(ctx context.Context, member corev1client.ServiceAccountsGetter, account types.NamespacedName) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	request, err := member.ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("ask for a token of ServiceAccount %s: %w", account, err)
	}
	return request.Status.Token, nil
}

// Store puts a Credential that has just been issued in secret, and returns it as the root will use it.
func (c Credential) Store(secret *corev1.Secret, now time.Time) (*rest.Config, error) {
	content, err := pki.Kubeconfig("member", "root", c.Server, clientcmdv1.AuthInfo{Token: c.Token})
	if err != nil {
		return nil, err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[v1alpha1.KubeconfigKey] = content
	// By this clock, so that a member whose own is wrong causes no storm of renewals.
	said := claimsOf(c.Token)
	life := min(max(time.Duration(said.Expires-said.Issued)*time.Second, 10*time.Minute), tokenLifetime)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.AnnotationRenewAfter, now.Add(life/3).UTC().Format(time.RFC3339))
	return ParseKubeconfig(content)
}

// claims are what a token says of itself. Only the member can verify them.
type claims struct {
	Subject string `json:"sub"`
	Issued  int64  `json:"iat"`
	Expires int64  `json:"exp"`
}

// claimsOf returns none for a token that is no JWT.
func claimsOf(token string) claims {
	var said claims
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &said) == nil {
			return said
		}
	}
	return claims{}
}

// AccountOf returns the service account whose token config has, if any.
func AccountOf(config *rest.Config) (account types.NamespacedName, found bool) {
	name, found := strings.CutPrefix(claimsOf(config.BearerToken).Subject, "system:serviceaccount:")
	account.Namespace, account.Name, _ = strings.Cut(name, ":")
	return account, found
}

// Expiry returns when the token or certificate in config ends, or zero if it does not say.
func Expiry(config *rest.Config) time.Time {
	if chain, err := cert.ParseCertsPEM(config.CertData); err == nil {
		return chain[0].NotAfter
	}
	// The API cannot store a time beyond the year 9999.
	if expiry := time.Unix(claimsOf(config.BearerToken).Expires, 0); expiry.Unix() > 0 && expiry.Year() < 9999 {
		return expiry
	}
	return time.Time{}
}
