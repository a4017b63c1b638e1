package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	// subject has the form that the signer demands. The certificate is not a client's, so it is no Node's identity.
	subject = "system:node:clustertree-cluster-manager"
	// requestedValidity is short because the address, a pod's, goes to others afterwards.
	requestedValidity = 24 * time.Hour
	signingPatience   = time.Minute
)

type certificateSource func(*tls.ClientHelloInfo) (*tls.Certificate, error)

func servingCertificate(root manager.Manager, options Options) (certificateSource, error) {
	switch keys := options.Keys; {
	case keys.CertFile == "" && keys.KeyFile == "":
	case keys.Request:
		return nil, errors.New("pass either --tls-cert-file or --request-serving-certificate")
	default:
		return fromFiles(keys.CertFile, keys.KeyFile)
	}
	var current atomic.Pointer[tls.Certificate]
	own, err := selfSigned(options.Address)
	if err != nil {
		return nil, err
	}
	current.Store(&own)
	if options.Keys.Request {
		if options.Address == "" {
			return nil, errors.New("--request-serving-certificate needs --leaf-node-ip")
		}
		api, err := kubernetes.NewForConfigAndClient(root.GetConfig(), root.GetHTTPClient())
		if err != nil {
			return nil, err
		}
		if err := root.Add(manager.RunnableFunc(func(ctx context.Context) error {
			keepSigned(ctx, api, options.Address, &current)
			return nil
		})); err != nil {
			return nil, err
		}
	}
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }, nil
}

func fromFiles(certFile, keyFile string) (certificateSource, error) {
	read := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert-file and --tls-private-key-file: %w", err)
		}
		return &pair, nil
	}
	_, err := read(nil)
	return read, err
}

// selfSigned serves an API server that does not verify kubelets, such as kubeadm's.
func selfSigned(address string) (tls.Certificate, error) {
	now := time.Now()
	ca, err := pki.NewAuthority("kubenest-clustertree", now)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := ca.Issue(pki.Server(subject, ca.Certificate.NotAfter.Sub(now), address), now)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(pair.Cert, pair.Key)
}

// keepSigned renews after two thirds of a certificate's life. What it has stays in use while the root signs no other.
func keepSigned(ctx context.Context, api kubernetes.Interface, address string, current *atomic.Pointer[tls.Certificate]) {
	const firstRetry, lastRetry = 5 * time.Second, time.Hour
	for retry := firstRetry; ; {
		pause := retry
		if signed, err := requestCertificate(ctx, api, address); err == nil {
			current.Store(&signed)
			pause, retry = max(firstRetry, time.Until(signed.Leaf.NotAfter)*2/3), firstRetry
		} else if ctx.Err() == nil {
			log.Log.Error(err, "The root has not signed the kubelet API's certificate. If its API server verifies kubelets, logs and exec need one: see --tls-cert-file")
			retry = min(2*retry, lastRetry)
		}
		if !observe.Pause(ctx, pause) {
			return
		}
	}
}

// requestCertificate needs rights that the chart grants only if it is asked to.
func requestCertificate(ctx context.Context, api kubernetes.Interface, address string) (tls.Certificate, error) {
	keyPEM, requestPEM, err := newRequest(address)
	if err != nil {
		return tls.Certificate{}, err
	}
	requests := api.CertificatesV1().CertificateSigningRequests()
	request, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "clustertree-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: requestPEM, SignerName: certificatesv1.KubeletServingSignerName, ExpirationSeconds: csr.DurationToExpirationSeconds(requestedValidity),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return tls.Certificate{}, err
	}
	defer func() { _ = requests.Delete(ctx, request.Name, metav1.DeleteOptions{}) }() // Or else the root does, later.
	request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KubenestApproved", Message: "The address is that of the leaf Nodes",
	})
	if _, err := requests.UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{}); err != nil {
		return tls.Certificate{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, signingPatience)
	defer cancel()
	certPEM, err := csr.WaitForCertificate(waiting, api, request.Name, request.UID)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("wait for the signer %s: %w", certificatesv1.KubeletServingSignerName, err)
	}
	return tls.X509KeyPair(certPEM, keyPEM)
}

func newRequest(address string) (keyPEM, requestPEM []byte, err error) {
	if keyPEM, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return nil, nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, nil, err
	}
	names, ips := []string{address}, []net.IP(nil)
	if ip := net.ParseIP(address); ip != nil {
		names, ips = nil, []net.IP{ip}
	}
	requestPEM, err = certutil.MakeCSR(key, &pkix.Name{CommonName: subject, Organization: []string{user.NodesGroup}}, names, ips)
	return keyPEM, requestPEM, err
}
