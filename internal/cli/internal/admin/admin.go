// Package admin opens a tenant with its admin kubeconfig.
package admin

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// plainEndpoint matches what is safe to print as a word of a command.
var plainEndpoint = regexp.MustCompile(`^[\w.:\[\]-]+$`)

// Access is the way into a tenant.
type Access struct {
	// Endpoint is the API server's host and port.
	Endpoint string
	TLS      rest.TLSClientConfig
	// CAs are two during a rotation, the older first.
	CAs []*x509.Certificate
}

// Read takes a tenant's admin kubeconfig from the root. It does not wait for one.
func Read(ctx context.Context, root client.Reader, cluster client.ObjectKey) (Access, error) {
	key := SecretOf(cluster)
	var secret corev1.Secret
	if err := root.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return Access{}, fmt.Errorf("the VirtualCluster %s is not up yet\nFollow it with `kosmosctl get vc %s -n %s`", cluster, cluster.Name, cluster.Namespace)
	} else if err != nil {
		return Access{}, err
	}
	access, err := Parse(secret.Data[v1alpha1.KubeconfigKey])
	if err != nil {
		return Access{}, fmt.Errorf("read the kubeconfig in the Secret %s: %w", key, err)
	}
	return access, nil
}

// SecretOf returns where a tenant's admin kubeconfig is.
func SecretOf(cluster client.ObjectKey) client.ObjectKey {
	return client.ObjectKey{Namespace: cluster.Namespace, Name: v1alpha1.AdminConfigSecret(cluster.Name)}
}

// Parse takes only the address and the certificates. Whoever may write the kubeconfig's Secret must not get to run a
// credential plugin, or read a file, on this workstation.
func Parse(kubeconfig []byte) (Access, error) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return Access{}, err
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return Access{}, errors.New("it has no current context")
	}
	server, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	address, err := url.Parse(server.Server)
	if err != nil || address.Scheme != "https" || !plainEndpoint.MatchString(address.Host) {
		return Access{}, errors.New("its server is not an https address")
	}
	authorities, err := cert.ParseCertsPEM(server.CertificateAuthorityData)
	if err != nil {
		return Access{}, err
	}
	return Access{Endpoint: address.Host, CAs: authorities, TLS: rest.TLSClientConfig{
		CAData: server.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
	}}, nil
}

// URL returns the API server's address as a kubeconfig has it.
func (a Access) URL() string { return "https://" + a.Endpoint }

// Pin identifies the tenant's newest CA.
func (a Access) Pin() agentapi.Pin { return agentapi.PinOf(a.CAs[len(a.CAs)-1]) }

// Trusts tells that pin identifies one of the tenant's CAs.
func (a Access) Trusts(pin agentapi.Pin) bool {
	return slices.ContainsFunc(a.CAs, func(ca *x509.Certificate) bool { return agentapi.PinOf(ca) == pin })
}

// Client returns a client whose requests only their contexts bound.
func (a Access) Client() (*kubernetes.Clientset, error) {
	return kubernetes.NewForConfig(&rest.Config{Host: a.URL(), TLSClientConfig: a.TLS, QPS: 100, Burst: 200, WarningHandlerWithContext: rest.NoWarnings{}})
}

// Failed does not wrap a refusal, which would be explained as the host's.
func (a Access) Failed(err error) error {
	return fmt.Errorf("ask the cluster's API server at %s: %s\nIt must be up, and reachable from here", a.Endpoint, progress.OneLine(err.Error()))
}
