package azure

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/netrange"
)

// routeSeparator stands between the node and the range in the name of a route.
const routeSeparator = "____"

// route is a wanted route. Its node's name serves as its mark.
type route struct {
	node        mark
	destination netip.Prefix
	hop         netip.Addr
}

// routeGoal is what the cluster's part of the route table should become.
type routeGoal struct {
	scope
	routes []route
}

func (d *driver) Route(ctx context.Context, routes []cloud.Route) (_ map[string]error, err error) {
	defer d.api.meter.operation("route")(&err)
	if d.account.RouteTable.Name == "" {
		if len(routes) == 0 {
			return nil, nil
		}
		return nil, cloud.Refuse("routes need a table: set azure.routeTable in the CloudAccount")
	}
	d.routing.Lock()
	defer d.routing.Unlock()
	goal, failed := d.routeGoalFor(routes)
	r := d.convergeRoutes(ctx, goal.plan)
	if r.err != nil {
		return nil, r.err
	}
	_, blocked := goal.sortOut(routesOf(d.routeTable.value))
	for _, route := range blocked {
		failed[string(route.node)] = cloud.Refuse("the %s already leads %s, or a part of it, elsewhere; give each node and each cluster a range of its own", d.routeTable.title, route.destination)
		d.routesStale.Store(true)
	}
	for node, err := range r.failed {
		if node != upkeep {
			failed[string(node)] = err
		}
	}
	return failed, r.failed[upkeep]
}

// convergeRoutes needs the routing lock.
func (d *driver) convergeRoutes(ctx context.Context, plan plan[armnetwork.RouteTable]) result {
	if stale := d.routesStale.Swap(false); stale || d.routeTable == nil {
		d.routeTable = d.routeTableStore()
	}
	return d.routeTable.converge(ctx, plan)
}

func (s scope) routeGoalFor(routes []cloud.Route) (routeGoal, map[string]error) {
	goal, failed := routeGoal{scope: s}, map[string]error{}
	for _, given := range routes {
		node, destination := given.Node, given.Destination.Masked()
		hop := slices.IndexFunc(node.Addresses, func(a netip.Addr) bool { return familyOf(a.Unmap()) == familyOf(destination.Addr()) })
		switch {
		case isUnmanaged(node):
		case !s.mayRoute(destination):
			failed[node.Name] = cloud.Refuse("%s is outside the cluster's pod ranges %v", destination, s.cluster.PodCIDRs)
		case hop < 0:
			failed[node.Name] = cloud.Refuse("%s is not a machine of this cluster with an %s address", node.Name, familyOf(destination.Addr()))
		default:
			goal.routes = append(goal.routes, route{mark(node.Name), destination, node.Addresses[hop].Unmap()})
		}
	}
	slices.SortFunc(goal.routes, func(a, b route) int { return cmp.Or(cmp.Compare(a.node, b.node), a.destination.Compare(b.destination)) })
	goal.routes = slices.Compact(goal.routes)
	return goal, failed
}

func (s scope) mayRoute(destination netip.Prefix) bool {
	return netrange.Within(destination, s.cluster.PodCIDRs...)
}

func (g routeGoal) plan(r revision[armnetwork.RouteTable]) (*armnetwork.RouteTable, sets.Set[mark]) {
	routes := newChildren(func(r *armnetwork.Route) *string { return r.Name }, viewRoute)
	free, _ := g.sortOut(routesOf(r.current))
	for _, wanted := range free {
		name := g.nameOf(wanted)
		if !r.heldBack.Has(wanted.node) {
			routes.want(wanted.node, &armnetwork.Route{Name: &name, Properties: &armnetwork.RoutePropertiesFormat{
				AddressPrefix: new(wanted.destination.String()), NextHopIPAddress: new(wanted.hop.String()),
				NextHopType: new(armnetwork.RouteNextHopTypeVirtualAppliance),
			}})
		} else if had := find(routesOf(r.sound), func(r *armnetwork.Route) bool { return strings.EqualFold(valueOf(r.Name), name) }); had != nil {
			routes.want(wanted.node, had)
		}
	}
	changed, next := sets.New[mark](), valueOf(r.current)
	properties := valueOf(next.Properties)
	properties.Routes = routes.merge(properties.Routes, func(route *armnetwork.Route) (mark, bool) {
		return upkeep, g.owns(route) && !r.heldBack.Has(upkeep)
	}, changed)
	next.Properties = &properties
	return &next, changed
}

// sortOut tells the routes that can be made from those whose range is taken. Of two nodes that claim one range, the
// one that has it keeps it. Another cluster's range is taken in all its parts, since the narrowest route wins; an
// admin's, such as a default route, only as a whole.
func (g routeGoal) sortOut(present []*armnetwork.Route) (free, blocked []route) {
	wanted, holders := sets.New[string](), map[netip.Prefix]string{}
	for _, route := range g.routes {
		wanted.Insert(strings.ToLower(g.nameOf(route)))
	}
	var ofOtherClusters []netip.Prefix
	for _, route := range present {
		if g.isOthers(route.Name) {
			ofOtherClusters = append(ofOtherClusters, viewRoute(route).destination)
		}
		if wanted.Has(lower(route.Name)) || !g.owns(route) {
			holders[viewRoute(route).destination] = lower(route.Name)
		}
	}
	for _, route := range g.routes {
		name := strings.ToLower(g.nameOf(route))
		holder, taken := holders[route.destination]
		if taken && holder != name || slices.ContainsFunc(ofOtherClusters, route.destination.Overlaps) {
			blocked = append(blocked, route)
			continue
		}
		holders[route.destination], free = name, append(free, route)
	}
	return free, blocked
}

func (g routeGoal) nameOf(r route) string {
	return fit(g.stamp + string(r.node) + routeSeparator + r.destination.String())
}

// owns also claims a route that the vendor's controller has named for a node, if it is the very route that is wanted.
func (g routeGoal) owns(present *armnetwork.Route) bool {
	if strings.HasPrefix(lower(present.Name), g.stamp) {
		return true
	}
	node, _, _ := strings.Cut(lower(present.Name), routeSeparator)
	view := viewRoute(present)
	return !stampedName.MatchString(node) && slices.Contains(g.routes, route{mark(node), view.destination, view.hop})
}

func routesOf(table *armnetwork.RouteTable) []*armnetwork.Route {
	return valueOf(valueOf(table).Properties).Routes
}

type routeView struct {
	destination netip.Prefix
	hopType     string
	hop         netip.Addr
}

func viewRoute(route *armnetwork.Route) routeView {
	p := valueOf(route.Properties)
	destination, _ := netip.ParsePrefix(valueOf(p.AddressPrefix)) // It may be a service tag.
	return routeView{destination, lower(p.NextHopType), addressIn(p.NextHopIPAddress)}
}
