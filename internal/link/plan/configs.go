package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// encapsulation is what Ethernet, VXLAN and UDP add, beside the outer IP header.
const encapsulation = 30

type spec = v1alpha1.NodeConfigSpec

// layer is a site's part of the link in one family.
type layer struct {
	*site
	family family
	mtu    int32
	// others are in the order of their names, so that the order of admission changes no NodeConfig.
	others []*site
	// abroad leads an edge to all of them.
	abroad spec
}

func (s *site) configure(linked mesh, mtu int32, configs map[string]spec) {
	var layers []*layer
	for _, f := range s.families {
		l := &layer{site: s, family: f, mtu: max(mtu-encapsulation-f.ipHeader(), f.leastMTU())}
		l.others = slices.DeleteFunc(slices.Clone(linked), func(other *site) bool { return other == s || !slices.Contains(other.families, f) })
		slices.SortFunc(l.others, func(a, b *site) int { return cmp.Compare(a.name, b.name) })
		if len(l.others) > 0 {
			l.findWaysAbroad()
			layers = append(layers, l)
		}
	}
	// Nodes with the same families share the long lists.
	abroad := map[[2]bool]spec{}
	for _, n := range s.nodes {
		var own, far []spec
		var families [2]bool
		for _, l := range layers {
			if n.address[l.family].IsValid() {
				own, far, families[l.family] = append(own, l.config(n)), append(far, l.abroad), true
			}
		}
		if len(own) == 0 {
			continue
		}
		if s.p2p() || n == s.gateway {
			if _, known := abroad[families]; !known {
				abroad[families] = join(far...)
			}
			own = append(own, abroad[families])
		}
		configs[n.Name] = join(own...)
	}
}

func join(parts ...spec) (all spec) {
	for _, part := range parts {
		all.Devices, all.Rules, all.Probe = concat(all.Devices, part.Devices), concat(all.Rules, part.Rules), cmp.Or(all.Probe, part.Probe)
		all.Routes, all.FDBs, all.ARPs = concat(all.Routes, part.Routes), concat(all.FDBs, part.FDBs), concat(all.ARPs, part.ARPs)
	}
	return all
}

// concat copies only if it must.
func concat[T any](a, b []T) []T {
	if len(a) == 0 {
		return b
	}
	return append(slices.Clip(a), b...)
}

// addPeer returns the peer's tunnel address. Only that address is routed, since the default ranges are public ones.
func addPeer(config *spec, device tunnel, addresses netip.Prefix, peer netip.Addr) string {
	address, mac := moveInto(addresses, peer), device.mac(peer)
	config.FDBs = append(config.FDBs, v1alpha1.LinkNeighbour{IP: peer.String(), MAC: mac, Dev: device.name})
	config.ARPs = append(config.ARPs, v1alpha1.LinkNeighbour{IP: address.String(), MAC: mac, Dev: device.name})
	config.Routes = append(config.Routes, v1alpha1.LinkRoute{CIDR: single(address), Dev: device.name})
	return address.String()
}

func addRoutes(config *spec, like v1alpha1.LinkRoute, ranges []netip.Prefix) {
	for _, r := range ranges {
		like.CIDR = r.String()
		config.Routes = append(config.Routes, like)
	}
}

func (l *layer) findWaysAbroad() {
	f, bridge := l.family, bridges[l.family]
	for _, other := range l.others {
		whole := other.global(f)
		for _, edge := range other.edges() {
			if !edge.address[f].IsValid() {
				continue
			}
			way := v1alpha1.LinkRoute{GW: addPeer(&l.abroad, bridge, other.bridge[f], edge.address[f]), Dev: bridge.name}
			if edge == other.gateway {
				addRoutes(&l.abroad, way, whole)
				continue
			}
			for _, pods := range f.of(edge.pods) {
				if global := other.mapping.global(pods); !slices.Contains(whole, global) {
					addRoutes(&l.abroad, way, []netip.Prefix{global})
				}
			}
		}
	}
}

// config lacks the ways abroad.
func (l *layer) config(n *node) (config spec) {
	f := l.family
	bridge, local := bridges[f], locals[f]
	var watched *node
	var watchedAt string
	switch {
	case n == l.gateway && l.standby != nil:
		watched, config.Probe = l.standby, gatewayProbe
	case n == l.standby:
		watched, config.Probe = l.gateway, standbyProbe
	}
	switch {
	case l.p2p():
		config.Devices = []v1alpha1.LinkDevice{l.device(n, bridge, l.bridge[f])}
		if watched != nil {
			watchedAt = addPeer(&config, bridge, l.bridge[f], watched.address[f])
		}
	case n == l.gateway:
		config.Devices = []v1alpha1.LinkDevice{l.device(n, bridge, l.bridge[f]), l.device(n, local, l.local[f])}
		for _, inner := range l.nodes {
			if inner == n || !inner.address[f].IsValid() {
				continue
			}
			// What comes from abroad takes the way by which its answer returns. The cluster's own traffic is left alone.
			way := v1alpha1.LinkRoute{GW: addPeer(&config, local, l.local[f], inner.address[f]), Dev: local.name, In: bridge.name}
			if addRoutes(&config, way, f.of(inner.pods)); inner == watched {
				watchedAt = way.GW
			}
		}
	default:
		config.Devices = []v1alpha1.LinkDevice{l.device(n, local, l.local[f])}
		watchedAt = addPeer(&config, local, l.local[f], l.gateway.address[f])
		for _, other := range l.others {
			addRoutes(&config, v1alpha1.LinkRoute{GW: watchedAt, Dev: local.name}, other.global(f))
		}
	}
	if watched != nil {
		config.Probe.Address, config.Probe.Term = watchedAt, l.status.Term
	}
	config.Rules = l.rules(n, config.Devices)
	return config
}

func (l *layer) device(n *node, kind tunnel, addresses netip.Prefix) v1alpha1.LinkDevice {
	address := n.address[l.family]
	return v1alpha1.LinkDevice{
		Type: "vxlan", Name: kind.name, ID: kind.id, Port: kind.port, MTU: l.mtu,
		Addr: single(moveInto(addresses, address)), MAC: kind.mac(address), Local: address.String(), BindDev: n.Spec.InterfaceName,
	}
}
