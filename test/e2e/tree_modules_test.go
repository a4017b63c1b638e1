//go:build lab

package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	modulesMember = "edge"
	modulesLeaf   = "kosmos-" + modulesMember
)

func TestLongMemberModules(t *testing.T) {
	t.Run("in the host", testHostsTree)
	t.Run("Kosmos in kube", testTenantsTree)
}

func testHostsTree(t *testing.T) {
	inventory := func() string {
		return host.kubectl(t, "get", "nodes,clusterroles,clusterrolebindings,mutatingwebhookconfigurations", "-o", "name") + "\n" +
			host.kubectl(t, "get", "-n", operatorNamespace, "deployments,pods,services,serviceaccounts,configmaps,secrets,roles,rolebindings,leases", "-o", "name")
	}
	m := joinMember(t, modulesMember, "--enable-tree", "--wait-time=0")
	before := inventory()
	installModule(t, "clustertree,scheduler")
	t.Cleanup(func() {
		host.kubectl(t, "delete", "deployment", "talker", "--ignore-not-found", "--cascade=foreground", "--timeout=1m")
	})
	pod := runOnLeaf(t, host, m)

	t.Run("kubectl reaches the pod", func(t *testing.T) { wantKubeletAPI(t, host, pod) })
	t.Run("the port has the root's certificate, and refuses strangers", func(t *testing.T) {
		get := leafKubelet(t, modulesLeaf)
		path := "/containerLogs/default/" + pod + "/talker"
		eventually(t, "the certificate is signed", func() error { _, err := get(path, ""); return err })
		token := host.kubectl(t, "create", "token", "default")
		for token, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, token: http.StatusForbidden} {
			if got := must(get(path, token))(t); got != want {
				t.Errorf("got %d, want %d", got, want)
			}
		}
	})
	t.Run("logs come from whichever replica leads", func(t *testing.T) {
		first := host.kubectl(t, "get", "pods", "-n", operatorNamespace, "-l", "app=clustertree-cluster-manager", "-o", "name")
		kosmosctl(t, "install", "-m", "clustertree", "--set", "clusterTree.replicas=2")
		wantLogs(t, host, pod)
		host.kubectl(t, "delete", "-n", operatorNamespace, first)
		wantLogs(t, host, pod)
	})
	t.Run("uninstall strands nothing and leaves nothing", func(t *testing.T) {
		_, err := try("", "kosmosctl", "uninstall", "-m", "clustertree")
		wantRefusal(t, err, "pods still run on leaf Nodes: default/"+pod)
		host.kubectl(t, "delete", "deployment", "talker", "--cascade=foreground", "--timeout=1m")
		kosmosctl(t, "uninstall", "-m", "clustertree,scheduler", "--timeout=1m")
		if diff := cmp.Diff(before, inventory()); diff != "" {
			t.Errorf("the host has changed (-before +after):\n%s", diff)
		}
		wantNoCopies(t, m)
	})
}

func testTenantsTree(t *testing.T) {
	install := must(theLab.InstallArgs())(t)[1:]
	config := filepath.Join(t.TempDir(), "config.yaml")
	check(t, os.WriteFile(config, append(must(os.ReadFile(install[len(install)-1]))(t), "\nkubeNestType: Kosmos in kube\n"...), 0o600))
	t.Cleanup(func() { kosmosctl(t, install...) })
	kosmosctl(t, append(install[:len(install)-1:len(install)-1], config)...)

	s, m := newSpace(t, "trees"), openMember(t)
	s.apply(t, "oak", "")
	oak := s.ready(t, "oak")
	membership := func(verb string, flags ...string) []string {
		return append([]string{verb, "cluster", "--name", modulesMember, "--kubeconfig", m.kubeconfig, "--host-kubeconfig", oak.kubeconfig}, flags...)
	}
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := host.try("", "logs", "-n", s.name, "deployment/oak-clustertree-cluster-manager", "--all-containers", "--prefix", "--tail=30")
			t.Log(logs)
		}
	})
	kosmosctl(t, membership("join", "--enable-tree")...)
	pod := runOnLeaf(t, oak, m)

	t.Run("kubectl reaches the pod with no machine", func(t *testing.T) { wantKubeletAPI(t, oak, pod) })
	step(t, "the pod outlasts a sleep", func(t *testing.T) {
		kosmosctl(t, "sleep", "oak", "-n", s.name)
		if pods := s.podsOf(t, "oak"); len(pods) > 0 {
			t.Errorf("%s still runs", pods[0].Name)
		}
		kosmosctl(t, "wake", "oak", "-n", s.name)
		wantLogs(t, oak, pod)
	})
	step(t, "the tree follows a rotation", func(t *testing.T) {
		rotate := []string{"certs", "rotate-ca", "oak", "-n", s.name}
		kosmosctl(t, append(rotate, "--service-account-key")...)
		kosmosctl(t, append(rotate, "--finish")...)
		oak = s.ready(t, "oak")
		wantLogs(t, oak, pod)
	})
	t.Run("a machine's traffic does not take the tree's tunnel", func(t *testing.T) {
		kosmosctl(t, "scale", "vc", "oak", "-n", s.name, "--nodes", "1")
		oak.serve(t, "default", "web", s.get(t, "oak").Status.Nodes[0].Name)
		for range 8 {
			wantIn(t, oak.kubectl(t, "get", "--raw", "/api/v1/namespaces/default/services/web:80/proxy/", "--request-timeout=10s"), "hello from web")
		}
		wantLogs(t, oak, pod)
		if strays := oak.kubectl(t, "get", "pods", "-n", "kube-system", "--field-selector=spec.nodeName="+modulesLeaf, "-o", "name"); strays != "" {
			t.Errorf("add-ons wait on the leaf Node: %s", strays)
		}
	})
	t.Run("unjoin and deletion leave nothing", func(t *testing.T) {
		oak.kubectl(t, "delete", "deployment", "talker", "--cascade=foreground", "--timeout=1m")
		kosmosctl(t, membership("unjoin")...)
		wantNoCopies(t, m)
		kosmosctl(t, "delete", "vc", "oak", "-n", s.name)
		s.wantGone(t, "oak")
	})
}

// runOnLeaf returns the name of a pod that has logged three lines, serves HTTP, and repeats its input.
func runOnLeaf(t *testing.T, root cluster, m member) string {
	t.Helper()
	root.await(t, "create", "node/"+modulesLeaf)
	must(root.try(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: talker}
spec:
  selector: {matchLabels: {app: talker}}
  template:
    metadata: {labels: {app: talker}}
    spec:
      terminationGracePeriodSeconds: 1
      nodeSelector: {kosmos.io/node: "true"}
      tolerations: [{key: kosmos.io/node, operator: Exists}]
      containers:
        - name: talker
          image: %s
          stdin: true
          command: [sh, -c, 'mkdir -p /tmp/www; echo forwarded >/tmp/www/index.html; seq 3; httpd -p 8080 -h /tmp/www; exec cat']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
`, busybox), "apply", "-f", "-"))(t)
	if _, err := root.try("", "wait", "--for=condition=Available", "--timeout=1m", "deployment/talker"); err != nil {
		t.Fatal(err, root.kubectl(t, "describe", "pods,clusters.kosmos.io"))
	}
	pod := root.kubectl(t, "get", "pods", "-l", "app=talker", "-o", "jsonpath={.items[0].metadata.name}")
	m.await(t, "condition=Ready", "pod/"+pod)
	return pod
}

func wantLogs(t *testing.T, root cluster, pod string) {
	t.Helper()
	eventually(t, "the logs come", func() error {
		logs, err := root.try("", "logs", pod, "--request-timeout=10s")
		return expect(err == nil && strings.HasPrefix(logs, "1\n2\n3"), "got %q, %v", logs, err)
	})
}

func wantKubeletAPI(t *testing.T, root cluster, pod string) {
	wantLogs(t, root, pod)
	for option, want := range map[string]string{"--tail=1": `^3$`, "--tail=0": `^$`, "--limit-bytes=1": `^1$`, "--since=1h": `^1\n2\n3$`, "--timestamps": `^20\S+ 1\n`} {
		if got := root.kubectl(t, "logs", pod, option); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("logs %s: got %q, want %s", option, got, want)
		}
	}
	_, err := root.try("", "logs", pod, "--previous")
	wantRefusal(t, err, "previous terminated container")

	for _, websockets := range []string{"false", "true"} {
		t.Setenv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", websockets)
		out, err := root.try("typed", "exec", "-i", pod, "--", "sh", "-c", "cat; echo complaint >&2; exit 7")
		wantRefusal(t, err, "complaint", "exit code 7")
		wantIn(t, out, "typed")
	}

	following := root.follow(t, nil, "logs", "--follow", pod)
	following("3")
	root.follow(t, strings.NewReader("attached\n"), "attach", "-i", "--quiet", pod)
	following("attached")

	_, address, _ := strings.Cut(root.follow(t, nil, "port-forward", "--address=127.0.0.1", pod, ":8080")("Forwarding from"), "from ")
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+strings.Fields(address)[0], nil))(t))
	check(t, err)
	defer response.Body.Close()
	wantIn(t, string(must(io.ReadAll(response.Body))(t)), "forwarded")
}

// follow runs kubectl for at most half a minute. The function that it returns waits for the next line with a text.
func (c cluster) follow(t *testing.T, stdin io.Reader, args ...string) func(text string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	cmd := exec.CommandContext(ctx, "kubectl", append([]string{"--kubeconfig", c.kubeconfig}, args...)...)
	cmd.Stdin, cmd.Stderr = stdin, t.Output()
	lines := bufio.NewScanner(must(cmd.StdoutPipe())(t))
	check(t, cmd.Start())
	t.Cleanup(func() { cancel(); _ = cmd.Wait() })
	return func(text string) string {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return lines.Text()
			}
		}
		t.Fatalf("kubectl %s has not printed %q", args[0], text)
		return ""
	}
}

// leafKubelet calls a Node of the host where it says that its kubelet is, and trusts only the host's CA.
func leafKubelet(t *testing.T, node string) func(path, token string) (int, error) {
	place := strings.Fields(host.kubectl(t, "get", "node", node, "-o",
		`jsonpath={.status.addresses[?(@.type=="InternalIP")].address} {.status.daemonEndpoints.kubeletEndpoint.Port}`))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(host.config.CAData)
	caller := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	return func(path, token string) (int, error) {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+net.JoinHostPort(place[0], place[1])+path, nil))(t)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := caller.Do(request)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
}

func wantNoCopies(t *testing.T, m member) {
	t.Helper()
	if left := m.kubectl(t, "get", "pods,configmaps,secrets,serviceaccounts,services", "-l", "kosmos.io/root", "-o", "name"); left != "" {
		t.Errorf("the member still has:\n%s", left)
	}
}
