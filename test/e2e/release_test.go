//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/test/lab"
)

// release is one that hack/e2e-downloads.sh has built, in the directory of its name.
type release string

const firstRelease, nextRelease release = "v0.0.1", "v0.0.2"

// file takes a name in which %[1]s is the version, %[2]s the same without its v, and %[3]s the architecture.
func (r release) file(name string) string {
	return filepath.Join(string(r), fmt.Sprintf(name, r, r[1:], runtime.GOARCH))
}

func (r release) chart() string { return r.file("kubenest-%[2]s.tgz") }

// unpack makes the release's kosmosctl the one on PATH, and pushes its images.
func (r release) unpack(t *testing.T) {
	t.Helper()
	verify := exec.CommandContext(t.Context(), "sha256sum", "--check", "--strict", "SHA256SUMS")
	verify.Dir = string(r)
	wantIn(t, must(output(verify))(t), "kubenest-node-agent_", ".deb: OK", ".rpm: OK")
	must(try("", "tar", "--extract", "--file", r.file("kosmosctl_%[1]s_linux_%[3]s.tar.gz")))(t)
	wantIn(t, kosmosctl(t, "version", "--client"), string(r))
	kosmosctl(t, "image", "push", "--plain-http", "--private-registry", siteUploads, "--artifact", r.file("kubenest-images_%[1]s.tar.gz"))
}

func (r release) installPackages(t *testing.T, machine string) {
	t.Helper()
	agent, cli := r.file("kubenest-node-agent_%[2]s_%[3]s.deb"), r.file("kosmosctl_%[2]s_%[3]s.deb")
	copyTo(t, machine, agent, cli)
	on(t, machine, "dpkg", "--install", "/root/"+filepath.Base(agent), "/root/"+filepath.Base(cli))
}

// helm runs a command of stock Helm on the release kubenest.
func helm(t *testing.T, verb string, args ...string) string {
	t.Helper()
	return must(try("", "helm", slices.Concat([]string{verb, "kubenest"}, args, []string{"-n", operatorNamespace, "--wait", "--timeout", patience.String()})...))(t)
}

func enforceRestricted(t *testing.T, namespace string) {
	t.Helper()
	host.kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
}

// carryTenantImages takes them from the upstream names under which the lab serves them.
func carryTenantImages(t *testing.T) {
	t.Helper()
	upstream := fmt.Sprintf(`images: {repository: "%[1]s/registry.k8s.io", keepalived: "%[1]s/docker.io/osixia/keepalived:2.0.20"}`, lab.RegistryAddress)
	check(t, os.WriteFile("upstream.yaml", []byte(upstream), 0o600))
	kosmosctl(t, "image", "pull", "--plain-http", "--tenants-only", "--config", "upstream.yaml")
	kosmosctl(t, "image", "push", "--plain-http", "--private-registry", siteUploads)
}

// writeValues returns Helm's flags for the site.
func writeValues(t *testing.T) []string {
	t.Helper()
	values := fmt.Appendf(nil, `{"config": %s}`, must(yaml.YAMLToJSON(lab.OperatorConfig))(t))
	check(t, os.WriteFile("values.json", values, 0o600))
	return []string{"--values", "values.json", "--set", "image.registry=" + siteRegistry, "--set", "config.images.repository=" + siteRegistry}
}

// olderChart returns the first release's chart with another name for a column, so that the upgrade has a CRD to change.
func olderChart(t *testing.T) string {
	t.Helper()
	const crd = "kubenest/files/crds/kosmos.io_virtualclusters.yaml"
	must(try("", "tar", "--extract", "--file", firstRelease.chart()))(t)
	older := strings.Replace(string(must(os.ReadFile(crd))(t)), "name: Endpoint\n", "name: Former\n", 1)
	check(t, os.WriteFile(crd, []byte(older), 0o600))
	return "./kubenest"
}

func TestLongBareRelease(t *testing.T) {
	leaveCheckout(t)
	for _, home := range []string{"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		t.Setenv(home, t.TempDir())
	}
	values := writeValues(t)

	step(t, "the images reach the site, and Helm installs from there", func(t *testing.T) {
		firstRelease.unpack(t)
		carryTenantImages(t)
		host.kubectl(t, "create", "namespace", operatorNamespace)
		enforceRestricted(t, operatorNamespace)
		helm(t, "install", append([]string{olderChart(t)}, values...)...)
		wantIn(t, kosmosctl(t, "version"), "operator: "+string(firstRelease))
		host.wantImagesFromSite(t, operatorNamespace)
	})
	step(t, "one machine joins with the packages, and one with the image", func(t *testing.T) {
		firstRelease.installPackages(t, "n2")
		on(t, "n2", strings.Fields(kosmosctl(t, "join", "token", "n2"))...)
		kosmosctl(t, "join", "nodes", "n3")
		kosmosctl(t, "node", "free", "n2")
		wantAgentVersion(t, "n2", string(firstRelease))
		wantAgentVersion(t, "n3", string(firstRelease))
	})
	step(t, "a tenant", func(t *testing.T) { outliveHelm(t, append([]string{nextRelease.chart()}, values...)) })
	step(t, "nothing is left", func(t *testing.T) {
		helm(t, "uninstall")
		on(t, "n2", "dpkg", "--remove", "kubenest-node-agent", "kosmosctl")
		if left := on(t, "n2", "find", "/etc/systemd", "/usr/bin", "/usr/local/bin", "/var/lib", "-maxdepth", "3", "-name", "node-agent*", "-o", "-name", "kubenest"); left != "" {
			t.Errorf("n2 still has:\n%s", left)
		}
		kosmosctl(t, "uninstall")
		wantNoKubenest(t)
	})
}

// outliveHelm takes a tenant through an upgrade to next, which is a chart with its flags, and through a time without an operator.
func outliveHelm(t *testing.T, next []string) {
	s := furtherSpace(t, "from-packages")
	var tenant cluster
	var pods []string
	podIDs := func(t *testing.T) []string {
		return strings.Fields(s.kubectl(t, "get", "pods", "--field-selector=status.phase=Running", "-o", "jsonpath={.items[*].metadata.uid}"))
	}

	step(t, "runs restricted, on the site's images", func(t *testing.T) {
		enforceRestricted(t, s.name)
		s.apply(t, "first", "deletionProtection: true, kubeInKubeConfig: {apiServerServiceType: nodePort}, promotePolicies: [{nodeCount: 1}]")
		tenant = s.ready(t, "first")
		tenant.callsOwnAPI(t, "proof")
		host.wantImagesFromSite(t, s.name)
		tenant.wantImagesFromSite(t, "kube-system")
		wantIn(t, s.kubectl(t, "get", "networkpolicies", "-o", "name"), "first-control-plane")
		wantIn(t, s.kubectl(t, "get", "vc"), "FORMER")
		pods = podIDs(t)
	})
	step(t, "keeps its machine's package from being removed", func(t *testing.T) {
		_, err := tryOn("n2", "dpkg", "--remove", "kubenest-node-agent")
		wantRefusal(t, err, "lent or away")
	})
	step(t, "goes through an upgrade of the chart, the CRDs and the packages", func(t *testing.T) {
		nextRelease.unpack(t)
		helm(t, "upgrade", next...)
		nextRelease.installPackages(t, "n2")
		host.await(t, "jsonpath={.status.operatorVersion}="+string(nextRelease), "-n", s.name, "vc/first")
		wantAgentVersion(t, "n2", string(nextRelease))
		wantIn(t, s.kubectl(t, "get", "vc"), "ENDPOINT")
	})
	step(t, "runs on after helm uninstall, still protected", func(t *testing.T) {
		wantIn(t, helm(t, "uninstall"), "virtualclusters.kosmos.io")
		eventually(t, "the operator is gone", func() error {
			left := host.kubectl(t, "get", "pods", "-n", operatorNamespace, "-o", "name")
			return expect(left == "", "the host has %s", left)
		})
		tenant.callsOwnAPI(t, "alone")
		_, err := host.try("", "delete", "vc", "first", "-n", s.name, "--dry-run=server")
		wantRefusal(t, err, "deletionProtection")
		_, err = try("", "kosmosctl", "uninstall")
		wantRefusal(t, err, s.name+"/first")
	})
	step(t, "is taken over by the next installation, with the pods that it began with", func(t *testing.T) {
		helm(t, "install", next...)
		s.patch(t, "first", "deletionProtection: false")
		s.ready(t, "first")
		if diff := cmp.Diff(pods, podIDs(t)); diff != "" {
			t.Errorf("the control plane's pods (-first +now):\n%s", diff)
		}
		kosmosctl(t, "delete", "vc", "first", "-n", s.name)
		s.wantGone(t, "first")
		wantHome(t, "n2")
	})
}
