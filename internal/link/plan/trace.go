package plan

import (
	"net/netip"
	"slices"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Hop is a packet's passage through one tunnel.
type Hop struct {
	// From and To name NodeConfigs. To is empty if none has the other end.
	From, To string
	// Device is the tunnel on From.
	Device v1alpha1.LinkDevice
	// Address is the tunnel address of To, and Node the address that the tunnel leads to.
	Address, Node string
}

// Trace follows the routes from a node to an address, for as long as they lead into tunnels.
func Trace(configs map[string]v1alpha1.NodeConfigSpec, from string, to netip.Addr) (hops []Hop) {
	// No way is longer than to a gateway, across, and on to a node.
	for in := ""; len(hops) < 3; {
		config := configs[from]
		to = arrive(config, in, to)
		route, found := bestRoute(config, in, to)
		device := slices.IndexFunc(config.Devices, func(d v1alpha1.LinkDevice) bool { return d.Name == route.Dev })
		if !found || device < 0 {
			break
		}
		hop := Hop{From: from, Device: config.Devices[device], Address: route.GW}
		for name, other := range configs {
			for _, end := range other.Devices {
				if end.Name == route.Dev && slices.Contains(config.FDBs, v1alpha1.LinkNeighbour{IP: end.Local, MAC: end.MAC, Dev: end.Name}) &&
					slices.Contains(config.ARPs, v1alpha1.LinkNeighbour{IP: route.GW, MAC: end.MAC, Dev: end.Name}) {
					hop.To, hop.Node = name, end.Local
				}
			}
		}
		hops, from, in = append(hops, hop), hop.To, route.Dev
	}
	return hops
}

func arrive(config spec, in string, to netip.Addr) netip.Addr {
	for _, r := range config.Rules {
		global, globalErr := netip.ParsePrefix(r.To)
		own, ownErr := netip.ParsePrefix(r.MapTo)
		if r.Action == v1alpha1.ActionMapDestination && r.In == in && globalErr == nil && ownErr == nil && global.Contains(to) {
			return moveInto(own, to)
		}
	}
	return to
}

func bestRoute(config spec, in string, to netip.Addr) (best v1alpha1.LinkRoute, found bool) {
	longest := -1
	for _, route := range config.Routes {
		if r, err := netip.ParsePrefix(route.CIDR); err == nil && route.GW != "" && (route.In == "" || route.In == in) && r.Contains(to) && r.Bits() > longest {
			best, longest = route, r.Bits()
		}
	}
	return best, longest >= 0
}
