package routed

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/netrange"
)

// SetRoutes makes routes the only ones of Protocol. It reports those that it cannot add, and adds the rest.
func SetRoutes(routes []agentapi.Route) error {
	present, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: Protocol}, netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return fmt.Errorf("list routes: %w", err)
	}
	inPlace := make(map[agentapi.Route]bool, len(routes))
	for _, route := range routes {
		inPlace[route] = false
	}
	var errs []error
	for _, route := range present {
		key := agentapi.Route{To: netrange.Prefix(route.Dst), Via: netrange.Address(route.Gw)}
		if _, wanted := inPlace[key]; wanted {
			inPlace[key] = true
			continue
		}
		route.Flags = 0 // The kernel reports flags, such as linkdown, that it does not accept.
		if err := netlink.RouteDel(&route); err != nil {
			errs = append(errs, fmt.Errorf("delete the route to %s: %w", key.To, err))
		}
	}
	for _, route := range routes {
		if !inPlace[route] {
			errs = append(errs, addRoute(route))
		}
	}
	return errors.Join(errs...)
}

func addRoute(route agentapi.Route) error {
	err := netlink.RouteAdd(&netlink.Route{
		Dst:      netrange.IPNet(route.To),
		Gw:       route.Via.AsSlice(),
		Protocol: Protocol,
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENETUNREACH), errors.Is(err, unix.EHOSTUNREACH):
		return fmt.Errorf("no route to the pods %s: their machine %s is not on a directly connected subnet; "+
			"route them in the network, or use a CNI plugin with an overlay", route.To, route.Via)
	case errors.Is(err, unix.EEXIST):
		return fmt.Errorf("no route to the pods %s: the machine already has another route to that range", route.To)
	}
	return fmt.Errorf("add the route to %s via %s: %w", route.To, route.Via, err)
}
