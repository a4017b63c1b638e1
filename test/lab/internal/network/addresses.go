//go:build linux

package network

import (
	"fmt"
	"net/netip"
)

const (
	// Gateway is the bridge's IPv4 address, and that of every program run in the lab's network.
	Gateway = "198.18.0.1"
	// Registry is where the lab's image registry listens, over plain HTTP.
	Registry = Gateway + ":5000"
)

// Family says which IP versions a lab's cluster uses.
type Family string

// The families. Machines have an IPv4 address in all of them, for the registry.
const (
	Dual Family = "dual"
	IPv4 Family = "ipv4"
	IPv6 Family = "ipv6"
)

// Stacks returns the addresses of each IP version, the primary one first. It is empty for an unknown family.
func (f Family) Stacks() []Stack {
	return map[Family][]Stack{Dual: {V4, V6}, IPv4: {V4}, IPv6: {V6}}[f]
}

// HasIPv6 tells whether the lab needs IPv6.
func (f Family) HasIPv6() bool { return f == Dual || f == IPv6 }

// Stack holds the lab's addresses of one IP version.
type Stack struct {
	// Gateway is the bridge's address, in the machines' subnet.
	Gateway netip.Prefix
	// Pods and Services are the ranges of a cluster: in V4 and V6, of the host.
	Pods, Services netip.Prefix

	addressFormat, podRangeFormat string
}

// The two stacks.
var (
	V4 = Stack{
		Gateway:        netip.MustParsePrefix(Gateway + "/24"),
		Pods:           netip.MustParsePrefix("10.244.0.0/16"),
		Services:       netip.MustParsePrefix("10.96.0.0/12"),
		addressFormat:  "198.18.0.%d",
		podRangeFormat: "10.244.%d.0/24",
	}
	V6 = Stack{
		Gateway:        netip.MustParsePrefix("fd00:198:18::1/64"),
		Pods:           netip.MustParsePrefix("fd00:10:244::/56"),
		Services:       netip.MustParsePrefix("fd00:10:96::/112"),
		addressFormat:  "fd00:198:18::%d",
		podRangeFormat: "fd00:10:244:%d::/64",
	}
)

// Address returns the address of the machine with a number, counted from 1.
func (s Stack) Address(number int) netip.Addr {
	return netip.MustParseAddr(fmt.Sprintf(s.addressFormat, 10+number))
}

// PodRange returns the addresses of the cluster's pods on the machine with a number.
func (s Stack) PodRange(number int) netip.Prefix {
	return netip.MustParsePrefix(fmt.Sprintf(s.podRangeFormat, number))
}

// Everywhere returns the destination of a default route.
func (s Stack) Everywhere() netip.Prefix { return netip.PrefixFrom(s.Gateway.Addr(), 0).Masked() }
