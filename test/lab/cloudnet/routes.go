//go:build linux

package cloudnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

// SetRoutes implements cloudsim.Network with routes of the gateway, where machines send what they have no route for.
// A route that cannot be set holds up no other.
func (n *Network) SetRoutes(routes []cloudsim.Route) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return net.ErrClosed
	}
	var errs []error
	inForce := map[netip.Prefix]netip.Addr{}
	for _, route := range routes {
		if !n.serves(route.Destination.Addr()) {
			continue
		}
		if err := netlink.RouteReplace(n.route(route.Destination.Masked(), route.NextHop)); err != nil {
			errs = append(errs, fmt.Errorf("routing %s to %s: %w", route.Destination, route.NextHop, err))
			continue
		}
		inForce[route.Destination.Masked()] = route.NextHop
	}
	for destination, nextHop := range n.routes {
		if _, stays := inForce[destination]; !stays {
			if err := netlink.RouteDel(n.route(destination, nextHop)); err != nil {
				errs = append(errs, fmt.Errorf("removing the route to %s: %w", destination, err))
			}
		}
	}
	n.routes = inForce
	return errors.Join(errs...)
}

func (n *Network) route(destination netip.Prefix, nextHop netip.Addr) *netlink.Route {
	return &netlink.Route{
		LinkIndex: n.bridge.Attrs().Index,
		Dst:       network.IPNet(destination),
		Gw:        nextHop.AsSlice(),
		Protocol:  n.plan.routeProtocol(),
		Priority:  n.plan.routeMetric(),
	}
}
