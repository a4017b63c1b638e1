package outsider_test

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/outsider"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

func node(name string, addresses ...string) corev1.Node {
	var made corev1.Node
	made.Name = name
	for _, address := range append(addresses, name) {
		made.Status.Addresses = append(made.Status.Addresses, corev1.NodeAddress{Address: address})
	}
	return made
}

// attempt is a request of the Node edge, before it is signed.
type attempt struct {
	certificatesv1.CertificateSigningRequestSpec
	x509.CertificateRequest
	// claimed is what edge says that its addresses are.
	claimed []string
	key     crypto.Signer
}

func (a *attempt) ask(name string) {
	if ip := net.ParseIP(name); ip != nil {
		a.IPAddresses = append(a.IPAddresses, ip)
	} else {
		a.DNSNames = append(a.DNSNames, name)
	}
}

func claim(name string) func(*attempt) {
	return func(a *attempt) {
		a.claimed = append(a.claimed, name)
		a.ask(name)
	}
}

func TestCheck(t *testing.T) {
	weak, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		change func(*attempt)
		want   string
	}{
		"its own names":            {claim("edge.example.com"), ""},
		"its own IPv6 address":     {claim("2001:DB8:0::9"), ""},
		"a name it does not have":  {func(a *attempt) { a.ask("192.0.2.99") }, "not an address of the Node"},
		"an entry node":            {claim("192.0.2.1"), "API server"},
		"an entry node as IPv6":    {claim("::ffff:192.0.2.1"), "API server"},
		"the API server's name":    {claim("kubernetes.default"), "API server"},
		"under its wildcard":       {claim("a.api.example.com"), "API server"},
		"a lent machine":           {claim("192.0.2.2"), "lent machine"},
		"another Node's address":   {claim("192.0.2.8"), "Node peer"},
		"another Node's name":      {claim("peer"), "Node peer"},
		"loopback":                 {claim("127.0.0.2"), "local address"},
		"link-local":               {claim("fe80::1"), "local address"},
		"a Service's address":      {claim("10.95.0.11"), "ranges"},
		"a pod's address":          {claim("10.236.1.1"), "ranges"},
		"a Service's name":         {claim("hook.default.svc"), "cluster's DNS"},
		"a name in the domain":     {claim("hook.default.svc.cluster.local"), "cluster's DNS"},
		"a wildcard":               {claim("*.example.com"), "plain host name"},
		"an address as a DNS name": {func(a *attempt) { a.DNSNames = []string{"192.0.2.9"} }, "plain host name"},
		"no name":                  {func(a *attempt) { a.DNSNames, a.IPAddresses = nil, nil }, "must name hosts"},
		"an email address":         {func(a *attempt) { a.EmailAddresses = []string{"a@example.com"} }, "nothing else"},
		"from a bootstrap token":   {func(a *attempt) { a.Username = "system:bootstrap:abcdef" }, "from a Node"},
		"from outside the group":   {func(a *attempt) { a.Groups = nil }, "from a Node"},
		"from an unknown Node":     {func(a *attempt) { a.Username = "system:node:ghost" }, "from a Node"},
		"from another Node":        {func(a *attempt) { a.Username = "system:node:peer" }, "subject"},
		"from a lent machine":      {func(a *attempt) { a.Username = "system:node:n2" }, "lent machine"},
		"with another group":       {func(a *attempt) { a.Subject.Organization = []string{"system:masters"} }, "subject"},
		"with a weak key":          {func(a *attempt) { a.key = weak }, "fewer than 2048 bits"},
		"for a client":             {func(a *attempt) { a.Usages = append(a.Usages, certificatesv1.UsageClientAuth) }, "more than serving"},
		"for another signer":       {func(a *attempt) { a.SignerName = certificatesv1.KubeAPIServerClientSignerName }, "more than serving"},
	} {
		t.Run(name, func(t *testing.T) {
			a := attempt{key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
			a.SignerName, a.Username, a.Groups = certificatesv1.KubeletServingSignerName, "system:node:edge", []string{"system:nodes"}
			a.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageServerAuth}
			a.Subject = pkix.Name{CommonName: a.Username, Organization: a.Groups}
			claim("edge")(&a)
			claim("192.0.2.9")(&a)
			c.change(&a)
			der, err := x509.CreateCertificateRequest(rand.Reader, &a.CertificateRequest, a.key)
			if err != nil {
				t.Fatal(err)
			}
			a.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})

			err = outsider.Judge{
				Network: tenant.Network{
					Services: []netip.Prefix{netip.MustParsePrefix("10.95.0.0/16")}, Pods: []netip.Prefix{netip.MustParsePrefix("10.236.0.0/16")}, DNSDomain: "cluster.local",
				},
				APIServer: &x509.Certificate{DNSNames: []string{"kubernetes.default", "*.api.example.com"}, IPAddresses: []net.IP{net.ParseIP("192.0.2.1")}},
				Nodes:     []corev1.Node{node("edge", a.claimed...), node("peer", "192.0.2.8"), node("n2")},
				Lent:      []string{"n2", "192.0.2.2"},
			}.Check(a.CertificateSigningRequestSpec)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
