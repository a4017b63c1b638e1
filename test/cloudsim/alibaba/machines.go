package alibaba

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// InstanceType is that of every machine.
const InstanceType = "ecs.g7.large"

type instance struct {
	id, name, zone string
	stopped        bool
	// interfaces start with the primary one.
	interfaces []*networkInterface
}

type networkInterface struct {
	id string
	// owner is nil for the interface of a pod that runs on no machine.
	owner     *instance
	addresses []netip.Addr
}

func (n *networkInterface) addressesOf(version string) []netip.Addr {
	return those(n.addresses, func(address netip.Addr) bool { return versionOf(address) == version })
}

// primaryAddress is the first IPv4 address. Even an IPv6 balancer reaches a member there that names no other.
func (n *networkInterface) primaryAddress() netip.Addr {
	return append(n.addressesOf(ipv4), netip.Addr{})[0]
}

func (n *networkInterface) up() bool { return n.owner == nil || !n.owner.stopped }

func (s *Sim) instanceNamed(name string) *instance {
	for _, machine := range s.instances {
		if machine.name == name {
			return machine
		}
	}
	return nil
}

// AddMachine returns a provider id without a scheme. A machine of that name that exists keeps its id, takes the
// addresses and zone, and runs again.
func (s *Sim) AddMachine(m cloudsim.Machine) (providerID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	machine := s.instanceNamed(m.Name)
	if machine == nil {
		machine = &instance{id: s.newID("i"), name: m.Name}
		s.instances[machine.id] = machine
		s.attach(machine, nil)
	}
	machine.zone, machine.stopped, machine.interfaces[0].addresses = Zone(m.Zone), false, slices.Clone(m.Addresses)
	s.followMachines()
	return Region + "." + machine.id
}

// StopMachine implements cloudsim.Cloud.
func (s *Sim) StopMachine(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if machine := s.instanceNamed(name); machine != nil {
		machine.stopped = true
		s.followMachines()
	}
}

// RemoveMachine releases a machine with its interfaces. The members and routes that name it stay, and lead nowhere.
func (s *Sim) RemoveMachine(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if machine := s.instanceNamed(name); machine != nil {
		for _, card := range machine.interfaces {
			delete(s.interfaces, card.id)
		}
		delete(s.instances, machine.id)
		s.followMachines()
	}
}

// InstanceID returns the id of a machine, or "" if there is none of that name.
func (s *Sim) InstanceID(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if machine := s.instanceNamed(name); machine != nil {
		return machine.id
	}
	return ""
}

// AddInterface adds a secondary network interface to the named machine, or with "" to none, and returns its id. The
// first IPv4 address is its primary one.
func (s *Sim) AddInterface(machine string, addresses ...netip.Addr) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	owner := s.instanceNamed(machine)
	if owner == nil && machine != "" {
		return "", fmt.Errorf("there is no machine %q: add it before its interfaces", machine)
	}
	if !slices.ContainsFunc(addresses, netip.Addr.Is4) {
		return "", fmt.Errorf("an interface needs an IPv4 address, and %v has none", addresses)
	}
	return s.attach(owner, slices.Clone(addresses)).id, nil
}

func (s *Sim) attach(owner *instance, addresses []netip.Addr) *networkInterface {
	card := &networkInterface{id: s.newID("eni"), owner: owner, addresses: addresses}
	s.interfaces[card.id] = card
	if owner != nil {
		owner.interfaces = append(owner.interfaces, card)
	}
	return card
}

func (s *Sim) followMachines() {
	s.forward()
	if len(s.routes) > 0 {
		s.installRoutes()
	}
}
