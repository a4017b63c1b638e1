package azure

import (
	"net/netip"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

func newRouteTables(s *Sim) *collection[armnetwork.RouteTable] {
	c := &collection[armnetwork.RouteTable]{
		sim: s, segment: "routeTables", records: map[string]*record[armnetwork.RouteTable]{},
		outline: func(table *armnetwork.RouteTable) outline {
			p := present(&table.Properties)
			return outline{
				part:     part{&table.ID, &table.Name, &table.Type, &table.Etag, &p.ProvisioningState},
				location: &table.Location, guid: &p.ResourceGUID, tags: &table.Tags,
				children: []childList{childrenOf("routes", &p.Routes, routePart)},
			}
		},
		admit: s.admitRouteTable,
		link:  func(table *armnetwork.RouteTable) { table.Properties.Subnets = s.subnetsUsing(*table.ID) },
		inUse: func(id string) *refusal { return s.refuseIfOnSubnets("InUseRouteTableCannotBeDeleted", id) },
	}
	c.children = childServers{"routes": child[armnetwork.RouteTable, armnetwork.Route]{
		parent: c, part: routePart,
		list: func(table *armnetwork.RouteTable) *[]*armnetwork.Route { return &table.Properties.Routes },
	}.serve}
	return c
}

func routePart(c *armnetwork.Route) part {
	return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
}

func (s *Sim) admitRouteTable(table, old *armnetwork.RouteTable) *refusal {
	orDefault(&table.Properties.DisableBgpRoutePropagation, false)
	owners := map[netip.Prefix]string{}
	for _, route := range table.Properties.Routes {
		p := route.Properties
		prefix, _ := netip.ParsePrefix(value(p.AddressPrefix))
		known := oneOf(p.NextHopType, armnetwork.PossibleRouteNextHopTypeValues()...)
		appliance, hop := value(p.NextHopType) == armnetwork.RouteNextHopTypeVirtualAppliance, address(p.NextHopIPAddress)
		switch {
		case !prefix.IsValid() || prefix != prefix.Masked():
			return invalid("InvalidAddressPrefixFormat", "Route %s has the invalid address prefix %q.", *route.Name, value(p.AddressPrefix))
		case !known:
			return malformed("Route %s has the unknown next hop type %q.", *route.Name, value(p.NextHopType))
		case appliance && (!hop.IsValid() || hop.Is6() != prefix.Addr().Is6()):
			return invalid("InvalidNextHopIpAddress", "Route %s needs a next hop address of the same family as %s.", *route.Name, prefix)
		case !appliance && value(p.NextHopIPAddress) != "":
			return invalid("NextHopIpAddressNotAllowed", "Route %s has a next hop address, which only VirtualAppliance takes.", *route.Name)
		case owners[prefix] != "":
			return invalid("RouteConflict", "Routes %s and %s have the same address prefix %s.", owners[prefix], *route.Name, prefix)
		}
		owners[prefix] = *route.Name
	}
	return checkQuota("RouteCountLimitReached", "routes in a route table",
		len(table.Properties.Routes), len(value(value(old).Properties).Routes), s.quotas.Routes)
}
