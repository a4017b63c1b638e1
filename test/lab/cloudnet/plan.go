//go:build linux

package cloudnet

import (
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

// plan is a cloud's share of the lab's network. No two overlap, and all leave 198.18.0.200 to .207 to virtual IPs.
type plan struct {
	// number is that of the backend side, which is wired like a machine.
	number      int
	probeSource netip.Addr
	ranges      cloudsim.Ranges
}

var plans = map[string]plan{
	"alibaba": {
		number:      231,
		probeSource: netip.MustParseAddr("100.64.0.1"),
		ranges: cloudsim.Ranges{
			IPv4: familyRanges(network.V4, "198.18.0.208/28", "203.0.113.0/25"),
			IPv6: familyRanges(network.V6, "fd00:198:18::1:0/112", "2001:db8::3:0/112"),
		},
	},
	"azure": {
		number:      232,
		probeSource: netip.MustParseAddr("168.63.129.16"),
		ranges: cloudsim.Ranges{
			IPv4: familyRanges(network.V4, "198.18.0.224/28", "203.0.113.128/25"),
			IPv6: familyRanges(network.V6, "fd00:198:18::2:0/112", "2001:db8::4:0/112"),
		},
	},
}

func familyRanges(stack network.Stack, private, public string) cloudsim.FamilyRanges {
	return cloudsim.FamilyRanges{
		Subnet:  stack.Gateway.Masked(),
		Private: netip.MustParsePrefix(private),
		Public:  netip.MustParsePrefix(public),
	}
}

// rangesOf returns the ranges of an address's family.
func (p plan) rangesOf(address netip.Addr) cloudsim.FamilyRanges {
	if address.Is4() {
		return p.ranges.IPv4
	}
	return p.ranges.IPv6
}

func (p plan) isFrontend(address netip.Addr) bool {
	return p.rangesOf(address).Private.Contains(address) || p.rangesOf(address).Public.Contains(address)
}

// sourceFor returns the backend side's address in the family of another.
func (p plan) sourceFor(address netip.Addr) netip.Addr {
	if address.Is4() {
		return network.V4.Address(p.number)
	}
	return network.V6.Address(p.number)
}

// routeProtocol tells the cloud's routes from all others.
func (p plan) routeProtocol() netlink.RouteProtocol { return netlink.RouteProtocol(p.number) }

// routeMetric ranks the cloud's routes after the lab's own, which they so never replace.
func (p plan) routeMetric() int { return 2000 + p.number }

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }
