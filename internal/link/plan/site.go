package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// site is a Cluster whose text has been read.
type site struct {
	name     string
	options  v1alpha1.ClusterLinkOptions
	status   v1alpha1.ClusterLinkStatus
	families []family

	pods, services []netip.Prefix
	mapping        Mapping
	// bridge and local hold the devices' addresses, by family.
	bridge, local [2]netip.Prefix

	// nodes are in the order of their names.
	nodes            []*node
	gateway, standby *node
	leftOut          []string
}

type node struct {
	Node
	// address, by family, is not valid where the node has none.
	address [2]netip.Addr
	pods    []netip.Prefix
}

func (s *site) p2p() bool { return s.options.NetworkType == v1alpha1.NetworkP2P }

// edges are the nodes that have tunnels to other clusters.
func (s *site) edges() []*node {
	if s.p2p() {
		return s.nodes
	}
	return []*node{s.gateway}
}

func (s *site) shared(other *site) []family {
	return slices.DeleteFunc(slices.Clone(s.families), func(f family) bool { return !slices.Contains(other.families, f) })
}

// own returns the ranges of its pods and Services, and global those under which the others know them.
func (s *site) own(f family) []netip.Prefix { return f.of(s.pods, s.services) }

func (s *site) global(f family) []netip.Prefix {
	ranges := s.own(f)
	for i := range ranges {
		ranges[i] = s.mapping.global(ranges[i])
	}
	return ranges
}

func invalid(format string, args ...any) *condition.Obstacle {
	return condition.Stalled("InvalidOptions", "spec.clusterLinkOptions."+format, args...)
}

func newSite(cluster Cluster) (*site, *condition.Obstacle) {
	s := &site{name: cluster.Name, options: cluster.Options, status: cluster.Status}
	var err error
	if s.pods, err = ParseRanges(cluster.Status.PodCIDRs...); err != nil {
		return nil, invalid("podCIDRs: %v", err)
	}
	if s.services, err = ParseRanges(cluster.Status.ServiceCIDRs...); err != nil {
		return nil, invalid("serviceCIDRs: %v", err)
	}
	if s.mapping, err = ParseMapping(s.options.GlobalCIDRsMap); err != nil {
		return nil, invalid("globalCIDRsMap: %v", err)
	}
	for _, own := range slices.SortedFunc(maps.Keys(s.mapping), netip.Prefix.Compare) {
		if all := slices.Concat(s.pods, s.services); !slices.Contains(all, own) {
			return nil, invalid("globalCIDRsMap: %s is not one of the cluster's ranges, %v", own, all)
		}
	}
	if s.bridge, err = tunnelRanges(s.options.BridgeCIDRs, "220.0.0.0/8", "9470::/16"); err != nil {
		return nil, invalid("bridgeCIDRs: %v", err)
	}
	if s.local, err = tunnelRanges(s.options.LocalCIDRs, "210.0.0.0/8", "9480::/16"); err != nil {
		return nil, invalid("localCIDRs: %v", err)
	}
	s.readNodes(cluster.Nodes)
	return s, s.chooseFamilies()
}

func tunnelRanges(given v1alpha1.TunnelRanges, v4, v6 v1alpha1.LinkRange) (ranges [2]netip.Prefix, _ error) {
	for f, text := range []v1alpha1.LinkRange{cmp.Or(given.IP, v4), cmp.Or(given.IP6, v6)} {
		parsed, err := ParseRanges(text)
		if err != nil {
			return ranges, err
		}
		if ranges[f] = parsed[0]; familyOf(ranges[f].Addr()) != family(f) {
			return ranges, fmt.Errorf("%s is not an %s range", ranges[f], family(f))
		}
	}
	return ranges, nil
}

// readNodes passes over a pod range that is not the cluster's, or is an earlier node's: its pods are reached by way of the gateway.
func (s *site) readNodes(nodes []Node) {
	claimed := map[netip.Prefix]bool{}
	for _, given := range slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) }) {
		n := &node{Node: given}
		for f, text := range []string{given.Spec.IP, given.Spec.IP6} {
			if address, err := netip.ParseAddr(text); err == nil && familyOf(address) == family(f) && address.IsGlobalUnicast() && !address.Is4In6() && address.Zone() == "" {
				n.address[f] = address
			}
		}
		for _, text := range given.Spec.PodCIDRs {
			if r, err := netip.ParsePrefix(text); err == nil && netrange.Within(r, s.pods...) && !claimed[r.Masked()] {
				claimed[r.Masked()], n.pods = true, append(n.pods, r.Masked())
			}
		}
		s.nodes = append(s.nodes, n)
	}
}

func (s *site) chooseFamilies() *condition.Obstacle {
	asked := map[string][]family{v1alpha1.FamilyIPv4: {ipv4}, v1alpha1.FamilyIPv6: {ipv6}}[s.options.IPFamily]
	if asked == nil {
		asked = []family{ipv4, ipv6}
	}
	for _, f := range asked {
		if len(f.of(s.pods)) > 0 && slices.ContainsFunc(s.nodes, func(n *node) bool { return n.address[f].IsValid() }) {
			s.families = append(s.families, f)
		}
	}
	if len(s.families) == 0 {
		return condition.Stalled("NoAddresses", "It has no Node with an address in the family of a pod range, of %v; check spec.clusterLinkOptions.ipFamily and autodetectionMethod", asked)
	}
	return nil
}
