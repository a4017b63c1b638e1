//go:build linux

package kernel

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// priorities put the tables before those that network plugins keep for each pod, and the main one.
var priorities = map[int]int{inboundTable: 487, routeTable: 488}

type destination struct {
	table int
	to    netip.Prefix
}

type nextHop struct {
	via  netip.Addr
	link int
}

func tableOf(route v1alpha1.LinkRoute) int {
	if route.In != "" {
		return inboundTable
	}
	return routeTable
}

// keepRoutes replaces a route in one step, so that its packets never take the default route.
func (n *Network) keepRoutes(tunnels links, routes []v1alpha1.LinkRoute) error {
	present, err := steady(func() ([]netlink.Route, error) {
		return n.netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: protocol}, netlink.RT_FILTER_PROTOCOL|netlink.RT_FILTER_TABLE)
	})
	if err != nil {
		return fmt.Errorf("list routes: %w", err)
	}
	unwanted := map[destination]nextHop{}
	for _, route := range present {
		if _, own := priorities[route.Table]; own {
			unwanted[destination{route.Table, netrange.Prefix(route.Dst)}] = nextHop{netrange.Address(route.Gw), route.LinkIndex}
		}
	}
	for _, route := range routes {
		link := tunnels[route.Dev]
		to, invalid := netip.ParsePrefix(route.CIDR)
		via, _ := netip.ParseAddr(route.GW) // A route to a peer has none.
		key := destination{tableOf(route), to}
		// A device that has failed in this pass may well work, so its routes stay.
		if err = errors.Join(err, invalid); invalid == nil && link != nil && unwanted[key] != (nextHop{via, link.Index}) {
			err = errors.Join(err, n.did(n.netlink.RouteReplace(key.route(nextHop{via, link.Index})), "route %s into %s", to, route.Dev))
		}
		delete(unwanted, key)
	}
	for key, hop := range unwanted {
		err = errors.Join(err, n.did(n.netlink.RouteDel(key.route(hop)), "delete the route to %s", key.to))
	}
	return err
}

func (d destination) route(hop nextHop) *netlink.Route {
	route := &netlink.Route{Table: d.table, Protocol: protocol, Dst: netrange.IPNet(d.to), LinkIndex: hop.link}
	if hop.via.IsValid() {
		route.Gw, route.Flags = hop.via.AsSlice(), int(netlink.FLAG_ONLINK)
	}
	return route
}

type routingRule struct {
	family, table, priority int
	in                      string
}

func (n *Network) ownRoutingRules() (own []netlink.Rule, _ error) {
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		all, err := steady(func() ([]netlink.Rule, error) { return n.netlink.RuleList(family) })
		if err != nil && !errors.Is(err, unix.EAFNOSUPPORT) && !errors.Is(err, unix.EOPNOTSUPP) {
			return nil, fmt.Errorf("list routing rules: %w", err)
		}
		for _, rule := range all {
			if _, ours := priorities[rule.Table]; ours && rule.Protocol == protocol {
				own = append(own, rule)
			}
		}
	}
	return own, nil
}

func (n *Network) keepRoutingRules(routes []v1alpha1.LinkRoute) error {
	present, err := n.ownRoutingRules()
	if err != nil {
		return err
	}
	missing := map[routingRule]bool{}
	for _, route := range routes {
		if to, err := netip.ParsePrefix(route.CIDR); err == nil {
			missing[routingRule{netrange.Family(to.Addr()), tableOf(route), priorities[tableOf(route)], route.In}] = true
		}
	}
	for _, rule := range present {
		key := routingRule{rule.Family, rule.Table, rule.Priority, rule.IifName}
		if !missing[key] {
			err = errors.Join(err, n.did(n.netlink.RuleDel(key.rule()), "delete the routing rule for the table %d", key.table))
		}
		delete(missing, key)
	}
	for key := range missing {
		err = errors.Join(err, n.did(n.netlink.RuleAdd(key.rule()), "add the routing rule for the table %d", key.table))
	}
	return err
}

func (r routingRule) rule() *netlink.Rule {
	rule := netlink.NewRule()
	rule.Family, rule.Table, rule.Priority, rule.IifName, rule.Protocol = r.family, r.table, r.priority, r.in, protocol
	return rule
}
