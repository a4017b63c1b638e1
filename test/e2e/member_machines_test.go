//go:build lab

package e2e

import (
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongMemberLendsMachines(t *testing.T) {
	m := joinMember(t, "east", "--enable-machines")
	enrolMemberMachines(t, m)
	s, theirs := newSpace(t, "lending"), m.machine("n2")
	const (
		ofRoot   = "{nodeCount: 1, labelSelector: {matchLabels: {kubernetes.io/hostname: n2, kosmos.io/home-cluster: kosmos-control-cluster}}}"
		ofMember = "{nodeCount: 1, labelSelector: {matchLabels: {kosmos.io/home-cluster: east}}}"
	)
	addressOf := func(t *testing.T, c cluster, node string) string {
		return c.kubectl(t, "get", "node", node, "-o", "jsonpath={.status.addresses[0].address}")
	}
	addresses := map[string]string{"n2": addressOf(t, host, "n2"), theirs: addressOf(t, m.cluster, "n2")}
	m.kubectl(t, "label", "node", "n2", "example.com/rack=9", "--overwrite")
	s.apply(t, "both", "")
	var c cluster

	t.Run("the member's machines are listed, checked and upgraded there", func(t *testing.T) {
		wantIn(t, kosmosctl(t, "node", "list", "-o", "wide"), "HOME", "It is a control-plane node of Cluster east")
		wantIn(t, kosmosctl(t, "join", "nodes", "--all", "--member-kubeconfig", m.kubeconfig, "--timeout=1m"), theirs+" has joined")
	})
	step(t, "one tenant has both machines called n2", func(t *testing.T) {
		s.apply(t, "both", "promotePolicies: ["+ofRoot+", "+ofMember+"]")
		c = s.ready(t, "both")
		for name, want := range addresses {
			if got := addressOf(t, c, name); got != want {
				t.Errorf("%s is at %s, want %s", name, got, want)
			}
		}
		wantOnlyIn(t, "n2", c, host, m.cluster)
	})
	t.Run("pods on both talk, and serve logs", func(t *testing.T) {
		c.serve(t, "default", "ours", "n2")
		c.serve(t, "default", "theirs", theirs)
		for from, to := range map[string]string{"ours": "theirs", "theirs": "ours"} {
			c.fetch(t, from, "http://"+to, to)
			wantIn(t, c.kubectl(t, "logs", "deployment/"+from), "hello from "+from)
		}
		wantIn(t, kosmosctl(t, "doctor", "both", "-n", s.name), theirs+" (from east)")
	})
	t.Run("it keeps its name through a renewal and a restart", func(t *testing.T) {
		before := globalNode(t, theirs).Status.Credentials.ExpiryTime
		kosmosctl(t, "certs", "renew", "both", "-n", s.name, "--timeout=3m")
		if c = s.ready(t, "both"); !before.Before(globalNode(t, theirs).Status.Credentials.ExpiryTime) {
			t.Error("it has kept its certificates")
		}
		on(t, "m2", "systemctl", "restart", "node-agent", "kubelet")
		c.fetch(t, "theirs", "http://ours", "ours")
		if nodes := c.kubectl(t, "get", "nodes", "-o", "name"); len(strings.Fields(nodes)) != 2 {
			t.Errorf("the tenant has:\n%s", nodes)
		}
	})
	t.Run("the member cannot leave meanwhile", func(t *testing.T) {
		_, err := try("", "kosmosctl", m.command("unjoin")...)
		wantRefusal(t, err, theirs, "lending/both")
	})
	step(t, "while the member is cut off, only its own machine waits", func(t *testing.T) {
		cutOff(t)
		host.await(t, `jsonpath={.status.conditions[?(@.type=="Ready")].reason}=HostUnreachable`, "globalnode/"+m.machine("m1"))
		c.fetch(t, "theirs", "http://ours", "ours")
		s.apply(t, "both", "")
		s.ready(t, "both")
		wantHome(t, "n2")
		wantIn(t, machineReaches(t, theirs, "HostUnreachable"), "Cluster east")
		s.apply(t, "both", "promotePolicies: ["+ofMember+"]")
		wantIn(t, s.reaches(t, "both", v1alpha1.ConditionMachinesReady, v1alpha1.ReasonInsufficientMachines), "Cluster east does not answer")
		s.apply(t, "both", "")
		s.ready(t, "both")
	})
	step(t, "each is back in its own cluster", func(t *testing.T) {
		host.await(t, "condition=Lendable", "globalnode/"+theirs)
		for name, home := range map[string]cluster{"n2": host, theirs: m.cluster} {
			if got := addressOf(t, home, "n2"); got != addresses[name] {
				t.Errorf("the home of %s has its n2 at %s, want %s", name, got, addresses[name])
			}
		}
		wantIn(t, m.kubectl(t, "get", "node", "n2", "--show-labels"), "example.com/rack=9", "kubernetes.io/hostname=n2,")
		t.Cleanup(func() { m.kubectl(t, "delete", "deployment,service", "native") })
		m.serve(t, "default", "native", "n2")
		m.fetch(t, "native", "http://native", "native")
	})
	step(t, "its GlobalNodes leave with it", func(t *testing.T) {
		kosmosctl(t, m.command("unjoin")...)
		host.await(t, "delete", "globalnode/"+theirs, "globalnode/"+m.machine("m1"))
		if left := m.kubectl(t, "get", "nodes", "-l", v1alpha1.LabelNodeState, "-o", "name"); left != "" {
			t.Errorf("these keep the pool's label:\n%s", left)
		}
	})
}
