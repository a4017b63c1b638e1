package azure

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// NetworkID is the id of a network resource, as in NetworkID(ResourceGroup, "loadBalancers", "web").
func NetworkID(group, typ, name string) string {
	return groupID(group) + "/providers/" + networkProvider + "/" + typ + "/" + name
}

// AddResourceGroup makes a resource group.
func (s *Sim) AddResourceGroup(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addGroup(name)
}

// addGroup returns the name in the case in which it was first given.
func (s *Sim) addGroup(name string) string {
	if s.groups[key(name)] == "" {
		s.groups[key(name)] = name
	}
	return s.groups[key(name)]
}

// AddSubnet adds a subnet and returns its IPv4 range. The range is an eighth of those that the network keeps for
// private frontends, so it lies inside the first subnet's, which Azure would not allow.
func (s *Sim) AddSubnet(name string) (netip.Prefix, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := &subnet{name: name}
	if s.findSubnet(n.id()) != nil {
		return netip.Prefix{}, fmt.Errorf("subnet %s exists", name)
	}
	if len(s.subnets) > 4 {
		return netip.Prefix{}, errors.New("at most 4 subnets can be added")
	}
	all := s.Network().Ranges()
	n.ranges = cloudsim.Ranges{IPv4: eighth(all.IPv4.Private, 8-len(s.subnets)), IPv6: eighth(all.IPv6.Private, 8-len(s.subnets))}
	s.subnets = append(s.subnets, n)
	return n.ranges.IPv4.Subnet, nil
}

func eighth(of netip.Prefix, index int) cloudsim.FamilyRanges {
	if !of.IsValid() {
		return cloudsim.FamilyRanges{}
	}
	raw := of.Masked().Addr().AsSlice()
	for i := range 3 {
		bit := of.Bits() + i
		raw[bit/8] |= byte(index>>(2-i)&1) << (7 - bit%8)
	}
	first, _ := netip.AddrFromSlice(raw)
	prefix := netip.PrefixFrom(first, of.Bits()+3)
	return cloudsim.FamilyRanges{Subnet: prefix, Private: prefix}
}

// DefineServiceTag makes a service tag known to security rules.
func (s *Sim) DefineServiceTag(name string, prefixes ...netip.Prefix) {
	s.alter(func() { s.serviceTags[key(name)] = slices.Clone(prefixes) })
}

// AddPublicIP makes a public IP, which is Standard and static unless it says otherwise, and returns it with its address.
func (s *Sim) AddPublicIP(group, name string, ip armnetwork.PublicIPAddress) (*armnetwork.PublicIPAddress, error) {
	next := clone(&ip)
	orDefault(&present(&next.SKU).Name, armnetwork.PublicIPAddressSKUNameStandard)
	orDefault(&present(&next.Properties).PublicIPAllocationMethod, armnetwork.IPAllocationMethodStatic)
	return s.publicIPs.add(group, name, next)
}

// AddLoadBalancer makes a balancer, which is Standard unless it says otherwise.
func (s *Sim) AddLoadBalancer(group, name string, lb armnetwork.LoadBalancer) (*armnetwork.LoadBalancer, error) {
	next := clone(&lb)
	orDefault(&present(&next.SKU).Name, armnetwork.LoadBalancerSKUNameStandard)
	return s.balancers.add(group, name, next)
}

// add seeds a resource, and its group if need be. Like all seeding it takes no time and is not in the journal.
func (c *collection[T]) add(group, name string, next *T) (*T, error) {
	c.sim.mu.Lock()
	defer c.sim.mu.Unlock()
	id := NetworkID(c.sim.addGroup(group), c.segment, name)
	orDefault(c.outline(next).location, Location)
	if err := c.seed(id, next); err != nil {
		return nil, err
	}
	return clone(c.view(c.find(id))), nil
}

// AddSecurityRule adds a rule to the machines' security group.
func (s *Sim) AddSecurityRule(name string, rule armnetwork.SecurityRulePropertiesFormat) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	group := clone(s.securityGroups.find(securityGroupID).shown)
	group.Properties.SecurityRules = append(group.Properties.SecurityRules, &armnetwork.SecurityRule{Name: &name, Properties: clone(&rule)})
	return s.securityGroups.seed(securityGroupID, group)
}

// AddRoute adds a route to the machines' table.
func (s *Sim) AddRoute(name string, destination netip.Prefix, nextHop netip.Addr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	table := clone(s.routeTables.find(routeTableID).shown)
	table.Properties.Routes = append(table.Properties.Routes, &armnetwork.Route{Name: &name, Properties: &armnetwork.RoutePropertiesFormat{
		AddressPrefix: new(destination.String()), NextHopType: new(armnetwork.RouteNextHopTypeVirtualAppliance), NextHopIPAddress: new(nextHop.String()),
	}})
	return s.routeTables.seed(routeTableID, table)
}
