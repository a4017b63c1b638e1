package azure_test

import (
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestInstancesAreFoundByProviderIDOrByAddress(t *testing.T) {
	c := newWorld(t).tenant("red")
	want := map[string]cloud.Instance{}
	var byID, byAddress []cloud.Machine
	for zone, vm := range map[string]sim.VM{
		"westeurope-2": {Machine: cloudsim.Machine{Name: "plain", Zone: 1}, ResourceGroup: "Machines"},
		"westeurope-3": {Machine: cloudsim.Machine{Name: "scaled", Zone: 2}, ScaleSet: "Workers"},
		"0":            {Machine: cloudsim.Machine{Name: "old"}, AvailabilitySet: "old"},
	} {
		vm.Size, vm.Addresses = "Standard_E4s_v5", []netip.Addr{c.loopback.NewHost()}
		id := c.AddVM(vm)
		byID, byAddress = append(byID, cloud.Machine{Name: vm.Name, ProviderID: id}), append(byAddress, cloud.Machine{Name: vm.Name, Addresses: vm.Addresses})
		want[vm.Name] = cloud.Instance{
			ProviderID: strings.Replace(id, "/Machines/", "/machines/", 1), Type: vm.Size, Region: "westeurope", Zone: zone,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: vm.Addresses[0].String()}},
		}
	}
	gone := c.nodes[0].Machine
	c.RemoveMachine(gone.Name)
	byID, byAddress = append(byID, gone), append(byAddress, cloud.Machine{Name: gone.Name, Addresses: gone.Addresses})
	for _, machines := range [][]cloud.Machine{byID, byAddress} {
		equal(t, "instances, together", must(c.Instances(t.Context(), machines))(t), want)
		got := map[string]cloud.Instance{}
		for _, machine := range machines {
			maps.Copy(got, must(c.Instances(t.Context(), []cloud.Machine{machine}))(t))
		}
		equal(t, "instances, one by one", got, want)
	}
}

func TestShutDownMachinesAreToldByLists(t *testing.T) {
	c := newWorld(t).tenant("red")
	want := map[string]bool{
		"Succeeded-running": false, "Succeeded-stopped": true, "Succeeded-deallocated": true, "Succeeded-deallocating": true,
		"Creating-stopped": false, "Updating-deallocating": false,
	}
	var machines []cloud.Machine
	for name := range want {
		machines = append(machines, c.node(name).Machine)
		provisioning, power, _ := strings.Cut(name, "-")
		c.SetMachineState(name, provisioning, power)
	}
	got := map[string]bool{}
	calls := c.callsOf(func() {
		for name, instance := range must(c.Instances(t.Context(), machines))(t) {
			got[name] = instance.ShutDown
			equal(t, "addresses", len(instance.Addresses), 2)
		}
	})
	equal(t, "shut down", got, want)
	equal(t, "calls", tally(calls), map[string]int{"LIST virtualMachines": 2, "LIST networkInterfaces": 1})
}

func TestAMachineThatCannotBeToldIsNotTakenForGone(t *testing.T) {
	c := newWorld(t).tenant("red")
	id := c.nodes[0].ProviderID
	for _, wrong := range []string{"", "azure://", "aws:///i-123", strings.Replace(id, "5ab5", "ffff", 1), id + "/../other", id + "?x=1"} {
		calls := c.callsOf(func() {
			_, err := c.Instances(t.Context(), []cloud.Machine{{Name: "odd", ProviderID: wrong}})
			fails(t, err, "the machine odd")
		})
		equal(t, fmt.Sprintf("calls for %q", wrong), calls, nil)
	}
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail})
	_, err := c.Instances(t.Context(), []cloud.Machine{c.nodes[0].Machine})
	fails(t, err, "virtual_machines_get: BadRequest")
}
