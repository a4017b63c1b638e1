package azure

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// fewMachines are read one by one. For more, lists take fewer calls.
const fewMachines = 3

// census reads machines for one call of Instances, and makes no list twice. It is not kept, since power states change.
type census struct {
	*driver
	byLists  bool
	machines map[fleet][]*virtualMachine
	// interfaces has those outside any scale set under the zero fleet.
	interfaces map[fleet][]*armnetwork.Interface
	sets       []*armcompute.VirtualMachineScaleSet
	views      []*armcompute.VirtualMachine
}

func newCensus(d *driver, machines int) *census {
	return &census{driver: d, byLists: machines > fewMachines, machines: map[fleet][]*virtualMachine{}, interfaces: map[fleet][]*armnetwork.Interface{}}
}

// machine returns nil for one that does not exist.
func (c *census) machine(ctx context.Context, id machineID) (vm *virtualMachine, err error) {
	if c.byLists {
		if _, listed := c.machines[id.fleet]; !listed {
			if c.machines[id.fleet], err = c.listMachines(ctx, id.fleet); err != nil && !isNotFound(err) {
				return nil, err
			}
		}
		// A list can lag behind, so only a read of the machine itself shows that it is gone.
		if vm = find(c.machines[id.fleet], func(vm *virtualMachine) bool { return lastSegment(lower(&vm.id)) == id.name }); vm != nil {
			return vm, nil
		}
	}
	vm, err = call(ctx, c.api, "virtual_machines_get", func(ctx context.Context, clients *clients) (*virtualMachine, error) {
		expand := new(armcompute.InstanceViewTypesInstanceView)
		if id.set == "" {
			got, err := clients.machines.Get(ctx, id.group, id.name, &armcompute.VirtualMachinesClientGetOptions{Expand: expand})
			return plainMachine(&got.VirtualMachine), err
		}
		got, err := clients.setMachines.Get(ctx, id.group, id.set, id.name, &armcompute.VirtualMachineScaleSetVMsClientGetOptions{Expand: expand})
		return scaleSetMachine(&got.VirtualMachineScaleSetVM), err
	})
	if isNotFound(err) {
		return nil, nil
	}
	return vm, err
}

func (c *census) listMachines(ctx context.Context, f fleet) (machines []*virtualMachine, err error) {
	if f.set != "" {
		listed, err := list(ctx, c.api, "scale_set_vms_list",
			func(c *clients) *runtime.Pager[armcompute.VirtualMachineScaleSetVMsClientListResponse] {
				return c.setMachines.NewListPager(f.group, f.set, &armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new("instanceView")})
			},
			func(page armcompute.VirtualMachineScaleSetVMsClientListResponse) []*armcompute.VirtualMachineScaleSetVM {
				return page.Value
			})
		for _, vm := range listed {
			machines = append(machines, scaleSetMachine(vm))
		}
		return machines, err
	}
	if c.views == nil {
		// The list of a group has no power states, and this one has little else.
		c.views, err = list(ctx, c.api, "virtual_machines_list_all",
			func(c *clients) *runtime.Pager[armcompute.VirtualMachinesClientListAllResponse] {
				return c.machines.NewListAllPager(&armcompute.VirtualMachinesClientListAllOptions{StatusOnly: new("true")})
			},
			func(page armcompute.VirtualMachinesClientListAllResponse) []*armcompute.VirtualMachine {
				return page.Value
			})
		if err != nil {
			return nil, err
		}
	}
	listed, err := list(ctx, c.api, "virtual_machines_list",
		func(c *clients) *runtime.Pager[armcompute.VirtualMachinesClientListResponse] {
			return c.machines.NewListPager(f.group, nil)
		},
		func(page armcompute.VirtualMachinesClientListResponse) []*armcompute.VirtualMachine {
			return page.Value
		})
	for _, vm := range listed {
		view := find(c.views, func(view *armcompute.VirtualMachine) bool { return strings.EqualFold(valueOf(view.ID), valueOf(vm.ID)) })
		if view != nil && vm.Properties != nil {
			vm.Properties.InstanceView = valueOf(view.Properties).InstanceView
			machines = append(machines, plainMachine(vm))
		}
	}
	return machines, err
}

func (c *census) interfacesOf(ctx context.Context, id machineID, vm *virtualMachine) (interfaces []*armnetwork.Interface, err error) {
	if id.set == "" {
		id.fleet = fleet{}
	}
	if _, listed := c.interfaces[id.fleet]; listed || c.byLists || id.set != "" {
		all, err := c.listInterfaces(ctx, id.fleet)
		return slices.DeleteFunc(slices.Clone(all), func(nic *armnetwork.Interface) bool { return !strings.EqualFold(machineOf(nic), vm.id) }), err
	}
	for _, reference := range valueOf(vm.network).NetworkInterfaces {
		nic, err := call(ctx, c.api, "interfaces_get", func(ctx context.Context, c *clients) (got armnetwork.InterfacesClientGetResponse, err error) {
			id, err := arm.ParseResourceID(valueOf(reference.ID))
			if err != nil {
				return got, err
			}
			return c.interfaces.Get(ctx, id.ResourceGroupName, id.Name, nil)
		})
		if err != nil {
			return nil, err
		}
		interfaces = append(interfaces, &nic.Interface)
	}
	return interfaces, nil
}

func machineOf(nic *armnetwork.Interface) string {
	return valueOf(valueOf(valueOf(valueOf(nic).Properties).VirtualMachine).ID)
}

func (c *census) listInterfaces(ctx context.Context, f fleet) (interfaces []*armnetwork.Interface, err error) {
	interfaces, listed := c.interfaces[f]
	switch {
	case listed:
	case f.set == "":
		interfaces, err = list(ctx, c.api, "interfaces_list_all",
			func(c *clients) *runtime.Pager[armnetwork.InterfacesClientListAllResponse] {
				return c.interfaces.NewListAllPager(nil)
			},
			func(page armnetwork.InterfacesClientListAllResponse) []*armnetwork.Interface { return page.Value })
	default:
		interfaces, err = list(ctx, c.api, "scale_set_interfaces_list",
			func(c *clients) *runtime.Pager[armnetwork.InterfacesClientListVirtualMachineScaleSetNetworkInterfacesResponse] {
				return c.interfaces.NewListVirtualMachineScaleSetNetworkInterfacesPager(f.group, f.set, nil)
			},
			func(page armnetwork.InterfacesClientListVirtualMachineScaleSetNetworkInterfacesResponse) []*armnetwork.Interface {
				return page.Value
			})
	}
	c.interfaces[f] = interfaces
	return interfaces, err
}

// machineAt returns the id of the machine with this address in the account's network, or nothing.
func (c *census) machineAt(ctx context.Context, address netip.Addr) (string, error) {
	subnets := strings.ToLower(c.virtualNetworkID()) + "/subnets/"
	search := func(f fleet) (string, error) {
		interfaces, err := c.listInterfaces(ctx, f)
		return machineOf(find(interfaces, func(nic *armnetwork.Interface) bool {
			return slices.ContainsFunc(valueOf(nic.Properties).IPConfigurations, func(configuration *armnetwork.InterfaceIPConfiguration) bool {
				p := valueOf(configuration.Properties)
				return addressIn(p.PrivateIPAddress) == address && strings.HasPrefix(lower(valueOf(p.Subnet).ID), subnets)
			})
		})), err
	}
	id, err := search(fleet{})
	if id == "" && err == nil && c.sets == nil {
		c.sets, err = list(ctx, c.api, "scale_sets_list_all",
			func(c *clients) *runtime.Pager[armcompute.VirtualMachineScaleSetsClientListAllResponse] {
				return c.scaleSets.NewListAllPager(nil)
			},
			func(page armcompute.VirtualMachineScaleSetsClientListAllResponse) []*armcompute.VirtualMachineScaleSet {
				return page.Value
			})
	}
	for _, set := range c.sets {
		// The machines of a flexible set are plain ones.
		parsed, malformed := arm.ParseResourceID(valueOf(set.ID))
		if id == "" && err == nil && malformed == nil && lower(valueOf(set.Properties).OrchestrationMode) != "flexible" {
			id, err = search(fleet{strings.ToLower(parsed.ResourceGroupName), strings.ToLower(parsed.Name)})
		}
	}
	return id, err
}
