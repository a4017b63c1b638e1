//go:build lab

package e2e

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestTooFewMachines(t *testing.T) {
	s := newSpace(t, "shortage")
	s.kubectl(t, "label", "namespace", s.name, "pod-security.kubernetes.io/enforce=restricted")
	var tenant cluster

	step(t, "a condition says so, and nothing is claimed", func(t *testing.T) {
		kosmosctl(t, "node", "reserve", "n3")
		s.apply(t, "pair", "promotePolicies: [{nodeCount: 2}], kubeProxy: {mode: iptables}, "+
			"kubeInKubeConfig: {apiServerServiceType: nodePort, anpMode: uds, useTenantDNS: true}")
		wantIn(t, s.reaches(t, "pair", v1alpha1.ConditionStalled, v1alpha1.ReasonInsufficientMachines),
			"wants 2 and can have 1", "kosmosctl node free", "n3: It is reserved")
		if phase := s.get(t, "pair").Status.Phase; phase != v1alpha1.PhasePending {
			t.Errorf("the phase is %s, want Pending", phase)
		}
		wantIn(t, kosmosctl(t, "status"), "✗ vc "+s.name+"/pair", v1alpha1.ReasonInsufficientMachines)
		wantIn(t, kosmosctl(t, "describe", "vc", "pair", "-n", s.name), "✗ machines", "wants 2 and can have 1")
		wantHome(t, "n2")
	})
	step(t, "it clears when a machine is freed", func(t *testing.T) {
		host.kubectl(t, "patch", "globalnode", "n3", "--type=merge", "-p", `{"spec":{"state":"free"}}`)
		tenant = s.ready(t, "pair")
		if got := s.get(t, "pair").Status.ReadyNodes; got != "2/2" {
			t.Errorf("it has %s machines, want 2/2", got)
		}
	})
	step(t, "behind a node port, pods reach each other, DNS and the API server", func(t *testing.T) {
		port := tenant.config.Host[strings.LastIndex(tenant.config.Host, ":")+1:]
		wantIn(t, s.kubectl(t, "get", "service", "pair-apiserver"), "NodePort", "443:"+port)
		tenant.serve(t, "default", "left", "n2")
		tenant.serve(t, "default", "right", "n3")
		tenant.fetch(t, "left", "http://right", "right")
		tenant.fetch(t, "right", "http://left.default.svc.cluster.local", "left")
		tenant.callsOwnAPI(t, "whoami")
		wantTunnel(t, tenant, "right", "n3")
	})
}

func TestLongTenantsAreDeletedAlone(t *testing.T) {
	s := newSpace(t, "neighbours")
	tenants := map[string]cluster{}
	step(t, "three tenants with similar names run side by side", func(t *testing.T) {
		s.apply(t, "t1", "promotePolicies: [{nodeCount: 1}], promoteResources: {nodeInfos: [{nodeName: n3}]}")
		s.apply(t, "t10", "promotePolicies: [{nodeCount: 1, labelSelector: {matchLabels: {kubernetes.io/hostname: n2}}}]")
		kosmosctl(t, "create", "vc", "t2", "-n", s.name)
		for _, name := range []string{"t1", "t10", "t2"} {
			tenants[name] = s.ready(t, name)
			tenants[name].kubectl(t, "create", "configmap", "marker", "--from-literal=owner="+name)
		}
		tenants["t10"].serve(t, "default", "web", "n2")
	})
	step(t, "deleting one leaves the others as they were", func(t *testing.T) {
		others := func() []string {
			state := []string{tenants["t10"].kubectl(t, "get", "nodes,pods", "-A", "-o", "custom-columns=:.metadata.uid,:.status.containerStatuses[*].containerID")}
			for _, name := range []string{"t10", "t2"} {
				state = append(state, s.kubectl(t, "get", "vc", name, "-o", "jsonpath={.status.phase} {.status.endpoint} {.status.portMap} {.status.nodes}"),
					tenants[name].kubectl(t, "get", "configmap", "marker", "-o", "jsonpath={.data.owner} {.metadata.uid}"))
				for _, pod := range s.podsOf(t, name) {
					state = append(state, string(pod.UID))
				}
			}
			return state
		}
		before := others()
		s.kubectl(t, "delete", "vc", "t1")
		wantHome(t, "n3")
		if diff := cmp.Diff(before, others()); diff != "" {
			t.Errorf("the other tenants changed (-before +after):\n%s", diff)
		}
		tenants["t10"].fetch(t, "web", "http://web", "web")
	})
	step(t, "deleting the namespace frees machines and ports", func(t *testing.T) {
		ports := s.get(t, "t10").Status.PortMap
		host.kubectl(t, "delete", "namespace", s.name, "--timeout="+patience.String())
		wantHome(t, "n2")

		next := furtherSpace(t, "successor")
		port := strconv.Itoa(int(ports[v1alpha1.PortAPIServer]))
		next.apply(t, "heir", "kubeInKubeConfig: {externalPort: "+port+"}")
		if server := next.ready(t, "heir").config.Host; !strings.HasSuffix(server, ":"+port) {
			t.Errorf("the next tenant is at %s, want the freed port %s", server, port)
		}
	})
}

func TestPortPoolRunsOut(t *testing.T) {
	s := newSpace(t, "ports")
	host.kubectl(t, "apply", "-f", example("host-ports"))
	t.Cleanup(func() { host.kubectl(t, "delete", "-f", example("host-ports")) })

	s.apply(t, "early", "")
	host.await(t, "jsonpath={.status.endpoint}", "-n", s.name, "vc/early")
	s.apply(t, "late", "")
	wantIn(t, s.reaches(t, "late", v1alpha1.ConditionStalled, "PortPoolExhausted"), "kosmos-system/kosmos-hostports")
	s.kubectl(t, "delete", "vc", "early")
	eventually(t, "the freed ports are given out again", func() error {
		ports := slices.Sorted(maps.Values(s.get(t, "late").Status.PortMap))
		return expect(slices.Equal(ports, []int32{21000, 21001, 21002, 21003, 21010}), "it has %v", ports)
	})
}

func TestMachineQuota(t *testing.T) {
	// This runs after the spaces' clean-up, when the machines are Nodes of the host again.
	t.Cleanup(func() {
		host.kubectl(t, "delete", "--ignore-not-found", "-f", example("machine-quota"))
		host.kubectl(t, "label", "node", "n2", "n3", "example.com/gpu-")
	})
	s := newSpace(t, "team-a")
	host.kubectl(t, "label", "node", "n2", "n3", "example.com/gpu=true")
	host.kubectl(t, "apply", "-f", example("machine-quota"))
	for _, machine := range []string{"n2", "n3"} {
		host.await(t, `jsonpath={.spec.labels.example\.com/gpu}=true`, "globalnode/"+machine)
	}
	short := func(t *testing.T, s space, name string, want string) {
		t.Helper()
		eventually(t, name+" is told why it gets no machine", func() error {
			reason := s.get(t, name).Status.Reason
			return expect(strings.Contains(reason, want), "it is told: %s", reason)
		})
	}

	outsider := furtherSpace(t, "outsider")
	outsider.apply(t, "hopeful", "promotePolicies: [{nodeCount: 1}]")
	short(t, outsider, "hopeful", "MachineQuota gpus does not admit this namespace")

	s.apply(t, "first", "promotePolicies: [{nodeCount: 1}]")
	host.await(t, "jsonpath={.spec.claimRef.name}=first", "globalnode/n2")
	s.apply(t, "second", "promotePolicies: [{nodeCount: 1}]")
	short(t, s, "second", "MachineQuota gpus allows this namespace 1")
	wantHome(t, "n3")

	outsider.kubectl(t, "label", "namespace", outsider.name, "example.com/department=research")
	host.await(t, "jsonpath={.spec.claimRef.name}=hopeful", "globalnode/n3")
}
