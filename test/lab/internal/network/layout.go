//go:build linux

package network

import (
	"net/netip"
	"slices"
)

// MemberBase is less than the numbers of the member's machines, and more than those of the host's.
const MemberBase = 30

// Layout is the shape of one lab's network.
type Layout struct {
	// Machines counts those of the host cluster.
	Machines int    `json:"machines"`
	Family   Family `json:"family"`
	// Member adds a second cluster, of two machines.
	Member bool `json:"member,omitempty"`
	// SameRanges gives it the host's pod and Service ranges.
	SameRanges bool `json:"sameRanges,omitempty"`
}

// Cluster is the part of the network that one Kubernetes cluster has.
type Cluster struct {
	// Numbers are those of its machines. The first runs its control plane.
	Numbers []int
	Stacks  []Stack
	Member  bool
}

// Clusters returns the host cluster, and then the member if there is one.
func (l Layout) Clusters() []Cluster {
	host := Cluster{Stacks: l.Family.Stacks()}
	for number := 1; number <= l.Machines; number++ {
		host.Numbers = append(host.Numbers, number)
	}
	if !l.Member {
		return []Cluster{host}
	}
	member := Cluster{Numbers: []int{MemberBase + 1, MemberBase + 2}, Member: true}
	for _, stack := range host.Stacks {
		if !l.SameRanges {
			stack = stack.ofMember()
		}
		member.Stacks = append(member.Stacks, stack)
	}
	return []Cluster{host, member}
}

// ClusterOf returns the cluster of the machine with a number. Whatever else is on the bridge counts as the host's.
func (l Layout) ClusterOf(number int) Cluster {
	clusters := l.Clusters()
	return clusters[max(0, slices.IndexFunc(clusters, func(c Cluster) bool { return slices.Contains(c.Numbers, number) }))]
}

func (s Stack) ofMember() Stack {
	if s.Pods.Addr().Is4() {
		s.Pods, s.Services, s.podRangeFormat = netip.MustParsePrefix("10.220.0.0/16"), netip.MustParsePrefix("10.221.0.0/16"), "10.220.%d.0/24"
		return s
	}
	s.Pods, s.Services, s.podRangeFormat = netip.MustParsePrefix("fd00:10:220::/56"), netip.MustParsePrefix("fd00:10:221::/112"), "fd00:10:220:%d::/64"
	return s
}
