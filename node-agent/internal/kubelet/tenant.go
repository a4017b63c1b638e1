package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

// homeFlags tie a kubelet to its home cluster, or would override what WriteTenant configures.
var homeFlags = []string{
	"config", "config-dir", "kubeconfig", "bootstrap-kubeconfig", "cert-dir", "hostname-override",
	"client-ca-file", "tls-cert-file", "tls-private-key-file", "rotate-certificates", "rotate-server-certificates",
	"cluster-dns", "cluster-domain", "cloud-provider", "cloud-config", "register-with-taints",
}

// WriteTenant fills dir with all that the kubelet needs in a tenant, and returns the command that runs it
// there. Each pair is a PEM certificate and its key.
func (s Setup) WriteTenant(dir string, tenant *agentapi.Tenant, clientPair, servingPair []byte) ([]string, error) {
	ca, serving := filepath.Join(dir, "ca.crt"), filepath.Join(dir, "serving.pem")
	kubeconfig, certDir, config, configDir := tenantPaths(dir)
	docs, err := s.documents()
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(configDir); err != nil {
		return nil, err
	}
	// Every drop-in gets the same edit, since any of them could override the main file.
	for i, doc := range docs {
		path := config
		if i > 0 {
			path = filepath.Join(configDir, fmt.Sprintf("%04d.conf", i))
		}
		if err := writeForTenant(path, doc, tenant, ca, serving); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(
		durable.Write(ca, tenant.CA, 0o644),
		durable.Write(serving, servingPair, 0o600),
		writeIdentity(kubeconfig, certDir, tenantCluster(tenant, ca), clientPair),
	); err != nil {
		return nil, err
	}
	return s.TenantCommand(dir, tenant)
}

// NameIn returns the name of the kubelet's Node in a tenant, or at home if tenant is nil.
func (s Setup) NameIn(tenant *agentapi.Tenant) string {
	if tenant == nil {
		return s.NodeName
	}
	return cmp.Or(tenant.NodeName, s.NodeName)
}

func tenantPaths(dir string) (kubeconfig, certDir, config, configDir string) {
	return filepath.Join(dir, "kubelet.conf"), filepath.Join(dir, "pki"), filepath.Join(dir, "config.yaml"), filepath.Join(dir, "config.d")
}

// TenantCommand returns the command that runs the kubelet with what WriteTenant has put in dir.
func (s Setup) TenantCommand(dir string, tenant *agentapi.Tenant) ([]string, error) {
	kubeconfig, certDir, config, configDir := tenantPaths(dir)
	command := append([]string{s.Binary}, withNodeIPs(parseFlags(s.Args).without(homeFlags...), tenant.NodeIPs)...)
	command = append(command, "--config="+config, "--kubeconfig="+kubeconfig, "--cert-dir="+certDir, "--hostname-override="+s.NameIn(tenant))
	if tenant.ExternalCloudProvider {
		command = append(command, "--cloud-provider=external")
	}
	if _, err := os.Stat(configDir); err == nil {
		command = append(command, "--config-dir="+configDir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return command, nil
}

func tenantCluster(tenant *agentapi.Tenant, ca string) Cluster {
	if len(tenant.Fallbacks) == 0 {
		return Cluster{Server: tenant.Server, CAFile: ca}
	}
	// Whichever API server the balancer picks has this name.
	return Cluster{Server: "https://" + agentapi.BalancerAddress, TLSServerName: "kubernetes", CAFile: ca}
}

func withNodeIPs(args []string, addresses []netip.Addr) []string {
	if len(addresses) == 0 {
		return args
	}
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return append(parseFlags(args).without("node-ip"), "--node-ip="+strings.Join(texts, ","))
}

func writeForTenant(path string, doc document, tenant *agentapi.Tenant, ca, serving string) error {
	delete(doc, "registerWithTaints")
	delete(doc, "serverTLSBootstrap")
	if err := errors.Join(
		set(doc, tenant.ClusterDNS, "clusterDNS"),
		set(doc, tenant.ClusterDomain, "clusterDomain"),
		set(doc, ca, "authentication", "x509", "clientCAFile"),
		set(doc, serving, "tlsCertFile"),
		set(doc, serving, "tlsPrivateKeyFile"),
		set(doc, true, "rotateCertificates"),
	); err != nil {
		return err
	}
	content, err := yaml.Marshal(doc)
	if err != nil {
		return err
	}
	return durable.Write(path, content, 0o600)
}
