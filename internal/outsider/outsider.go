// Package outsider judges the requests for serving certificates of Nodes that joined a tenant by themselves.
//
// A kubelet writes its own Node's addresses, and the CA that signs its certificate also signs the API server's.
// So a name must be both the Node's own and nobody else's.
package outsider

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// Judge knows whose each name and address in a tenant is.
type Judge struct {
	Network tenant.Network
	// APIServer is the API server's certificate, which also holds the entry nodes' addresses.
	APIServer *x509.Certificate
	// Nodes are all of the tenant's.
	Nodes []corev1.Node
	// Lent are the names and addresses of the machines that are lent to any tenant.
	Lent []string
}

// Check says why a request may not be approved, and returns nil if it may.
func (j Judge) Check(spec certificatesv1.CertificateSigningRequestSpec) error {
	name, isNode := strings.CutPrefix(spec.Username, pki.NodeUserPrefix)
	index := slices.IndexFunc(j.Nodes, func(node corev1.Node) bool { return node.Name == name })
	switch {
	case !isNode || !slices.Contains(spec.Groups, user.NodesGroup) || index < 0:
		return errors.New("it does not come from a Node of the cluster")
	case slices.Contains(j.Lent, name):
		return fmt.Errorf("%s is the name of a lent machine", name)
	}
	request, err := parse(spec)
	if err != nil {
		return err
	}
	names := slices.Clone(request.DNSNames)
	for _, dnsName := range request.DNSNames {
		if err := j.checkDNSName(dnsName); err != nil {
			return err
		}
	}
	for _, ip := range request.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		if _, inside := j.Network.Overlap(address.Unmap()); inside || !address.Unmap().IsGlobalUnicast() {
			return fmt.Errorf("%s is a local address, or in the cluster's ranges", ip)
		}
		names = append(names, ip.String())
	}
	for _, wanted := range names {
		if err := j.checkOwner(wanted, &j.Nodes[index]); err != nil {
			return err
		}
	}
	return nil
}

func parse(spec certificatesv1.CertificateSigningRequestSpec) (*x509.CertificateRequest, error) {
	request, err := pki.ParseRequest(spec.Request)
	if err != nil {
		return nil, err
	}
	serving := []certificatesv1.KeyUsage{certificatesv1.UsageServerAuth, certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment}
	switch {
	case spec.SignerName != certificatesv1.KubeletServingSignerName,
		slices.ContainsFunc(spec.Usages, func(usage certificatesv1.KeyUsage) bool { return !slices.Contains(serving, usage) }):
		return nil, errors.New("it is for more than serving as a kubelet")
	case request.Subject.CommonName != spec.Username || !slices.Equal(request.Subject.Organization, []string{user.NodesGroup}):
		return nil, errors.New("its subject is not the Node that asks")
	case len(request.EmailAddresses)+len(request.URIs) > 0 || len(request.DNSNames)+len(request.IPAddresses) == 0:
		return nil, errors.New("it must name hosts or addresses, and nothing else")
	}
	return request, nil
}

func (j Judge) checkDNSName(name string) error {
	if _, err := netip.ParseAddr(name); err == nil || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.253q is not a plain host name", name)
	}
	if strings.HasSuffix(name, ".svc") || strings.HasSuffix(name, "."+j.Network.DNSDomain) {
		return fmt.Errorf("%s is a name in the cluster's DNS", name)
	}
	return nil
}

func (j Judge) checkOwner(name string, node *corev1.Node) error {
	switch {
	case !has(node, name):
		return fmt.Errorf("%s is not an address of the Node %s", name, node.Name)
	case j.APIServer.VerifyHostname(name) == nil:
		return fmt.Errorf("%s belongs to the API server", name)
	case slices.Contains(j.Lent, name):
		return fmt.Errorf("%s belongs to a lent machine", name)
	}
	for i := range j.Nodes {
		if other := &j.Nodes[i]; other != node && (other.Name == name || has(other, name)) {
			return fmt.Errorf("%s also belongs to the Node %s", name, other.Name)
		}
	}
	return nil
}

func has(node *corev1.Node, name string) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(entry corev1.NodeAddress) bool {
		if address, err := netip.ParseAddr(entry.Address); err == nil {
			return address.Unmap().String() == name
		}
		return strings.EqualFold(entry.Address, name)
	})
}
