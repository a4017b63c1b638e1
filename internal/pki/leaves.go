package pki

import (
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// A tenant's certificates, each with a key of its own.
const (
	APIServer        Name = "apiserver"
	KubeletClient    Name = "apiserver-kubelet-client"
	FrontProxyClient Name = "front-proxy-client"
	EtcdClient       Name = "etcd-client"
	EtcdServer       Name = "etcd-server"
	EtcdPeer         Name = "etcd-peer"
	// EtcdMonitor is the operator's identity in etcd.
	EtcdMonitor Name = "etcd-monitor"

	// TunnelServer is what konnectivity shows its agents, and TunnelFrontend what it shows the API server.
	TunnelServer   Name = "proxy-server"
	TunnelFrontend Name = "proxy-frontend"
	// TunnelClient is what the API server shows konnectivity.
	TunnelClient Name = "proxy-client"

	Admin             Name = "admin"
	Operator          Name = "operator"
	ControllerManager Name = "controller-manager"
	Scheduler         Name = "scheduler"
	TunnelReviewer    Name = "proxy-reviewer"
	DNS               Name = "coredns"
	// CloudController exists only in a tenant with a cloud account.
	CloudController Name = "cloud-controller"
)

// Users that the add-ons grant rights to.
const (
	KubeletClientUser   = "kube-apiserver-kubelet-client"
	TunnelUser          = "system:konnectivity-server"
	DNSUser             = "system:coredns"
	CloudControllerUser = "kubenest-cloud-controller"
	// FrontProxyUser is the only client of the front proxy's CA that may name users.
	FrontProxyUser = "front-proxy-client"
)

// EtcdMonitorUser is the name in the certificate EtcdMonitor.
const EtcdMonitorUser = "kubenest-operator"

const (
	// EncryptionConfigFile is the API server's EncryptionConfiguration.
	EncryptionConfigFile = "encryption.json"
	// TokenVerifiersFile holds the public keys whose service-account tokens are accepted.
	TokenVerifiersFile = "sa.pub"
)

// Kubeconfig returns the name of the file with the kubeconfig of a component's identity.
func (n Name) Kubeconfig() string { return string(n) + ".conf" }

// Credentials are all that a tenant's control plane and admin hold.
type Credentials struct {
	// Roots, Control and Etcd are the contents of the Secrets that tenant.Names calls Root, Cert and EtcdCert.
	Roots, Control, Etcd Files
	// AdminKubeconfig uses the tenant's public address, and InternalKubeconfig its Service in the host.
	AdminKubeconfig, InternalKubeconfig []byte
	// Due is when the first certificate needs replacing.
	Due time.Time
}

// Expiry returns when the first certificate ends.
func (c *Credentials) Expiry() time.Time {
	var first time.Time
	for _, files := range []Files{c.Control, c.Etcd} {
		for _, leaf := range files.Leaves() {
			if first.IsZero() || leaf.NotAfter.Before(first) {
				first = leaf.NotAfter
			}
		}
	}
	return first
}

// Leaves returns the certificates whose keys are among the files.
func (f Files) Leaves() map[Name]*x509.Certificate {
	leaves := map[Name]*x509.Certificate{}
	for file := range f {
		if stem, isKey := strings.CutSuffix(file, ".key"); isKey {
			if certs, err := certutil.ParseCertsPEM(f[Name(stem).Cert()]); err == nil {
				leaves[Name(stem)] = certs[0]
			}
		}
	}
	return leaves
}

type leaf struct {
	name      Name
	authority Name
	profile   Profile
}

// Ensure returns a tenant's Credentials. Of the current control and etcd files it keeps each certificate that
// is still right, so that calling it on its own result changes nothing.
func (r *Roots) Ensure(t *tenant.Tenant, access tenant.Access, control, etcd Files, now time.Time) (*Credentials, error) {
	credentials := &Credentials{Roots: r.files}
	var controlDue, etcdDue time.Time
	var err error
	if credentials.Control, controlDue, err = r.ensureLeaves(withoutOwnEtcd(t, controlLeaves(t, access)), control, now); err != nil {
		return nil, err
	}
	if credentials.Etcd, etcdDue, err = r.ensureLeaves(withoutOwnEtcd(t, etcdLeaves(t)), etcd, now); err != nil {
		return nil, err
	}
	if credentials.Due = controlDue; !etcdDue.IsZero() && etcdDue.Before(controlDue) {
		credentials.Due = etcdDue
	}
	if credentials.Control[EncryptionConfigFile], err = r.encryptionConfig(); err != nil {
		return nil, err
	}
	if credentials.Control[TokenVerifiersFile], err = r.tokenVerifiers(); err != nil {
		return nil, err
	}
	return credentials, credentials.addKubeconfigs(t, access)
}

func (r *Roots) ensureLeaves(leaves []leaf, current Files, now time.Time) (Files, time.Time, error) {
	files, current := Files{}, r.SinceRenewal(current, now)
	var firstDue time.Time
	for _, leaf := range leaves {
		pair, due, err := r.Authorities[leaf.authority].Ensure(current.Pair(leaf.name), leaf.profile, now)
		if err != nil {
			return nil, time.Time{}, err
		}
		files.Put(leaf.name, pair)
		files[leaf.authority.Cert()] = r.Trusted(leaf.authority)
		if firstDue.IsZero() || due.Before(firstDue) {
			firstDue = due
		}
	}
	return files, firstDue, nil
}

// SinceRenewal returns files without the certificates that the last renewal is to replace.
func (r *Roots) SinceRenewal(files Files, now time.Time) Files {
	kept := maps.Clone(files)
	for name, leaf := range files.Leaves() {
		// A renewal from the future was recorded while the clock was wrong, and nothing could satisfy it.
		if IssueTime(leaf).Before(r.Renewed) && !now.Before(r.Renewed) {
			delete(kept, name.Cert())
		}
	}
	return kept
}

func controlLeaves(t *tenant.Tenant, access tenant.Access) []leaf {
	const masters = "system:masters"
	validity := t.CertificateValidity
	apiServerNames := slices.Concat(access.Names(), t.ExtraNames, []string{
		"localhost", "127.0.0.1", "::1",
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + t.Network.DNSDomain,
		t.Network.APIServerIP().String(),
		t.Host(t.Workload(tenant.PartAPIServer)), access.ServiceIP.String(),
	})
	tunnelNames := []string{t.Network.TunnelIP().String()}
	for _, address := range access.TunnelRoute().Addresses {
		tunnelNames = append(tunnelNames, address.String())
	}
	if t.Tree {
		tunnelNames = append(tunnelNames, t.Host(t.TunnelEndpointsService()))
	}
	leaves := []leaf{
		{APIServer, ClusterCA, Server("kube-apiserver", validity, apiServerNames...)},
		{KubeletClient, ClusterCA, Client(KubeletClientUser, validity)},
		{FrontProxyClient, FrontProxyCA, Client(FrontProxyUser, validity)},
		{EtcdClient, EtcdCA, Client("kube-apiserver", validity)},
		{EtcdMonitor, EtcdCA, Client(EtcdMonitorUser, validity)},
		{TunnelServer, ClusterCA, Server("konnectivity-server", validity, tunnelNames...)},
		{TunnelFrontend, TunnelCA, Server("konnectivity-server", validity, "127.0.0.1")},
		{TunnelClient, TunnelCA, Client("kube-apiserver", validity)},
		{Admin, ClusterCA, Client("system:admin", validity, masters)},
		{Operator, ClusterCA, Client("kubenest-operator", validity, masters)},
		{ControllerManager, ClusterCA, Client("system:kube-controller-manager", validity)},
		{Scheduler, ClusterCA, Client("system:kube-scheduler", validity)},
		{TunnelReviewer, ClusterCA, Client(TunnelUser, validity)},
		{DNS, ClusterCA, Client(DNSUser, validity)},
	}
	if t.Cloud.Used() {
		leaves = append(leaves, leaf{CloudController, ClusterCA, Client(CloudControllerUser, validity)})
	}
	return append(leaves, treeLeaves(t)...)
}

func etcdLeaves(t *tenant.Tenant) []leaf {
	members := "*." + t.Host(t.Workload(tenant.PartEtcd))
	server := Server("etcd", t.CertificateValidity, members, t.Host(t.EtcdClientService()), "localhost", "127.0.0.1", "::1")
	peer := Server("etcd-peer", t.CertificateValidity, members)
	peer.Usages = append(peer.Usages, x509.ExtKeyUsageClientAuth)
	return []leaf{{EtcdServer, EtcdCA, server}, {EtcdPeer, EtcdPeerCA, peer}}
}
