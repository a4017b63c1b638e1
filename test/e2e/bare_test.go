//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/test/lab"
)

// The site's private registry, as its machines know it and as it takes pushes.
const (
	siteRegistry = "site.test/mirror"
	siteUploads  = lab.RegistryAddress + "/" + siteRegistry
)

// leaveCheckout moves a story on a bare lab to the directory that hack/e2e-downloads.sh has filled for it, and puts that
// on PATH in place of the checkout's programs.
func leaveCheckout(t *testing.T) {
	t.Helper()
	downloads := os.Getenv("KUBENEST_DOWNLOADS")
	if downloads == "" {
		t.Fatalf("this story needs its downloads and a lab of its own: use `make e2e RUN=%s`", t.Name())
	}
	dir := filepath.Join(downloads, t.Name())
	t.Chdir(dir)
	others := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(entry string) bool { return entry == theLab.BinDir })
	t.Setenv("PATH", strings.Join(append([]string{dir}, others...), ":"))
	wantNoKubenest(t)
	if programs := on(t, "n2", "find", "/usr/bin", "/usr/local", "-name", "node-agent", "-o", "-name", "kosmosctl"); programs != "" {
		t.Fatalf("n2 has:\n%s", programs)
	}
}

func wantNoKubenest(t *testing.T) {
	t.Helper()
	const kinds = "crds,clusterroles,clusterrolebindings,roles,validatingadmissionpolicies,validatingadmissionpolicybindings,deployments,serviceaccounts,configmaps,secrets"
	all := host.kubectl(t, "get", "-A", kinds, "-o", "name") + host.kubectl(t, "get", "nodes", "--show-labels")
	for _, trace := range []string{"kosmos", "kubenest", "virtual-cluster"} {
		if strings.Contains(all, trace) {
			t.Fatalf("the host has a trace of %q:\n%s", trace, all)
		}
	}
}

// copyTo puts local files into a machine's /root.
func copyTo(t *testing.T, machine string, files ...string) {
	t.Helper()
	for _, path := range files {
		file := must(os.Open(path))(t)
		receive := must(theLab.Machine(machine))(t).Command(t.Context(), "sh", "-c", `mkdir -p /root && cat > "/root/$0"`, filepath.Base(path))
		receive.Stdin = file
		must(output(receive))(t)
		check(t, file.Close())
	}
}

func wantAgentVersion(t *testing.T, machine, want string) {
	t.Helper()
	eventually(t, "the agent of "+machine+" is "+want, func() error {
		got := globalNode(t, machine).Status.AgentVersion
		return expect(got == want, "it is %q", got)
	})
}

// wantImagesFromSite needs the namespace to have pods.
func (c cluster) wantImagesFromSite(t *testing.T, namespace string) {
	t.Helper()
	pods := c.pods(t, client.InNamespace(namespace))
	if len(pods) == 0 {
		t.Errorf("%s has no pods", namespace)
	}
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if !strings.HasPrefix(container.Image, siteRegistry+"/") {
				t.Errorf("%s/%s runs %s, which is not in %s", namespace, pod.Name, container.Image, siteRegistry)
			}
		}
	}
}

func TestLongBareGoInstall(t *testing.T) {
	leaveCheckout(t)
	version := strings.TrimPrefix(kosmosctl(t, "version", "--client"), "kosmosctl: ")
	if !strings.HasPrefix(version, "v0.0.0-") {
		t.Fatalf("kosmosctl is %q, and not the module's pseudo-version", version)
	}
	step(t, "the programs become images, which install finds by its own version", func(t *testing.T) {
		must(try("", "image", "--programs", ".", "--plain-http", siteUploads))(t)
		check(t, os.WriteFile("config.yaml", lab.OperatorConfig, 0o600))
		kosmosctl(t, "install", "--private-image-registry", siteRegistry, "--config", "config.yaml")
		wantIn(t, kosmosctl(t, "version"), "operator: "+version)
		host.wantImagesFromSite(t, operatorNamespace)
	})
	step(t, "a tenant gets a machine, and runs a pod on it", func(t *testing.T) {
		s := furtherSpace(t, "from-source")
		kosmosctl(t, "join", "nodes", "n2")
		kosmosctl(t, "node", "free", "n2")
		wantAgentVersion(t, "n2", version)
		kosmosctl(t, "create", "vc", "first", "-n", s.name, "--nodes", "1")
		s.open(t, "first").callsOwnAPI(t, "proof")
	})
}
