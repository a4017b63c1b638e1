package azure

import (
	"net/http"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/google/uuid"
)

func (s *Sim) serveVirtualMachines(r *request, names []string) reply {
	machines, expand := s.plainMachines(r.scope), key(r.query.Get("$expand")) == "instanceview"
	switch {
	case len(names) == 2 && key(names[1]) == "instanceview":
		return readOnly(s, r, names[:1], each(machines, (*machine).instanceView),
			func(view *armcompute.VirtualMachineInstanceView) *string { return view.ComputerName })
	case len(names) == 0 && (expand || r.query.Has("$filter")):
		return invalid("BadRequest", "A list of virtual machines is expanded only with a filter for a flexible scale set, and there is none.").reply()
	case len(names) == 0 && r.group == "" && key(r.query.Get("statusOnly")) == "true":
		return page(s, r, each(machines, func(m *machine) *armcompute.VirtualMachine {
			return &armcompute.VirtualMachine{ID: new(m.id()), Name: &m.Name, Location: new(Location),
				Properties: &armcompute.VirtualMachineProperties{ProvisioningState: &m.provisioning, InstanceView: m.instanceView()}}
		}))
	}
	return readOnly(s, r, names, each(machines, func(m *machine) *armcompute.VirtualMachine { return s.virtualMachine(m, expand) }),
		func(vm *armcompute.VirtualMachine) *string { return vm.Name })
}

func (s *Sim) serveScaleSets(r *request, names []string) reply {
	if len(names) < 2 {
		return readOnly(s, r, names, s.scaleSets(r.scope), func(set *armcompute.VirtualMachineScaleSet) *string { return set.Name })
	}
	setID := r.scope + "/providers/" + computeProvider + "/virtualMachineScaleSets/" + names[0]
	machines, expand := s.machinesUnder(setID+"/"), key(r.query.Get("$expand")) == "instanceview"
	switch {
	case s.nextIndex[key(setID)] == 0:
		return refuse(http.StatusNotFound, "ParentResourceNotFound", "The scale set %s was not found.", setID).reply()
	case len(names) == 2 && key(names[1]) == "networkinterfaces":
		return s.serveInterfacesOf(r, nil, machines)
	case key(names[1]) != "virtualmachines":
		return unknownPath(r)
	case len(names) <= 3:
		return readOnly(s, r, names[2:], each(machines, func(m *machine) *armcompute.VirtualMachineScaleSetVM { return s.scaleSetVM(m, expand) }),
			func(vm *armcompute.VirtualMachineScaleSetVM) *string { return vm.InstanceID })
	}
	machines = slices.DeleteFunc(machines, func(m *machine) bool { return m.index != names[2] })
	switch {
	case len(machines) == 0:
		return notFound(r.path).reply()
	case key(names[3]) == "networkinterfaces":
		return s.serveInterfacesOf(r, names[4:], machines)
	case key(names[3]) == "instanceview" && len(names) == 4 && r.method == http.MethodGet:
		return respond(http.StatusOK, s.scaleSetVM(machines[0], true).Properties.InstanceView)
	}
	return unknownPath(r)
}

func (s *Sim) virtualMachine(m *machine, withView bool) *armcompute.VirtualMachine {
	vm := &armcompute.VirtualMachine{
		ID: new(m.id()), Name: &m.Name, Type: new(computeProvider + "/virtualMachines"), Location: new(Location), Tags: m.tags(),
		Properties: &armcompute.VirtualMachineProperties{
			VMID:              new(uuid.NewSHA1(uuid.NameSpaceURL, []byte(m.id())).String()),
			ProvisioningState: &m.provisioning,
			HardwareProfile:   &armcompute.HardwareProfile{VMSize: new(armcompute.VirtualMachineSizeTypes(m.Size))},
			OSProfile:         &armcompute.OSProfile{ComputerName: &m.Name},
			NetworkProfile: &armcompute.NetworkProfile{NetworkInterfaces: []*armcompute.NetworkInterfaceReference{
				{ID: new(m.interfaceID()), Properties: &armcompute.NetworkInterfaceReferenceProperties{Primary: new(true)}},
			}},
		},
	}
	if m.AvailabilitySet != "" {
		vm.Properties.AvailabilitySet = &armcompute.SubResource{ID: new(m.computePath() + "/availabilitySets/" + m.AvailabilitySet)}
	} else if zones := s.zones(); len(zones) > 0 && m.Zone >= 0 {
		vm.Zones = []*string{&zones[m.Zone%len(zones)]}
	}
	if withView {
		vm.Properties.InstanceView = m.instanceView()
	}
	return vm
}

func (s *Sim) scaleSetVM(m *machine, withView bool) *armcompute.VirtualMachineScaleSetVM {
	vm := s.virtualMachine(m, withView)
	p := vm.Properties
	member := &armcompute.VirtualMachineScaleSetVM{
		ID: vm.ID, Name: new(m.ScaleSet + "_" + m.index), InstanceID: &m.index, Location: vm.Location, Tags: vm.Tags, Zones: vm.Zones,
		Type: new(computeProvider + "/virtualMachineScaleSets/virtualMachines"), SKU: &armcompute.SKU{Name: &m.Size, Tier: new("Standard")},
		Properties: &armcompute.VirtualMachineScaleSetVMProperties{
			VMID: p.VMID, ProvisioningState: p.ProvisioningState, HardwareProfile: p.HardwareProfile, OSProfile: p.OSProfile, NetworkProfile: p.NetworkProfile,
		},
	}
	if view := p.InstanceView; view != nil {
		member.Properties.InstanceView = &armcompute.VirtualMachineScaleSetVMInstanceView{
			ComputerName: view.ComputerName, PlatformFaultDomain: view.PlatformFaultDomain, Statuses: view.Statuses,
		}
	}
	return member
}

func (s *Sim) scaleSets(scope string) []*armcompute.VirtualMachineScaleSet {
	var sets []*armcompute.VirtualMachineScaleSet
	for _, m := range s.machinesUnder(scope + "/") {
		if m.ScaleSet == "" {
			continue
		}
		if len(sets) == 0 || *sets[len(sets)-1].ID != m.scaleSetID() {
			sets = append(sets, &armcompute.VirtualMachineScaleSet{
				ID: new(m.scaleSetID()), Name: &m.ScaleSet, Type: new(computeProvider + "/virtualMachineScaleSets"), Location: new(Location),
				Tags: m.tags(), SKU: &armcompute.SKU{Name: &m.Size, Tier: new("Standard"), Capacity: new(int64(0))},
				Properties: &armcompute.VirtualMachineScaleSetProperties{
					ProvisioningState: new(succeeded), OrchestrationMode: new(armcompute.OrchestrationModeUniform),
				},
			})
		}
		*sets[len(sets)-1].SKU.Capacity++
	}
	return sets
}

func (m *machine) instanceView() *armcompute.VirtualMachineInstanceView {
	return &armcompute.VirtualMachineInstanceView{
		ComputerName: &m.Name, PlatformFaultDomain: new(int32(0)),
		Statuses: []*armcompute.InstanceViewStatus{{Code: new("ProvisioningState/" + key(m.provisioning))}, {Code: new("PowerState/" + m.power)}},
	}
}

func (m *machine) tags() map[string]*string {
	tags := map[string]*string{}
	for name, text := range m.Tags {
		tags[name] = &text
	}
	return tags
}
