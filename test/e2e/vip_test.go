//go:build lab

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// firstVIP is the first address of the example pool.
const firstVIP = "198.18.0.200"

func offerVIPs(t *testing.T) {
	t.Helper()
	host.kubectl(t, "apply", "-f", example("virtual-ip"))
	t.Cleanup(func() { host.kubectl(t, "delete", "-f", example("virtual-ip")) })
}

func TestLongVirtualIP(t *testing.T) {
	s := newSpace(t, "vip")
	offerVIPs(t)
	var tenant cluster
	var address string

	step(t, "a new tenant answers at an address from the pool", func(t *testing.T) {
		s.apply(t, "t", "promotePolicies: [{nodeCount: 2}]")
		tenant = s.ready(t, "t")
		status := s.get(t, "t").Status
		if got := status.VIPMap[v1alpha1.VIPKey]; got != firstVIP {
			t.Fatalf("it has %q, want %s", got, firstVIP)
		}
		address = net.JoinHostPort(firstVIP, fmt.Sprint(status.PortMap[v1alpha1.PortAPIServer]))
		tenant.answersAt(t, address, firstVIP)
		tenant.answersAt(t, firstVIP+":30443", firstVIP)
	})
	step(t, "no other tenant gets it", func(t *testing.T) {
		s.apply(t, "rival", "kubeInKubeConfig: {tenantEntrypoint: {externalVips: ["+firstVIP+"]}}")
		wantIn(t, s.reaches(t, "rival", v1alpha1.ConditionStalled, "VIPUnavailable"), "is taken")
		s.patch(t, "rival", "kubeInKubeConfig: {tenantEntrypoint: {externalVips: [192.0.2.1]}}")
		wantIn(t, s.reaches(t, "rival", v1alpha1.ConditionStalled, "VIPUnavailable"), "is in the pool")
		s.kubectl(t, "delete", "vc", "rival")
	})
	step(t, "it moves when its holder loses power, and moves back", func(t *testing.T) {
		master := tenant.kubectl(t, "get", "nodes", "-l", v1alpha1.LabelKeepalivedRole+"=master", "-o", "jsonpath={.items[*].metadata.name}")
		backup := map[string]string{"n2": "n3", "n3": "n2"}[master]
		wantHolder(t, master, backup)
		machine := must(theLab.Machine(master))(t)
		check(t, machine.Kill(t.Context()))
		func() {
			defer func() { check(t, machine.Boot(t.Context())) }()
			wantHolder(t, backup)
			tenant.answersAt(t, address, firstVIP)
		}()
		wantHolder(t, master, backup)
		tenant.answersAt(t, address, firstVIP)
	})
	step(t, "it stays with the tenant when a machine leaves", func(t *testing.T) {
		kosmosctl(t, "scale", "vc", "t", "-n", s.name, "--nodes", "1")
		s.ready(t, "t")
		kept := s.get(t, "t").Status.Nodes[0].Name
		wantHolder(t, kept, map[string]string{"n2": "n3", "n3": "n2"}[kept])
		tenant.answersAt(t, address, firstVIP)
	})
	step(t, "no machine keeps it after the tenant", func(t *testing.T) {
		kosmosctl(t, "delete", "vc", "t", "-n", s.name)
		for _, machine := range []string{"n2", "n3"} {
			if holds(t, machine, firstVIP) {
				t.Errorf("%s still has %s", machine, firstVIP)
			}
		}
	})
}

func holds(t *testing.T, machine, address string) bool {
	t.Helper()
	return strings.Contains(on(t, machine, "ip", "-o", "address"), " "+address+"/")
}

func wantHolder(t *testing.T, holder string, others ...string) {
	t.Helper()
	eventually(t, "only "+holder+" has "+firstVIP, func() error {
		for _, other := range others {
			if holds(t, other, firstVIP) {
				return fmt.Errorf("%s has it", other)
			}
		}
		return expect(holds(t, holder, firstVIP), "nobody has it")
	})
}
