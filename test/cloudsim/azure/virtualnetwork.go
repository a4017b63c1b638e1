package azure

import (
	"net/netip"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// subnet is guarded by the one security group and uses the one route table.
type subnet struct {
	name   string
	ranges cloudsim.Ranges
}

func (n *subnet) id() string { return virtualNetworkID + "/subnets/" + n.name }

func family(ranges cloudsim.Ranges, version armnetwork.IPVersion) cloudsim.FamilyRanges {
	if version == armnetwork.IPVersionIPv6 {
		return ranges.IPv6
	}
	return ranges.IPv4
}

func prefixesOf(ranges cloudsim.Ranges) []netip.Prefix {
	if ranges.IPv6.Subnet.IsValid() {
		return []netip.Prefix{ranges.IPv4.Subnet, ranges.IPv6.Subnet}
	}
	return []netip.Prefix{ranges.IPv4.Subnet}
}

func prefixTexts(ranges cloudsim.Ranges) []*string {
	var out []*string
	for _, prefix := range prefixesOf(ranges) {
		out = append(out, new(prefix.String()))
	}
	return out
}

func (s *Sim) findSubnet(id string) *subnet {
	for _, n := range s.subnets {
		if strings.EqualFold(n.id(), id) {
			return n
		}
	}
	return nil
}

// inVirtualNetwork takes the test's word for where its machines are, even outside the network's ranges.
func (s *Sim) inVirtualNetwork(addr netip.Addr) bool {
	_, host := s.hosts[addr]
	return host || within(prefixesOf(s.Network().Ranges()), addr)
}

// virtualNetworkTag is what the service tag VirtualNetwork stands for, which includes the ranges that have routes.
func (s *Sim) virtualNetworkTag() []netip.Prefix {
	prefixes := prefixesOf(s.Network().Ranges())
	for addr := range s.hosts {
		if !within(prefixesOf(s.Network().Ranges()), addr) {
			prefixes = append(prefixes, netip.PrefixFrom(addr, addr.BitLen()))
		}
	}
	for _, route := range s.routes() {
		prefixes = append(prefixes, route.Destination)
	}
	return prefixes
}

func (s *Sim) subnetsUsing(id string) []*armnetwork.Subnet {
	if id != securityGroupID && id != routeTableID {
		return nil
	}
	var refs []*armnetwork.Subnet
	for _, n := range s.subnets {
		refs = append(refs, &armnetwork.Subnet{ID: new(n.id())})
	}
	return refs
}

func (s *Sim) refuseIfOnSubnets(code, id string) *refusal {
	if users := s.subnetsUsing(id); len(users) > 0 {
		return invalid(code, "Resource %s cannot be deleted because subnet %s uses it.", id, *users[0].ID)
	}
	return nil
}

func (s *Sim) virtualNetwork() *armnetwork.VirtualNetwork {
	state := new(armnetwork.ProvisioningStateSucceeded)
	p := &armnetwork.VirtualNetworkPropertiesFormat{
		AddressSpace: &armnetwork.AddressSpace{AddressPrefixes: prefixTexts(s.Network().Ranges())}, ProvisioningState: state,
	}
	for _, n := range s.subnets {
		properties := &armnetwork.SubnetPropertiesFormat{
			NetworkSecurityGroup: &armnetwork.SecurityGroup{ID: new(securityGroupID)},
			RouteTable:           &armnetwork.RouteTable{ID: new(routeTableID)},
			ProvisioningState:    state,
		}
		// Azure uses the plural only for a subnet with several ranges.
		if prefixes := prefixTexts(n.ranges); len(prefixes) == 1 {
			properties.AddressPrefix = prefixes[0]
		} else {
			properties.AddressPrefixes = prefixes
		}
		p.Subnets = append(p.Subnets, &armnetwork.Subnet{ID: new(n.id()), Name: &n.name, Properties: properties})
	}
	return &armnetwork.VirtualNetwork{
		ID: new(virtualNetworkID), Name: new(VirtualNetwork), Type: new(networkProvider + "/virtualNetworks"), Location: new(Location), Properties: p,
	}
}

func (s *Sim) serveVirtualNetworks(r *request, names []string) reply {
	var networks []*armnetwork.VirtualNetwork
	if strings.HasPrefix(virtualNetworkID, r.scope+"/") {
		networks = append(networks, s.virtualNetwork())
	}
	if len(names) < 2 || key(names[1]) != "subnets" {
		return readOnly(s, r, names, networks, func(n *armnetwork.VirtualNetwork) *string { return n.Name })
	}
	if len(networks) == 0 || key(names[0]) != VirtualNetwork {
		return notFound(r.path).reply()
	}
	return readOnly(s, r, names[2:], networks[0].Properties.Subnets, func(n *armnetwork.Subnet) *string { return n.Name })
}
