//go:build lab

package e2e

import (
	"bufio"
	"crypto/tls"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestTenantWithAMachine(t *testing.T) {
	s := newSpace(t, "story")
	var first, second cluster

	step(t, "it takes a drained machine from the host", func(t *testing.T) {
		host.kubectl(t, "label", "node", "n2", "node-role.kubernetes.io/storage=fast", "--overwrite")
		host.serve(t, s.name, "resident", "n2")
		resident := host.pods(t, client.InNamespace(s.name))[0]
		s.kubectl(t, "apply", "-f", example("one-machine"))
		host.await(t, "jsonpath={.status.phase}=Completed", "-n", s.name, "vc/team-a")
		first = s.open(t, "team-a")

		wantIn(t, first.kubectl(t, "get", "nodes", "--show-labels"), "n2 ", " Ready ", "node-role.kubernetes.io/storage=fast", "kosmos-io/state=occupied")
		wantIn(t, host.kubectl(t, "get", "globalnode", "n2"), "198.18.0.12", "occupied", "team-a")
		if err := host.Get(t.Context(), client.ObjectKey{Name: "n2"}, &corev1.Node{}); !apierrors.IsNotFound(err) {
			t.Errorf("the host still has the Node: %v", err)
		}
		if err := host.Get(t.Context(), client.ObjectKeyFromObject(&resident), &resident); !apierrors.IsNotFound(err) {
			t.Errorf("the host's pod was not evicted: %v", err)
		}
		wantOneUntroubledRevision(t, s, "team-a")
	})
	step(t, "a Deployment reaches a Service and its own API server", func(t *testing.T) {
		first.serve(t, "default", "web", "n2")
		first.serve(t, "default", "client", "n2")
		first.fetch(t, "client", "http://web", "web")
		first.fetch(t, "client", "http://"+first.kubectl(t, "get", "service", "web", "-o", "jsonpath={.spec.clusterIP}"), "web")
		first.callsOwnAPI(t, "whoami")
	})
	step(t, "DNS and the certificate follow the service range", func(t *testing.T) {
		if address := first.kubectl(t, "get", "service", "-n", "kube-system", "kube-dns", "-o", "jsonpath={.spec.clusterIP}"); address != "10.95.0.10" {
			t.Errorf("kube-dns has %s, want 10.95.0.10", address)
		}
		wantIn(t, first.kubectl(t, "exec", "deployment/web", "--", "cat", "/etc/resolv.conf"), "nameserver 10.95.0.10")
		first.kubectl(t, "get", "--raw", "/readyz", "--tls-server-name=10.95.0.1")
	})
	step(t, "logs, exec and port-forward go through the tunnel", func(t *testing.T) { wantTunnel(t, first, "web", "n2") })
	step(t, "Secrets are encrypted and weak TLS is refused", func(t *testing.T) { wantHardened(t, s, first) })
	step(t, "a second tenant in the namespace refuses the first one's credentials", func(t *testing.T) {
		s.kubectl(t, "apply", "-f", example("control-plane-only"))
		second = s.ready(t, "sandbox")
		if nodes := second.kubectl(t, "get", "nodes", "-o", "name"); nodes != "" {
			t.Errorf("it has the nodes %s", nodes)
		}
		certificate, token := rest.CopyConfig(second.config), rest.AnonymousClientConfig(second.config)
		certificate.CertData, certificate.KeyData = first.config.CertData, first.config.KeyData
		token.BearerToken = first.kubectl(t, "create", "token", "default")
		for kind, config := range map[string]*rest.Config{"certificate": certificate, "token": token} {
			_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().List(t.Context(), metav1.ListOptions{})
			if !apierrors.IsUnauthorized(err) {
				t.Errorf("the first tenant's %s got %v, want Unauthorized", kind, err)
			}
		}
	})
	step(t, "nothing is written at rest or across a restart", func(t *testing.T) { wantNothingWrittenAtRest(t, s, first, second) })
	step(t, "uninstall refuses while tenants exist", func(t *testing.T) {
		_, err := try("", "kosmosctl", "uninstall")
		wantRefusal(t, err, "story/team-a")
	})
	step(t, "at zero the machine works for the host again", func(t *testing.T) {
		kosmosctl(t, "scale", "vc", "team-a", "-n", s.name, "--nodes", "0")
		wantHome(t, "n2")
		if nodes := first.kubectl(t, "get", "nodes", "-o", "name"); nodes != "" {
			t.Errorf("the tenant still has %s", nodes)
		}
		wantIn(t, host.kubectl(t, "get", "node", "n2", "--show-labels"), "node-role.kubernetes.io/storage=fast")
		host.await(t, "condition=Available", "-n", s.name, "deployment/resident")
		wantIn(t, s.kubectl(t, "exec", "deployment/resident", "--", "hostname", "-i"), "10.244.")
		wantIn(t, s.kubectl(t, "exec", "deployment/resident", "--", "nslookup", "kubernetes.default.svc.cluster.local"), "10.96.0.1")
		wantN2CleanOf(t, first, "10.236.", "10.95.0.", "/proxy-agent")
	})
	step(t, "nothing remains of a deleted tenant", func(t *testing.T) {
		kosmosctl(t, "delete", "vc", "team-a", "-n", s.name)
		s.wantGone(t, "team-a")
		second.kubectl(t, "get", "--raw", "/readyz")
	})
}

func wantOneUntroubledRevision(t *testing.T, s space, name string) {
	t.Helper()
	workloads := strings.Split(s.kubectl(t, "get", "deployments,statefulsets", "-l", v1alpha1.LabelVirtualCluster+"="+name,
		"--no-headers", "-o", "custom-columns=:.metadata.name,:.metadata.generation"), "\n")
	if len(workloads) != 5 {
		t.Errorf("got the workloads %q, want etcd, API server, controller manager, scheduler and DNS", workloads)
	}
	for _, workload := range workloads {
		if !strings.HasSuffix(workload, " 1") {
			t.Errorf("changed after it was created: %s", workload)
		}
	}
	for _, pod := range s.podsOf(t, name) {
		for _, container := range pod.Status.ContainerStatuses {
			if container.RestartCount > 0 {
				t.Errorf("%s of %s restarted on the way up: %+v", container.Name, pod.Name, container.LastTerminationState.Terminated)
			}
		}
	}
}

// wantTunnel shuts the kubelet's port to every other machine, which leaves only the tunnel.
func wantTunnel(t *testing.T, tenant cluster, deployment, machine string) {
	t.Helper()
	on(t, machine, "nft", `add table inet story { chain input { type filter hook input priority 0; iifname != "lo" tcp dport 10250 reject with tcp reset; }; }`)
	defer on(t, machine, "nft", "delete table inet story")
	wantStreams(t, tenant, deployment)
}

// wantStreams uses logs, exec and port-forward on a Deployment that serve made.
func wantStreams(t *testing.T, tenant cluster, deployment string) {
	t.Helper()
	wantIn(t, tenant.kubectl(t, "logs", "deployment/"+deployment), "hello from "+deployment)
	wantIn(t, must(tenant.try("through and back", "exec", "-i", "deployment/"+deployment, "--", "cat"))(t), "through and back")

	forward := exec.CommandContext(t.Context(), "kubectl", "--kubeconfig", tenant.kubeconfig, "port-forward", "deployment/"+deployment, ":8080")
	stdout := must(forward.StdoutPipe())(t)
	check(t, forward.Start())
	defer func() { _, _ = forward.Process.Kill(), forward.Wait() }()
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(must(bufio.NewReader(stdout).ReadString('\n'))(t))
	page := must(try("", "kubectl", "--kubeconfig=/dev/null", "--server=http://"+address, "get", "--raw", "/index.html"))(t)
	wantIn(t, page, "hello from "+deployment)
}

func wantHardened(t *testing.T, s space, tenant cluster) {
	t.Helper()
	tenant.kubectl(t, "create", "secret", "generic", "password", "--from-literal=value=hidden-marker")
	tenant.kubectl(t, "create", "configmap", "notice", "--from-literal=value=public-marker")
	volume := s.kubectl(t, "get", "pvc", "etcd-data-team-a-etcd-0", "-o", "jsonpath={.spec.volumeName}")
	path := host.kubectl(t, "get", "pv", volume, "-o", "jsonpath={.spec.local.path}")
	// The ConfigMap, which was written later, shows that the search would find the Secret.
	if found := on(t, "n1", "grep", "-rhoaE", "(hidden|public)-marker", path); strings.Contains(found, "hidden") {
		t.Errorf("etcd's volume has the Secret in the clear")
	}

	for suite, accepted := range map[uint16]bool{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256: true, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA: false} {
		if err := handshake(t, tenant, suite); (err == nil) != accepted {
			t.Errorf("%s: got %v, want accepted = %v", tls.CipherSuiteName(suite), err, accepted)
		}
	}
	// NodeRestriction refuses this, where the Node authorizer alone would allow it.
	_, err := tenant.try("", "--as=system:node:n2", "--as-group=system:nodes", "label", "node", "n2", "node-restriction.kubernetes.io/trusted=yes")
	wantRefusal(t, err, "is not allowed to modify labels")
}

// wantN2CleanOf looks on the machine for a tenant's CA, and for traces in its addresses, routes, rules and processes.
func wantN2CleanOf(t *testing.T, tenant cluster, traces ...string) {
	t.Helper()
	const machine = "n2"
	line := strings.Split(string(tenant.config.CAData), "\n")[4]
	if files := on(t, machine, "sh", "-c", `grep -rlF -D skip -e "$0" /etc /var/lib/kubelet /var/lib/kubenest; test $? -le 1`, line); files != "" {
		t.Errorf("the tenant's CA is still in %s", files)
	}
	state := on(t, machine, "sh", "-c", "ip address; ip route; nft list ruleset; iptables-save; ps -eo args")
	for _, trace := range traces {
		if strings.Contains(state, trace) {
			t.Errorf("%s still has %q", machine, trace)
		}
	}
}
