package azure

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// VM is a machine with what only Azure knows of it. Its Name is its computer name, and outside a scale set also the
// name of its resource. Zone 0 is Azure's zone 1, and a negative one is none.
type VM struct {
	cloudsim.Machine
	// ResourceGroup is by default the account's. It is made if need be.
	ResourceGroup string
	// ScaleSet and AvailabilitySet are made if need be.
	ScaleSet, AvailabilitySet string
	// Size is Standard_D2s_v5 by default.
	Size string
	// Tags are the machine's. A scale set shows those of its first machine.
	Tags map[string]string
}

type machine struct {
	VM
	index               string
	provisioning, power string
}

func (m *machine) computePath() string {
	return groupID(m.ResourceGroup) + "/providers/" + computeProvider
}

func (m *machine) scaleSetID() string {
	return m.computePath() + "/virtualMachineScaleSets/" + m.ScaleSet
}

func (m *machine) id() string {
	if m.ScaleSet != "" {
		return m.scaleSetID() + "/virtualMachines/" + m.index
	}
	return m.computePath() + "/virtualMachines/" + m.Name
}

// AddMachine implements cloudsim.Cloud.
func (s *Sim) AddMachine(m cloudsim.Machine) string { return s.AddVM(VM{Machine: m}) }

// AddVM adds a running machine, in place of any with its name, and returns its provider id.
func (s *Sim) AddVM(vm VM) string {
	vm.Size, vm.Addresses, vm.Tags = cmp.Or(vm.Size, "Standard_D2s_v5"), slices.Clone(vm.Addresses), maps.Clone(vm.Tags)
	m := &machine{VM: vm, provisioning: succeeded, power: "running"}
	s.alter(func() {
		s.forgetMachine(vm.Name)
		m.ResourceGroup = s.addGroup(cmp.Or(vm.ResourceGroup, ResourceGroup))
		if vm.ScaleSet != "" {
			m.index = strconv.Itoa(s.nextIndex[key(m.scaleSetID())])
			s.nextIndex[key(m.scaleSetID())]++
		}
		s.machines[key(vm.Name)] = m
		for _, addr := range vm.Addresses {
			s.hosts[addr] = m
		}
	})
	return "azure://" + m.id()
}

// StopMachine implements cloudsim.Cloud.
func (s *Sim) StopMachine(name string) { s.SetMachineState(name, succeeded, "deallocated") }

// SetMachineState sets a provisioning state, such as Creating, and a power state, such as running or stopped.
func (s *Sim) SetMachineState(name, provisioning, power string) {
	s.alter(func() {
		if m := s.machines[key(name)]; m != nil {
			m.provisioning, m.power = provisioning, power
		}
	})
}

// RemoveMachine implements cloudsim.Cloud. As in Azure, pools and routes keep its address.
func (s *Sim) RemoveMachine(name string) { s.alter(func() { s.forgetMachine(name) }) }

func (s *Sim) forgetMachine(name string) {
	m := s.machines[key(name)]
	for _, addr := range value(m).Addresses {
		if s.hosts[addr] == m {
			s.hosts[addr] = nil
		}
	}
	delete(s.machines, key(name))
}

func (s *Sim) alter(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	_ = s.applyState() // It can fail only over addresses and routes, which are as they were.
}

// isDown tells whether an address is that of a machine that has stopped or gone.
func (s *Sim) isDown(addr netip.Addr) bool {
	m, known := s.hosts[addr]
	return known && value(m).power != "running"
}

// machinesUnder lists, by id, the machines whose ids begin with the prefix.
func (s *Sim) machinesUnder(prefix string) []*machine {
	byID := map[string]*machine{}
	for _, m := range s.machines {
		if id := key(m.id()); strings.HasPrefix(id, key(prefix)) {
			byID[id] = m
		}
	}
	var machines []*machine
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		machines = append(machines, byID[id])
	}
	return machines
}

// plainMachines are those of a scope that are in no scale set.
func (s *Sim) plainMachines(scope string) []*machine {
	return slices.DeleteFunc(s.machinesUnder(scope+"/"), func(m *machine) bool { return m.ScaleSet != "" })
}

func each[T any](machines []*machine, view func(*machine) *T) []*T {
	views := make([]*T, len(machines))
	for i, m := range machines {
		views[i] = view(m)
	}
	return views
}
