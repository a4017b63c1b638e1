package azure_test

import (
	"net/http"
	"net/netip"
	"path"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

const computePath = "azure:///subscriptions/" + azure.SubscriptionID + "/resourceGroups/" + group + "/providers/Microsoft.Compute"

func TestAMachineIsAVMWithAnInterface(t *testing.T) {
	a := newAccount(t)
	addresses := []netip.Addr{a.loopback.NewHost(), netip.MustParseAddr("fd00::5")}
	equal(t, "the provider id", a.AddMachine(cloudsim.Machine{Name: "node", Addresses: addresses, Zone: 1}), computePath+"/virtualMachines/node")
	vms := must(armcompute.NewVirtualMachinesClient(azure.SubscriptionID, a.credential, a.options))(t)

	vm := must(vms.Get(a.ctx, group, "NODE", nil))(t)
	equal(t, "zones", vm.Zones, []*string{new("2")})
	equal(t, "the view that was not asked for", vm.Properties.InstanceView, nil)
	nic := must(a.network.NewInterfacesClient().Get(a.ctx, group, path.Base(*vm.Properties.NetworkProfile.NetworkInterfaces[0].ID), nil))(t)
	for i, addr := range addresses {
		equal(t, "an address", *nic.Properties.IPConfigurations[i].Properties.PrivateIPAddress, addr.String())
	}

	equal(t, "the power", *must(vms.InstanceView(a.ctx, group, "node", nil))(t).Statuses[1].Code, "PowerState/running")
	a.StopMachine("node")
	listed := pages(a, vms.NewListAllPager(&armcompute.VirtualMachinesClientListAllOptions{StatusOnly: new("true")}))[0].Value
	equal(t, "the power", *listed[0].Properties.InstanceView.Statuses[1].Code, "PowerState/deallocated")
	a.SetMachineState("node", "Creating", "stopped")
	vm = must(vms.Get(a.ctx, group, "node", &armcompute.VirtualMachinesClientGetOptions{Expand: new(armcompute.InstanceViewTypesInstanceView)}))(t)
	equal(t, "the states", *vm.Properties.ProvisioningState+" "+*vm.Properties.InstanceView.Statuses[1].Code, "Creating PowerState/stopped")

	expanded := vms.NewListPager(group, &armcompute.VirtualMachinesClientListOptions{Expand: new(armcompute.ExpandTypeForListVMsInstanceView)})
	refused(t, failure(expanded.NextPage(a.ctx)), http.StatusBadRequest, "BadRequest")
	a.RemoveMachine("node")
	refused(t, failure(vms.Get(a.ctx, group, "node", nil)), http.StatusNotFound, "ResourceNotFound")
}

func TestMachinesOfAScaleSetAreFoundOnlyUnderIt(t *testing.T) {
	a := newAccount(t)
	addr := a.loopback.NewHost()
	a.AddVM(azure.VM{Machine: cloudsim.Machine{Name: "first"}, ScaleSet: "set"})
	id := a.AddVM(azure.VM{Machine: cloudsim.Machine{Name: "second", Addresses: []netip.Addr{addr}}, ScaleSet: "set", Size: "Standard_B2s"})
	equal(t, "the provider id", id, computePath+"/virtualMachineScaleSets/set/virtualMachines/1")
	compute := must(armcompute.NewClientFactory(azure.SubscriptionID, a.credential, a.options))(t)
	members, nics := compute.NewVirtualMachineScaleSetVMsClient(), a.network.NewInterfacesClient()

	equal(t, "plain VMs", len(pages(a, compute.NewVirtualMachinesClient().NewListPager(group, nil))[0].Value), 0)
	equal(t, "plain interfaces", len(pages(a, nics.NewListPager(group, nil))[0].Value), 0)
	equal(t, "the set's size", *must(compute.NewVirtualMachineScaleSetsClient().Get(a.ctx, group, "set", nil))(t).SKU.Capacity, 2)
	equal(t, "the set's interfaces", len(pages(a, nics.NewListVirtualMachineScaleSetNetworkInterfacesPager(group, "set", nil))[0].Value), 2)

	vm := pages(a, members.NewListPager(group, "set", &armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new("instanceView")}))[0].Value[1]
	equal(t, "the machine", []string{*vm.Name, *vm.Properties.OSProfile.ComputerName, *vm.SKU.Name}, []string{"set_1", "second", "Standard_B2s"})
	equal(t, "its view", *vm.Properties.InstanceView, must(members.GetInstanceView(a.ctx, group, "set", "1", nil))(t).VirtualMachineScaleSetVMInstanceView)
	nic := must(nics.GetVirtualMachineScaleSetNetworkInterface(a.ctx, group, "set", "1", path.Base(*vm.Properties.NetworkProfile.NetworkInterfaces[0].ID), nil))(t)
	equal(t, "its address", *nic.Properties.IPConfigurations[0].Properties.PrivateIPAddress, addr.String())

	refused(t, failure(members.Get(a.ctx, group, "set", "2", nil)), http.StatusNotFound, "ResourceNotFound")
	refused(t, failure(members.Get(a.ctx, group, "other", "0", nil)), http.StatusNotFound, "ParentResourceNotFound")
}

func TestTheProviderListsTheZonesThatMayBeUsed(t *testing.T) {
	a := newAccount(t)
	providers := must(armresources.NewProvidersClient(azure.SubscriptionID, a.credential, a.options))(t)
	zones := func() []*string {
		for _, typ := range must(providers.Get(a.ctx, "Microsoft.Compute", nil))(t).ResourceTypes {
			for _, mapping := range typ.ZoneMappings {
				if *typ.ResourceType == "virtualMachines" && *mapping.Location == "West Europe" {
					return mapping.Zones
				}
			}
		}
		return nil
	}
	ip := standardIP()
	ip.Zones = zones()
	equal(t, "zones", len(must(a.putIP("one", ip))(t).Zones), 3)

	a.SetBehavior(azure.Behavior{NoZones: true})
	equal(t, "zones", len(zones()), 0)
	refused(t, failure(a.putIP("two", ip)), http.StatusBadRequest, "LocationNotSupportAvailabilityZones")
}
