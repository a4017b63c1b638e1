package alibaba

import "strings"

func (route *Route) kind() string {
	if route.ID == "" {
		return system
	}
	return custom
}

func (route *Route) ipVersion() string { return versionOf(route.Destination.Addr()) }

func (s *Sim) describeRoutes(r *request) (reply, *apiError) {
	table := s.routeTableOf(r)
	r.accept("RouteEntryId", "RouteEntryName", "DestinationCidrBlock", "NextHopId", "NextHopType")
	r.oneOf("RouteEntryType", "", system, custom, "BGP", "CEN")
	version, destinations := strings.ToLower(r.oneOf("IpVersion", "", ipv4, ipv6, "IPv4", "IPv6")), r.numbered("DestCidrBlockList", 50)
	routes := s.routesIn(table)
	for _, destination := range s.systemDestinations() {
		routes = append(routes, &Route{TableID: table, Destination: destination, Status: available, NextHopType: "local"})
	}
	routes, out := tokenPage(r, those(routes, func(route *Route) bool {
		return r.admits("RouteEntryType", route.kind()) && r.admits("RouteEntryId", route.ID) && r.admits("RouteEntryName", route.Name) &&
			r.admits("DestinationCidrBlock", route.Destination.String()) && among(destinations, route.Destination.String()) &&
			r.admits("NextHopId", route.NextHopID) && r.admits("NextHopType", route.NextHopType) && (version == "" || version == route.ipVersion())
	}), r.number("MaxResult", 10, 1, 100), func(route *Route) string { return route.ID + " " + route.Destination.String() })
	delete(out, "TotalCount")
	out["RouteEntrys"] = wrapped("RouteEntry", each(routes, func(route *Route) reply {
		// The hop is only in NextHops, although the SDK's type has fields for it beside them.
		return reply{
			"RouteEntryId": route.ID, "RouteTableId": table, "DestinationCidrBlock": route.Destination, "RouteEntryName": route.Name,
			"Description": route.Description, "Status": route.Status, "Type": route.kind(), "IpVersion": route.ipVersion(),
			"NextHops": wrapped("NextHop", []reply{{"NextHopType": route.NextHopType, "NextHopId": route.NextHopID}}),
		}
	}))
	return out, r.check()
}
