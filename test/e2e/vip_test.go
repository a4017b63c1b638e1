//go:build lab

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func offerVIPs(t *testing.T) {
	t.Helper()
	host.kubectl(t, "apply", "-f", example("virtual-ip"))
	t.Cleanup(func() { host.kubectl(t, "delete", "-f", example("virtual-ip")) })
}

func TestLongVirtualIP(t *testing.T) {
	const vip = "198.18.0.200"
	s := newSpace(t, "vip")
	offerVIPs(t)
	var tenant cluster
	var address string

	step(t, "a new tenant answers at an address from the pool", func(t *testing.T) {
		s.apply(t, "t", "promotePolicies: [{nodeCount: 2}]")
		tenant = s.ready(t, "t")
		status := s.get(t, "t").Status
		if got := status.VIPMap[v1alpha1.VIPKey]; got != vip {
			t.Fatalf("it has %q, want %s", got, vip)
		}
		address = net.JoinHostPort(vip, fmt.Sprint(status.PortMap[v1alpha1.PortAPIServer]))
		tenant.answersAt(t, address, vip)
		tenant.answersAt(t, vip+":30443", vip)
	})
	step(t, "no other tenant gets it", func(t *testing.T) {
		s.apply(t, "rival", "kubeInKubeConfig: {tenantEntrypoint: {externalVips: ["+vip+"]}}")
		wantIn(t, s.reaches(t, "rival", v1alpha1.ConditionStalled, "VIPUnavailable"), "is taken")
		s.patch(t, "rival", "kubeInKubeConfig: {tenantEntrypoint: {externalVips: [192.0.2.1]}}")
		wantIn(t, s.reaches(t, "rival", v1alpha1.ConditionStalled, "VIPUnavailable"), "is in the pool")
		s.kubectl(t, "delete", "vc", "rival")
	})
	step(t, "it moves when its holder loses power, and moves back", func(t *testing.T) {
		master := tenant.kubectl(t, "get", "nodes", "-l", v1alpha1.LabelKeepalivedRole+"=master", "-o", "jsonpath={.items[*].metadata.name}")
		backup := map[string]string{"n2": "n3", "n3": "n2"}[master]
		wantHolder(t, vip, master, backup)
		machine := must(theLab.Machine(master))(t)
		check(t, machine.Kill(t.Context()))
		func() {
			defer func() { check(t, machine.Boot(t.Context())) }()
			wantHolder(t, vip, backup)
			tenant.answersAt(t, address, vip)
		}()
		wantHolder(t, vip, master, backup)
		tenant.answersAt(t, address, vip)
	})
	step(t, "it stays with the tenant when a machine leaves", func(t *testing.T) {
		kosmosctl(t, "scale", "vc", "t", "-n", s.name, "--nodes", "1")
		s.ready(t, "t")
		kept := s.get(t, "t").Status.Nodes[0].Name
		wantHolder(t, vip, kept, map[string]string{"n2": "n3", "n3": "n2"}[kept])
		tenant.answersAt(t, address, vip)
	})
	step(t, "no machine keeps it after the tenant", func(t *testing.T) {
		kosmosctl(t, "delete", "vc", "t", "-n", s.name)
		for _, machine := range []string{"n2", "n3"} {
			if holds(t, machine, vip) {
				t.Errorf("%s still has %s", machine, vip)
			}
		}
	})
}

func holds(t *testing.T, machine, address string) bool {
	t.Helper()
	return strings.Contains(on(t, machine, "ip", "-o", "address"), " "+address+"/")
}

func wantHolder(t *testing.T, vip, holder string, others ...string) {
	t.Helper()
	eventually(t, "only "+holder+" has "+vip, func() error {
		for _, other := range others {
			if holds(t, other, vip) {
				return fmt.Errorf("%s has it", other)
			}
		}
		return expect(holds(t, holder, vip), "nobody has it")
	})
}
