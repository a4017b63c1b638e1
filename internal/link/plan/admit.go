package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubenest-io/kubenest/internal/condition"
)

func (m mesh) admit(cluster Cluster) (*site, *condition.Obstacle) {
	s, refusal := newSite(cluster)
	if refusal != nil {
		return nil, refusal
	}
	for _, f := range s.families {
		refusal = cmp.Or(refusal, s.checkOwn(f), s.clearOf(s, f))
	}
	for _, other := range m {
		for _, f := range s.shared(other) {
			refusal = cmp.Or(refusal, clash(s, other, f), clash(other, s, f), s.clearOf(other, f), other.clearOf(s, f))
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	s.leaveOut(m)
	if s.elect(); s.gateway == nil {
		return nil, condition.Stalled("NoGateway", "None of its Nodes can be the gateway, which is Ready, not cordoned, has an address in %v, and suits the label kosmos.io/gateway", s.families)
	}
	return s, append(slices.Clone(m), s).checkSize()
}

func (s *site) checkOwn(f family) *condition.Obstacle {
	ranges := append(s.own(f), s.bridge[f], s.local[f])
	for _, own := range s.own(f) {
		if global := s.mapping.global(own); global != own {
			ranges = append(ranges, global)
		}
	}
	for i, one := range ranges {
		if j := slices.IndexFunc(ranges[:i], one.Overlaps); j >= 0 {
			return condition.Stalled("InvalidOptions", "Its ranges %s and %s overlap; those of pods, Services, bridgeCIDRs, localCIDRs and globalCIDRsMap must all differ", ranges[j], one)
		}
	}
	return nil
}

// clearOf keeps a node's own address from being routed into a tunnel that leads to it.
func (s *site) clearOf(other *site, f family) *condition.Obstacle {
	for _, n := range other.nodes {
		for _, tunnels := range []netip.Prefix{s.bridge[f], s.local[f]} {
			if tunnels.Contains(n.address[f]) {
				return condition.Stalled("RangesOverlap", "The range %s, in which %s has its tunnels' addresses, holds that of the Node %s of %s; change bridgeCIDRs or localCIDRs",
					tunnels, s.name, n.Spec.NodeName, other.name)
			}
		}
	}
	return nil
}

// clash tells why the nodes of here cannot have routes to the ranges of there.
func clash(there, here *site, f family) *condition.Obstacle {
	for _, routed := range there.global(f) {
		for _, used := range slices.Concat(here.own(f), here.global(f)) {
			if routed.Overlaps(used) {
				return condition.Stalled("RangesOverlap", "The range %s of %s overlaps %s of %s; give each of the two a range that no cluster uses, in its Cluster's spec.clusterLinkOptions.globalCIDRsMap",
					routed, there.name, used, here.name)
			}
		}
		for _, used := range []netip.Prefix{here.bridge[f], here.local[f]} {
			if routed.Overlaps(used) {
				return condition.Stalled("RangesOverlap", "The range %s of %s overlaps %s, in which %s has its tunnels' addresses; change bridgeCIDRs or localCIDRs there", routed, there.name, used, here.name)
			}
		}
		for _, n := range slices.Concat(here.nodes, there.nodes) {
			if routed.Contains(n.address[f]) {
				return condition.Stalled("RangesOverlap", "The range %s of %s holds %s, the address of the Node %s of %s; give it another in spec.clusterLinkOptions.globalCIDRsMap",
					routed, there.name, n.address[f], n.Spec.NodeName, n.Spec.ClusterName)
			}
		}
	}
	return nil
}

// leaveOut drops the nodes that have no address, or one that gives the same tunnel address as another's.
func (s *site) leaveOut(earlier mesh) {
	holders := map[netip.Addr]*node{}
	for _, other := range earlier {
		for _, n := range other.nodes {
			for _, f := range other.families {
				if n.address[f].IsValid() {
					holders[n.address[f]], holders[moveInto(other.bridge[f], n.address[f])] = n, n
				}
			}
		}
	}
	s.nodes = slices.DeleteFunc(s.nodes, func(n *node) bool {
		var addresses []netip.Addr
		for _, f := range s.families {
			if address := n.address[f]; address.IsValid() {
				addresses = append(addresses, address, moveInto(s.bridge[f], address), moveInto(s.local[f], address))
			}
		}
		if len(addresses) == 0 {
			s.leftOut = append(s.leftOut, fmt.Sprintf("%s has no address in %v", n.Spec.NodeName, s.families))
			return true
		}
		for _, address := range addresses {
			if holder := holders[address]; holder != nil {
				s.leftOut = append(s.leftOut, fmt.Sprintf("%s would share the address %s with %s of %s", n.Spec.NodeName, address, holder.Spec.NodeName, holder.Spec.ClusterName))
				return true
			}
		}
		for _, address := range addresses {
			holders[address] = n
		}
		return false
	})
}

func (m mesh) checkSize() *condition.Obstacle {
	edges := 0
	for _, s := range m {
		edges += len(s.edges())
	}
	for _, s := range m {
		if peers := edges - len(s.edges()); peers > MaxPeers {
			return condition.Stalled("TooManyPeers", "The nodes of %s would have tunnels to %d others, and the limit is %d; set networkType to gateway in the large clusters", s.name, peers, MaxPeers)
		}
	}
	return nil
}
