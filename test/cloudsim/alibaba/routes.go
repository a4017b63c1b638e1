package alibaba

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const (
	system, custom            = "System", "Custom"
	instanceHop, interfaceHop = "Instance", "NetworkInterface"
)

// Route is a custom entry of a route table.
type Route struct {
	ID, TableID, Name, Description string
	Destination                    netip.Prefix
	NextHopType, NextHopID         string
	// Status is Pending, Available or Deleting.
	Status string
}

var (
	cloudServices           = netip.MustParsePrefix("100.64.0.0/10")
	routeNamePattern        = regexp.MustCompile(`^.{1,128}$`)
	routeDescriptionPattern = regexp.MustCompile(`^.{1,256}$`)
)

func (s *Sim) routeTableOf(r *request) string {
	id := r.required("RouteTableId")
	if !slices.Contains(s.routeTables, id) {
		r.refuse(notFound("InvalidRouteTableId.NotFound", "RouteTableId", id))
	}
	return id
}

func (r *request) destination() netip.Prefix {
	text := r.required("DestinationCidrBlock")
	prefix, err := netip.ParsePrefix(text)
	if address, notAddress := netip.ParseAddr(text); notAddress == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil || prefix != prefix.Masked() {
		r.refuse(badRequest("InvalidCidrBlock.Malformed", "The destination %q is no CIDR block.", text))
	}
	return prefix
}

func (s *Sim) routesIn(table string) []*Route {
	return those(inOrder(s.routes), func(route *Route) bool { return route.TableID == table })
}

// systemDestinations are in every table, and no custom entry may be inside one.
func (s *Sim) systemDestinations() []netip.Prefix {
	destinations := []netip.Prefix{cloudServices}
	for _, vSwitch := range s.vSwitches {
		destinations = append(destinations, vSwitch.CIDR, vSwitch.CIDRv6)
	}
	return those(destinations, netip.Prefix.IsValid)
}

// requireIdleRouter refuses a write while another is unfinished, in whichever table of the VPC.
func (s *Sim) requireIdleRouter(r *request) {
	for _, route := range s.routes {
		if route.Status != available {
			r.refuse(badRequest("TaskConflict", "The operation is too frequent, TaskConflict."))
		}
	}
}

func (s *Sim) hopOf(route *Route) *networkInterface {
	if route.NextHopType == interfaceHop {
		return s.interfaceOf(Member{Type: eni, ServerID: route.NextHopID})
	}
	return s.interfaceOf(Member{Type: ecs, ServerID: route.NextHopID})
}

func (s *Sim) createRoute(r *request) (reply, *apiError) {
	route := &Route{
		TableID: s.routeTableOf(r), Destination: r.destination(), Status: "Pending",
		Name: r.matching("RouteEntryName", "", routeNamePattern), Description: r.matching("Description", "", routeDescriptionPattern),
		NextHopType: r.oneOf("NextHopType", instanceHop, instanceHop, interfaceHop), NextHopID: r.required("NextHopId"),
	}
	if s.hopOf(route) == nil {
		r.refuse(notFound("InvalidNextHopId.NotFound", "NextHopId", route.NextHopID))
	}
	for _, taken := range s.systemDestinations() {
		if taken.Contains(route.Destination.Addr()) && taken.Bits() <= route.Destination.Bits() {
			r.refuse(badRequest("InvalidCidrBlock", "The destination %s is inside %s, which the VPC uses.", route.Destination, taken))
		}
	}
	s.requireIdleRouter(r)
	others := s.routesIn(route.TableID)
	if slices.ContainsFunc(others, func(other *Route) bool { return other.Destination == route.Destination }) {
		r.refuse(badRequest("InvalidCIDRBlock.Duplicate", "The route table already has an entry for %s.", route.Destination))
	}
	if len(others) >= s.quotas.RoutesPerTable {
		r.refuse(badRequest("QuotaExceeded", "A route table may have at most %d custom entries.", s.quotas.RoutesPerTable))
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	route.ID = s.newID("rte")
	s.routes[route.ID] = route
	s.later(r, func(failed bool) { s.settleRoute(route, !failed) })
	return reply{"RouteEntryId": route.ID}, nil
}

func (s *Sim) routeOf(r *request) *Route {
	r.accept("NextHopId", "RouteTableId", "DestinationCidrBlock")
	route := s.routes[r.text("RouteEntryId")]
	if !r.has("RouteEntryId") {
		table, destination := s.routeTableOf(r), r.destination()
		for _, candidate := range s.routesIn(table) {
			if candidate.Destination == destination {
				route = candidate
			}
		}
	}
	if route == nil || !r.admits("NextHopId", route.NextHopID) || !r.admits("RouteTableId", route.TableID) {
		r.refuse(badRequest("InvalidRouteEntry.NotFound", "The route entry does not exist."))
		return &Route{}
	}
	return route
}

func (s *Sim) deleteRoute(r *request) (reply, *apiError) {
	route := s.routeOf(r)
	if route.Status != available {
		r.refuse(badRequest("IncorrectRouteEntryStatus", "The route entry is %s.", route.Status))
	}
	s.requireIdleRouter(r)
	if err := r.check(); err != nil {
		return nil, err
	}
	route.Status = "Deleting"
	s.later(r, func(failed bool) { s.settleRoute(route, failed) })
	return reply{}, nil
}

func (s *Sim) settleRoute(route *Route, stays bool) {
	if route.Status = available; !stays {
		delete(s.routes, route.ID)
	}
	s.installRoutes()
}

// installRoutes hands the network the working entries of the table that the machines' vSwitch uses.
func (s *Sim) installRoutes() {
	var routes []cloudsim.Route
	for _, route := range s.routesIn(RouteTableID) {
		card := s.hopOf(route)
		if card == nil || route.Status == "Pending" {
			continue
		}
		if hops := card.addressesOf(versionOf(route.Destination.Addr())); len(hops) > 0 {
			routes = append(routes, cloudsim.Route{Destination: route.Destination, NextHop: hops[0]})
		}
	}
	s.networkErr = cmp.Or(s.networkErr, s.Network().SetRoutes(routes))
}
