package alibaba_test

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func TestInstancesAreLookedUpInBatches(t *testing.T) {
	c := newWorld(t).host("blue", 105)
	var machines []cloud.Machine
	want := map[string]cloud.Instance{}
	for _, node := range c.nodes {
		machines = append(machines, node.Machine)
		want[node.Name] = cloud.Instance{
			ProviderID: node.ProviderID, Type: sim.InstanceType, Region: sim.Region, Zone: sim.Zone(0), ShutDown: node.Name == "blue1",
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: node.Addresses[0].String()}},
		}
	}
	machines[0].ProviderID = ""
	c.StopMachine("blue1")
	c.RemoveMachine("blue2")
	delete(want, "blue2")
	equal(t, len(c.calls(func() { equal(t, must(c.Instances(t.Context(), machines)), want) })), 3)
}

func TestInstanceHasItsIPv6Address(t *testing.T) {
	c := newWorld(t).host("blue", 0)
	addresses := []netip.Addr{c.network.NewHost(), netip.MustParseAddr("fd00::1")}
	machine := cloud.Machine{Name: "dual", ProviderID: c.AddMachine(cloudsim.Machine{Name: "dual", Addresses: addresses})}
	equal(t, must(c.Instances(t.Context(), []cloud.Machine{machine}))["dual"].Addresses,
		[]corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: addresses[0].String()}, {Type: corev1.NodeInternalIP, Address: "fd00::1"}})
}

func TestMachineThatCannotBeLookedUpIsNotSaidToBeGone(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	for _, providerID := range []string{"aws:///eu-west-1a/i-abc", "cn-beijing.i-abc", "i-abc"} {
		found, err := c.Instances(t.Context(), []cloud.Machine{{Name: "odd", ProviderID: providerID}, c.nodes[0].Machine})
		fails(t, err, "not of the form cn-hangzhou.<instance id>")
		equal(t, len(found), 1)
	}
}
