//go:build lab

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func agentReason(t *testing.T, machine string) string {
	t.Helper()
	return host.kubectl(t, "get", "globalnode", machine, "-o", `jsonpath={.status.conditions[?(@.type=="AgentReady")].reason}`)
}

// rejoinOnFailure gives the next story its machine back.
func rejoinOnFailure(t *testing.T, machine string) {
	t.Cleanup(func() {
		if t.Failed() && agentReason(t, machine) != "Ready" {
			kosmosctl(t, "join", "nodes", machine)
		}
	})
}

func writeOn(t *testing.T, machine, path, content string) {
	t.Helper()
	on(t, machine, "sh", "-c", `mkdir -p "${0%/*}" && printf %s "$1" > "$0"`, path, content)
}

func TestEnrolment(t *testing.T) {
	s := newSpace(t, "enrolment")
	rejoinOnFailure(t, "n3")
	// The control plane starts meanwhile.
	s.apply(t, "guest", "")
	used := strings.Fields(kosmosctl(t, "join", "token", "n3"))
	on(t, "n3", used...)

	step(t, "unjoin leaves nothing of the agent", func(t *testing.T) {
		kosmosctl(t, "unjoin", "node", "n3")
		wantIn(t, host.kubectl(t, "get", "globalnode", "n3"), "reserved", "NotEnrolled")
		if left := on(t, "n3", "find", "/etc/systemd", "/usr/local/bin", "/var/lib", "-maxdepth", "3", "-name", "node-agent*", "-o", "-name", "kubenest"); left != "" {
			t.Errorf("n3 still has:\n%s", left)
		}
		on(t, "n3", "kosmosctl", "unjoin", "node", "n3", "--local")
	})
	step(t, "a used token is refused", func(t *testing.T) {
		// Being free, the machine is one that the operator tries to reach.
		host.kubectl(t, "patch", "globalnode", "n3", "--type=merge", "-p", `{"spec":{"state":"free"}}`)
		n3 := must(theLab.Machine("n3"))(t)
		deliver := n3.Command(t.Context(), "sh", "-c", "cat > /tmp/node-agent && chmod +x /tmp/node-agent")
		deliver.Stdin = bytes.NewReader(must(os.ReadFile(filepath.Join(theLab.BinDir, "node-agent")))(t))
		must(output(deliver))(t)
		// The agent is installed all the same, with a setting that the next installation must keep.
		_, err := tryOn("n3", slices.Concat([]string{"env", "NODE_AGENT_CNI_BIN_DIR=/opt/cni/bin"}, used, []string{"--agent-binary=/tmp/node-agent", "--timeout=3s"})...)
		on(t, "n3", "rm", "/tmp/node-agent")
		wantRefusal(t, err, "was used before")
		if reason := agentReason(t, "n3"); reason != "NotEnrolled" {
			t.Errorf("its agent is %s, want NotEnrolled", reason)
		}
	})
	step(t, "the DaemonSet enrols one machine, upgrades the other, and goes", func(t *testing.T) {
		const inode = "stat --format=%i /usr/local/bin/node-agent"
		before, controlPlane := on(t, "n2", strings.Fields(inode)...), on(t, "n1", strings.Fields(inode)...)
		wantIn(t, kosmosctl(t, "join", "nodes", "--all"), "n2 has joined", "n3 has joined")
		if on(t, "n2", strings.Fields(inode)...) == before {
			t.Error("n2's agent was not replaced")
		}
		if on(t, "n1", strings.Fields(inode)...) != controlPlane {
			t.Error("--all did not pass over the control-plane node")
		}
		wantIn(t, on(t, "n3", "cat", "/etc/systemd/system/node-agent.service"), "--cni-bin-dir=/opt/cni/bin")
		if left := host.kubectl(t, "get", "daemonsets", "-A") + host.kubectl(t, "get", "globalnodes", "-o", "yaml"); strings.Contains(left, "installer") || strings.Contains(left, "voucher") {
			t.Errorf("a DaemonSet or a token is left:\n%s", left)
		}
	})
	step(t, "it can be lent again, and then cannot be unjoined", func(t *testing.T) {
		s.patch(t, "guest", "promotePolicies: [{nodeCount: 1, labelSelector: {matchLabels: {kubernetes.io/hostname: n3}}}]")
		machineReaches(t, "n3", "InTenant")
		_, err := try("", "kosmosctl", "unjoin", "node", "n3")
		wantRefusal(t, err, "enrolment/guest")
		_, err = tryOn("n3", "node-agent", "uninstall")
		wantRefusal(t, err, "lent or away")
		host.await(t, "delete", "namespace", "-l", "kosmos.io/node-agent-installer")
	})
}

// labKubelet holds what a kubelet needs on the lab's machines.
const labKubelet = `{"cgroupDriver": "cgroupfs", "failSwapOn": false, "imageGCHighThresholdPercent": 100, "oomScoreAdj": 0, "maxOpenFiles": 20000,
"evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}, "featureGates": {"KubeletInUserNamespace": true}}`

func TestLongOutsideMachine(t *testing.T) {
	const network, patches = "/etc/cni/net.d/00-outside.conflist", "/run/outside"
	// The checks judge the kernel, which is not the lab's.
	const unchecked = "--skip-phases=preflight"
	s := newSpace(t, "outside")
	s.apply(t, "mixed", "promotePolicies: [{nodeCount: 1, labelSelector: {matchLabels: {kubernetes.io/hostname: n2}}}]")

	kosmosctl(t, "unjoin", "node", "n3")
	t.Cleanup(func() {
		on(t, "n3", "kubeadm", "reset", "--force")
		on(t, "n3", "sh", "-c", `rm -rf "$0" "$1" /var/lib/cni/networks/outside; ip link delete outside0; ip route flush proto 99`, network, patches)
		on(t, "n3", append(strings.Fields(on(t, "n1", "kubeadm", "token", "create", "--ttl=5m", "--print-join-command")), unchecked)...)
		host.await(t, "condition=Ready", "node/n3")
		kosmosctl(t, "join", "nodes", "n3")
	})
	on(t, "n3", "kubeadm", "reset", "--force")
	host.kubectl(t, "delete", "node", "n3")
	tenant := s.ready(t, "mixed")

	step(t, "stock kubeadm joins it with the printed command", func(t *testing.T) {
		writeOn(t, "n3", patches+"/kubeletconfiguration+merge.json", labKubelet)
		on(t, "n3", append(strings.Fields(kosmosctl(t, "token", "create", "mixed", "-n", s.name)), unchecked, "--patches="+patches)...)
		tenant.await(t, "condition=Ready", "node/n3")
		wantIn(t, on(t, "n3", "cat", "/var/lib/kubelet/config.yaml"), "anonymous:\n    enabled: false", "mode: Webhook", "clientCAFile: /etc/kubernetes/pki/ca.crt")
	})
	step(t, "with a CNI network and a route, its pods reach the lent machine's", func(t *testing.T) {
		podRange := func(node string) string {
			return tenant.kubectl(t, "get", "node", node, "-o", "jsonpath={.spec.podCIDR}")
		}
		writeOn(t, "n3", network, fmt.Sprintf(`{"cniVersion": "0.4.0", "name": "outside", "plugins": [{"type": "bridge", "bridge": "outside0",
"isDefaultGateway": true, "ipMasq": true, "ipam": {"type": "host-local", "subnet": %q}}]}`, podRange("n3")))
		on(t, "n3", "ip", "route", "add", podRange("n2"), "via", globalNode(t, "n2").Spec.NodeIP, "proto", "99")
		tenant.serve(t, "default", "inside", "n2")
		tenant.serve(t, "default", "outside", "n3")
		tenant.fetch(t, "inside", "http://outside", "outside")
	})
	step(t, "the API server trusts its kubelet", func(t *testing.T) {
		tenant.fetch(t, "outside", "http://inside", "inside")
		wantIn(t, tenant.kubectl(t, "logs", "deployment/outside"), "hello from outside")
	})
	step(t, "the operator neither counts nor removes it", func(t *testing.T) {
		wantIn(t, s.get(t, "mixed").Status.ReadyNodes, "1/1")
		kosmosctl(t, "scale", "vc", "mixed", "-n", s.name, "--nodes", "0")
		if nodes := tenant.kubectl(t, "get", "nodes", "-o", "name"); nodes != "node/n3" {
			t.Errorf("the cluster has %q, want only n3", nodes)
		}
	})
}
