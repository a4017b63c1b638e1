// Package login gets a person a short-lived client certificate for a tenant.
package login

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubenest-io/kubenest/internal/cli/internal/admin"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	// minTTL is the least that Kubernetes signs for.
	minTTL = 10 * time.Minute
	// maxTTL is short because nothing revokes a certificate.
	maxTTL    = 7 * 24 * time.Hour
	maxName   = 256
	maxGroups = 32

	// signTimeout outlasts a change of the controller manager's leader.
	signTimeout  = 45 * time.Second
	pollInterval = 100 * time.Millisecond
)

// Request says who logs in, and for how long.
type Request struct {
	User   string
	Groups []string
	TTL    time.Duration
}

// Check names the flag at fault.
func (r Request) Check() error {
	if err := checkName(r.User); err != nil {
		return fmt.Errorf("--user %w", err)
	}
	for _, group := range r.Groups {
		if err := checkName(group); err != nil {
			return fmt.Errorf("--group %w", err)
		}
	}
	switch {
	case len(r.Groups) > maxGroups:
		return fmt.Errorf("--group takes at most %d groups", maxGroups)
	case r.TTL < minTTL || r.TTL > maxTTL:
		return errors.New("--ttl must be from 10m to 168h")
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "" || len(name) > maxName:
		return fmt.Errorf("must have 1 to %d bytes", maxName)
	case name != strings.TrimSpace(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("%q has a space at one end, or a character that cannot be printed", name)
	case strings.HasPrefix(strings.ToLower(name), "system:") || name == pki.KubeletClientUser:
		return fmt.Errorf("%q is reserved for Kubernetes; choose another name, and give it rights with a role binding", name)
	}
	return nil
}

// Credential is a certificate and its key.
type Credential struct {
	pki.Pair
	Expiry time.Time
}

func parse(pair pki.Pair) (Credential, error) {
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return Credential{}, err
	}
	return Credential{Pair: pair, Expiry: parsed.Leaf.NotAfter}, nil
}

// Issue has the tenant's controller manager certify a new key. So the CA's key stays in the host, and the tenant's
// audit log shows the request.
func Issue(ctx context.Context, access admin.Access, request Request) (Credential, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Credential{}, err
	}
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	requestPEM, requestErr := cert.MakeCSR(key, &pkix.Name{CommonName: request.User, Organization: request.Groups}, nil, nil)
	tenant, clientErr := access.Client()
	if err := errors.Join(keyErr, requestErr, clientErr); err != nil {
		return Credential{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	requests := tenant.CertificatesV1().CertificateSigningRequests()
	name, err := submit(ctx, requests, requestPEM, request.TTL)
	if err != nil {
		return Credential{}, access.Failed(err)
	}
	certificate, err := awaitSignature(ctx, requests, name)
	if err != nil {
		return Credential{}, fmt.Errorf("the cluster has not signed the CertificateSigningRequest %s: %s\nIts controller manager does that; `kosmosctl doctor` checks it",
			name, progress.OneLine(err.Error()))
	}
	credential, err := parse(pki.Pair{Cert: certificate, Key: keyPEM})
	if err != nil {
		return Credential{}, fmt.Errorf("read the certificate in the CertificateSigningRequest %s: %w", name, err)
	}
	return credential, nil
}

// submit makes and approves a CertificateSigningRequest, and returns its name.
func submit(ctx context.Context, requests certificatesclient.CertificateSigningRequestInterface, requestPEM []byte, ttl time.Duration) (string, error) {
	request, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "kosmosctl-user-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: certificatesv1.KubeAPIServerClientSignerName, Request: requestPEM, ExpirationSeconds: new(int32(ttl.Seconds())),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KosmosctlApprove", Message: "Asked for with the admin kubeconfig",
	}}
	_, err = requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	return request.Name, err
}

func awaitSignature(ctx context.Context, requests certificatesclient.CertificateSigningRequestInterface, name string) (certificate []byte, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		request, err := requests.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for _, condition := range request.Status.Conditions {
			if condition.Type == certificatesv1.CertificateFailed {
				return false, errors.New(condition.Message)
			}
		}
		certificate = request.Status.Certificate
		return len(certificate) > 0, nil
	})
	return certificate, err
}
