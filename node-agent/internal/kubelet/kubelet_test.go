package kubelet

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const homeKubeconfig = "current-context: c\ncontexts: [{name: c, context: {cluster: home}}]\n" +
	"clusters: [{name: other}, {name: home, cluster: {server: 'https://home', certificate-authority: ca.crt}}]\n"

// machine writes a worker's files, changed by extra, and reads its Setup.
func machine(t *testing.T, extra map[string]string) (Setup, string) {
	t.Helper()
	dir := t.TempDir()
	for _, files := range []map[string]string{{
		"config.yaml": "\ufeffkind: KubeletConfiguration\r\nstaticPodPath: manifests\r\nmaxOpenFiles: 10000000\r\nserverTLSBootstrap: true\r\n" +
			"registerWithTaints: [{key: a}]\r\nauthentication: {anonymous: {enabled: false}}\r\n",
		"conf.d/10.conf":           "clusterDomain: home\ncontainerRuntimeEndpoint: unix:///crio.sock",
		"kubelet.conf":             homeKubeconfig + "users: [{user: {client-key: node.key}}]",
		"node.key":                 "",
		"pki/kubelet-client-1.pem": "",
		"pki/kubelet.key":          "",
	}, extra} {
		for name, content := range files {
			must(t, durable.Write(filepath.Join(dir, name), []byte(content), 0o600))
		}
	}
	setup, err := readSetup("kubelet.service", strings.Fields("/bin/kubelet --config config.yaml --config_dir=conf.d -v 2 --kubeconfig=old "+
		"--kubeconfig=kubelet.conf --rotate-certificates --cert-dir=pki --cluster-dns 10.0.0.1 --cloud-provider=external --root-dir=/data"), dir, "N2")
	must(t, err)
	return setup, dir
}

func TestATenantChangesOnlyIdentityCAAndDNS(t *testing.T) {
	setup, home := machine(t, nil)
	if setup.RuntimeEndpoint != "unix:///crio.sock" || setup.RootDir != "/data" || !setup.ExternalCloudProvider {
		t.Errorf("found %+v", setup)
	}
	dir := t.TempDir()
	command, err := setup.WriteTenant(dir, &agentapi.Tenant{ClusterDomain: "tenant", ClusterDNS: []netip.Addr{netip.MustParseAddr("10.1.0.10")}}, nil, nil)
	must(t, err)
	config, err := os.ReadFile(filepath.Join(dir, "config.yaml"))
	must(t, err)
	got := strings.NewReplacer(dir, "TENANT", home, "HOME").Replace(strings.Join(command, " ") + "\n" + string(config))
	want := `/bin/kubelet -v 2 --root-dir=/data --config=TENANT/config.yaml --kubeconfig=TENANT/kubelet.conf --cert-dir=TENANT/pki --hostname-override=n2 --config-dir=TENANT/config.d
authentication:
  anonymous:
    enabled: false
  x509:
    clientCAFile: TENANT/ca.crt
clusterDNS:
- 10.1.0.10
clusterDomain: tenant
kind: KubeletConfiguration
maxOpenFiles: 10000000
rotateCertificates: true
staticPodPath: HOME/manifests
tlsCertFile: TENANT/serving.pem
tlsPrivateKeyFile: TENANT/serving.pem
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	dropIn, err := readDocument(filepath.Join(dir, "config.d", "0001.conf"))
	must(t, err)
	if got := string(dropIn["clusterDomain"]) + string(dropIn["containerRuntimeEndpoint"]); got != `"tenant""unix:///crio.sock"` {
		t.Errorf("the drop-in has %s", got)
	}
}

func TestHomeCredentialsGoAndComeBack(t *testing.T) {
	setup, dir := machine(t, nil)
	must(t, setup.CheckWorker())
	membership, err := setup.Membership()
	must(t, err)
	files, err := setup.Credentials(membership)
	must(t, err)
	if diff := cmp.Diff([]string{dir + "/kubelet.conf", dir + "/node.key", dir + "/pki/kubelet-client-1.pem"}, files); diff != "" {
		t.Error(diff)
	}
	must(t, durable.Remove(files...))

	must(t, setup.WriteHome(membership, []byte("pair")))
	again, err := setup.Membership()
	must(t, err)
	if diff := cmp.Diff(Membership{
		Cluster:         Cluster{Server: "https://home", CAFile: dir + "/ca.crt"},
		CredentialFiles: []string{dir + "/kubelet.conf", dir + "/pki/kubelet-client-current.pem", dir + "/pki/kubelet-client-kubenest.pem"},
	}, again); diff != "" {
		t.Error(diff)
	}
}

func TestUnfitMachines(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"runs a control plane": {"manifests/a.yaml": "    image: example.test/kube-apiserver:v1.34.3"},
		"control of the home":  {"admin.conf": ""},
		"from a program":       {"kubelet.conf": homeKubeconfig + "users: [{user: {exec: {command: login}}}]"},
		"names no API server":  {"kubelet.conf": ""},
		"separate serving key": {"config.yaml": "tlsPrivateKeyFile: node.key"},
	} {
		setup, _ := machine(t, files)
		err := setup.CheckWorker()
		if err == nil {
			_, err = setup.Membership()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATenantsAddressesReachTheKubelet(t *testing.T) {
	setup, _ := machine(t, nil)
	setup.Args = append(setup.Args, "--node-ip", "192.0.2.2")
	dir := t.TempDir()
	command, err := setup.WriteTenant(dir, &agentapi.Tenant{
		Server: "https://192.0.2.1", Fallbacks: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.4:443")},
		NodeIPs: []netip.Addr{netip.MustParseAddr("2001:db8::2"), netip.MustParseAddr("192.0.2.2")},
	}, nil, nil)
	must(t, err)
	if got := strings.Join(command, " "); !strings.Contains(got, "--root-dir=/data --node-ip=2001:db8::2,192.0.2.2 --config") {
		t.Errorf("the command is %s", got)
	}
	config, err := readKubeconfig(filepath.Join(dir, "kubelet.conf"))
	must(t, err)
	if got := config.Clusters[0].Cluster; got.Server != "https://"+agentapi.BalancerAddress || got.TLSServerName != "kubernetes" {
		t.Errorf("the kubelet connects to %+v", got)
	}
}
