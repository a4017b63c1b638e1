//go:build lab

package e2e

import (
	"slices"
	"testing"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongBalancerOutlastsTheAgent(t *testing.T) {
	s := newSpace(t, "balancer", "n3")
	s.apply(t, "t", onN2+", controlPlane: {apiServer: {replicas: 2}}")
	tenant := s.ready(t, "t")

	step(t, "outgoing connections are kept off the tenant's port", func(t *testing.T) {
		port := s.get(t, "t").Status.PortMap[v1alpha1.PortAPIServer]
		for _, machine := range []string{"n1", "n3"} {
			reserved := must(agentapi.ParsePorts(on(t, machine, "cat", "/proc/sys/net/ipv4/ip_local_reserved_ports")))(t)
			check(t, expect(slices.Contains(reserved, uint16(port)), "%s reserves %q, without %d", machine, agentapi.FormatPorts(reserved), port))
		}
	})
	step(t, "the kubelet works while the agent is stopped", func(t *testing.T) {
		wantIn(t, on(t, "n2", "cat", "/var/lib/kubenest/tenant/kubelet.conf"), agentapi.BalancerAddress)
		on(t, "n2", "systemctl", "stop", "node-agent")
		defer on(t, "n2", "systemctl", "start", "node-agent")
		tenant.serve(t, "default", "web", "n2")
	})
	step(t, "new addresses reach the balancer, and the kubelet goes on", func(t *testing.T) {
		kubelet := func() string { return on(t, "n2", "systemctl", "show", "--property=MainPID", "kubelet") }
		before := kubelet()
		s.patch(t, "t", "kubeInKubeConfig: {apiServerServiceType: nodePort}")
		s.ready(t, "t").serve(t, "default", "later", "n2")
		endpoints := s.get(t, "t").Status.MachineEndpoints
		check(t, expect(len(endpoints) > 0, "the status has no endpoints for machines"))
		wantIn(t, on(t, "n2", "cat", "/var/lib/kubenest/balancer.json"), endpoints...)
		if after := kubelet(); after != before {
			t.Errorf("the kubelet had %s, and has %s", before, after)
		}
	})
	step(t, "the balancer goes with the tenant", func(t *testing.T) {
		kosmosctl(t, "delete", "vc", "t", "-n", s.name)
		wantIn(t, on(t, "n2", "systemctl", "show", "--property=LoadState,MainPID", "kubenest-balancer"), "LoadState=not-found", "MainPID=0")
	})
}
