package alibaba

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/netrange"
)

// routeMarkPrefix, followed by a cluster's id, is the description of its routes.
const routeMarkPrefix = markPrefix + "route/"

// wantedRoute is a route that the cluster may have.
type wantedRoute struct {
	routeEntry
	node string
}

// routePlan is the difference for one table.
type routePlan struct {
	remove  []routeEntry
	create  []wantedRoute
	refused map[string]error
}

func (s scope) inPodCIDRs(prefix netip.Prefix) bool {
	return netrange.Within(prefix, s.cluster.PodCIDRs...)
}

// admitRoutes sorts routes into those to have, those to leave as they are, and those that are refused.
func (s scope) admitRoutes(routes []cloud.Route, instances map[string]string, refused map[string]error) (wanted []wantedRoute, untouched []routeEntry) {
	for _, route := range routes {
		node, destination := route.Node.Name, route.Destination.Masked()
		switch {
		case hasAnyLabel(route.Node, unmanagedLabels) || isVirtual(route.Node):
			// The instance counts, or else any node could keep alive a route to a machine that has left.
			untouched = append(untouched, routeEntry{destination: destination, instance: instances[node]})
		case !s.inPodCIDRs(destination):
			refused[node] = cloud.Refuse("the range %s is outside the cluster's pod ranges %v", destination, s.cluster.PodCIDRs)
		case !s.allows(destination):
			refused[node] = cloud.Refuse("this cluster may have no route to %s; an admin can add it to podCIDRs in the CloudAccount", destination)
		case instances[node] == "":
			_, _, err := s.identify(route.Node.Machine)
			refused[node] = cmp.Or(err, cloud.Refuse("the node %s is none of the cluster's instances in the VPC %s", node, s.account.VPCID))
		default:
			wanted = append(wanted, wantedRoute{routeEntry{destination, instances[node], routeMarkPrefix + s.cluster.ID, true}, node})
		}
	}
	slices.SortFunc(wanted, func(a, b wantedRoute) int {
		return cmp.Or(a.destination.Compare(b.destination), strings.Compare(a.node, b.node))
	})
	return wanted, untouched
}

func (e routeEntry) leadsLike(other routeEntry) bool {
	return e.destination == other.destination && e.instance == other.instance
}

// planRoutes is pure. A route of the cluster's that is not wanted goes, unless it is spared.
func (s scope) planRoutes(have []routeEntry, wanted []wantedRoute, spared func(routeEntry) bool) routePlan {
	p := routePlan{refused: map[string]error{}}
	// Of two nodes that claim one range, the one that has the route keeps it.
	var present, absent, granted []wantedRoute
	for _, route := range wanted {
		if slices.ContainsFunc(have, route.leadsLike) {
			present = append(present, route)
		} else {
			absent = append(absent, route)
		}
	}
	for i, route := range slices.Concat(present, absent) {
		if err := s.routeObstacle(route, have, granted); err != nil {
			p.refused[route.node] = err
			continue
		}
		if granted = append(granted, route); i >= len(present) {
			p.create = append(p.create, route)
		}
	}
	for _, entry := range have {
		serves := slices.ContainsFunc(present, func(route wantedRoute) bool { return route.leadsLike(entry) })
		inTheWay := slices.ContainsFunc(granted, func(route wantedRoute) bool { return route.destination.Overlaps(entry.destination) })
		ours := entry.description == routeMarkPrefix+s.cluster.ID
		if !serves && (ours && !spared(entry) || inTheWay && s.mayRemove(entry)) {
			p.remove = append(p.remove, entry)
		}
	}
	return p
}

func (s scope) isForeign(entry routeEntry) bool {
	return strings.HasPrefix(entry.description, routeMarkPrefix) && entry.description != routeMarkPrefix+s.cluster.ID
}

func (s scope) mayRemove(entry routeEntry) bool {
	return !s.isForeign(entry) && entry.instance != "" && s.inPodCIDRs(entry.destination) && s.allows(entry.destination)
}

func (s scope) routeObstacle(route wantedRoute, have []routeEntry, granted []wantedRoute) error {
	for _, other := range granted {
		if other.destination.Overlaps(route.destination) {
			return cloud.Refuse("the range %s overlaps %s of the node %s", route.destination, other.destination, other.node)
		}
	}
	for _, entry := range have {
		switch {
		case s.isForeign(entry) && entry.destination.Overlaps(route.destination):
			return cloud.Refuse("the range %s overlaps a route of another cluster; clusters that share a route table need disjoint pod ranges", route.destination)
		case entry.destination == route.destination && entry.instance == "":
			return cloud.Refuse("the range %s has a route that leads to no instance; an admin has to remove it", route.destination)
		}
	}
	return nil
}

// chooseTables returns those of the VPC's tables that get routes.
func (s scope) chooseTables(all []string) (chosen []string, err error) {
	for _, id := range s.account.RouteTableIDs {
		if !slices.Contains(all, string(id)) {
			return nil, cloud.Refuse("routeTableIDs: the VPC %s has no route table %s", s.account.VPCID, id)
		}
		chosen = append(chosen, string(id))
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	if len(all) != 1 {
		return nil, cloud.Refuse("the VPC %s has %d route tables; name those that get routes in routeTableIDs of the CloudAccount", s.account.VPCID, len(all))
	}
	return all, nil
}
