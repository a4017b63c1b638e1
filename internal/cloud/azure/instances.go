package azure

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	providerScheme = "azure://"
	segment        = `(\w[-\w.()]*)`
)

var machineIDForm = regexp.MustCompile(`(?i)^/subscriptions/` + segment + `/resourceGroups/` + segment +
	`/providers/Microsoft\.Compute/(?:virtualMachineScaleSets/` + segment + `/)?virtualMachines/` + segment + `$`)

// fleet is a scale set or, with no set, the other virtual machines of a resource group.
type fleet struct{ group, set string }

type machineID struct {
	fleet
	name string
}

// virtualMachine is what the two kinds of them have in common.
type virtualMachine struct {
	id, size, location, provisioning string
	zones                            []*string
	faultDomain                      *int32
	statuses                         []*armcompute.InstanceViewStatus
	network                          *armcompute.NetworkProfile
}

func (d *driver) Instances(ctx context.Context, machines []cloud.Machine) (_ map[string]cloud.Instance, err error) {
	defer d.api.meter.operation("instances")(&err)
	c := newCensus(d, len(machines))
	instances := map[string]cloud.Instance{}
	for _, machine := range machines {
		id, found, err := c.identify(ctx, machine)
		if err != nil {
			return nil, err
		}
		if !found {
			continue
		}
		vm, err := c.machine(ctx, id)
		if err != nil {
			return nil, err
		}
		if vm == nil {
			continue
		}
		interfaces, err := c.interfacesOf(ctx, id, vm)
		if err != nil {
			return nil, err
		}
		instances[machine.Name] = vm.instance(interfaces)
	}
	return instances, nil
}

// identify returns an error for a machine that it cannot tell, since being left out gets a Node deleted.
func (c *census) identify(ctx context.Context, machine cloud.Machine) (id machineID, found bool, err error) {
	resource, hasScheme := strings.CutPrefix(strings.TrimSpace(machine.ProviderID), providerScheme)
	if resource == "" && !hasScheme {
		if len(machine.Addresses) == 0 {
			return id, false, cloud.Refuse("the machine %s has neither a provider id nor an address", machine.Name)
		}
		if resource, err = c.machineAt(ctx, machine.Addresses[0].Unmap()); err != nil || resource == "" {
			return id, false, err
		}
	}
	match := machineIDForm.FindStringSubmatch(resource)
	if match == nil || !strings.EqualFold(match[1], c.account.SubscriptionID) {
		return id, false, cloud.Refuse("the machine %s: %q is not the provider id of a virtual machine in the account's subscription", machine.Name, cut(machine.ProviderID, 4*maxQuotedLength))
	}
	return machineID{fleet{strings.ToLower(match[2]), strings.ToLower(match[3])}, strings.ToLower(match[4])}, true, nil
}

func (vm *virtualMachine) instance(interfaces []*armnetwork.Interface) cloud.Instance {
	instance := cloud.Instance{ProviderID: providerScheme + vm.id, Type: vm.size, Region: locationIn(&vm.location), ShutDown: vm.isShutDown()}
	if match := machineIDForm.FindStringSubmatchIndex(vm.id); match != nil {
		// Azure returns the resource group in varying case, and a Node's provider id must never change.
		instance.ProviderID = providerScheme + vm.id[:match[4]] + strings.ToLower(vm.id[match[4]:match[5]]) + vm.id[match[5]:]
	}
	if len(vm.zones) > 0 {
		instance.Zone = instance.Region + "-" + valueOf(vm.zones[0])
	} else if vm.faultDomain != nil {
		instance.Zone = fmt.Sprint(*vm.faultDomain)
	}
	for _, nic := range primaryFirst(interfaces, func(n *armnetwork.Interface) *bool { return valueOf(n.Properties).Primary }) {
		configurations := valueOf(nic.Properties).IPConfigurations
		for _, configuration := range primaryFirst(configurations, func(c *armnetwork.InterfaceIPConfiguration) *bool { return valueOf(c.Properties).Primary }) {
			address := addressIn(valueOf(configuration.Properties).PrivateIPAddress)
			// Further addresses of a family are those of pods.
			hasFamily := slices.ContainsFunc(instance.Addresses, func(a corev1.NodeAddress) bool { return familyOf(addressIn(&a.Address)) == familyOf(address) })
			if address.IsValid() && !hasFamily {
				instance.Addresses = append(instance.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address.String()})
			}
		}
	}
	return instance
}

func primaryFirst[T any](items []*T, primary func(*T) *bool) []*T {
	if at := slices.IndexFunc(items, func(item *T) bool { return valueOf(primary(item)) }); at > 0 {
		return slices.Concat(items[at:at+1], items[:at], items[at+1:])
	}
	return items
}

// isShutDown is false for a machine that is still being made, which also reports that it is stopped.
func (vm *virtualMachine) isShutDown() bool {
	return vm.provisioning == "succeeded" && slices.ContainsFunc(vm.statuses, func(status *armcompute.InstanceViewStatus) bool {
		return slices.Contains([]string{"powerstate/stopped", "powerstate/deallocated", "powerstate/deallocating"}, lower(status.Code))
	})
}

func plainMachine(vm *armcompute.VirtualMachine) *virtualMachine {
	p := valueOf(vm.Properties)
	view := valueOf(p.InstanceView)
	return &virtualMachine{
		id: valueOf(vm.ID), size: string(valueOf(valueOf(p.HardwareProfile).VMSize)), location: valueOf(vm.Location), provisioning: lower(p.ProvisioningState),
		zones: vm.Zones, faultDomain: view.PlatformFaultDomain, statuses: view.Statuses, network: p.NetworkProfile,
	}
}

func scaleSetMachine(vm *armcompute.VirtualMachineScaleSetVM) *virtualMachine {
	p := valueOf(vm.Properties)
	view := valueOf(p.InstanceView)
	return &virtualMachine{
		id: valueOf(vm.ID), size: valueOf(valueOf(vm.SKU).Name), location: valueOf(vm.Location), provisioning: lower(p.ProvisioningState),
		zones: vm.Zones, faultDomain: view.PlatformFaultDomain, statuses: view.Statuses, network: p.NetworkProfile,
	}
}
