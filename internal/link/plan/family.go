package plan

import (
	"crypto/sha256"
	"net"
	"net/netip"
	"slices"
)

type family int

const (
	ipv4 family = iota
	ipv6
)

func (f family) String() string { return [...]string{"IPv4", "IPv6"}[f] }

func familyOf(address netip.Addr) family {
	if address.Is4() {
		return ipv4
	}
	return ipv6
}

// of returns those of ranges that have this family.
func (f family) of(ranges ...[]netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Concat(ranges...), func(r netip.Prefix) bool { return familyOf(r.Addr()) != f })
}

// ipHeader is its size, and leastMTU what the family asks of any device.
func (f family) ipHeader() int32 { return [...]int32{20, 40}[f] }
func (f family) leastMTU() int32 { return [...]int32{576, 1280}[f] }

// tunnel is a kind of device. Names, identifiers and ports are those of Kosmos, which firewalls may know.
type tunnel struct {
	name     string
	id, port int32
}

var (
	// bridges lead to other clusters.
	bridges = [2]tunnel{{"vx-bridge", 54, 4876}, {"vx-bridge-6", 64, 4866}}
	// locals lead between a gateway and the other nodes of its cluster.
	locals = [2]tunnel{{"vx-local", 55, 4877}, {"vx-local-6", 65, 4867}}
)

// mac is derived from the node's address, so that no agent has to tell it.
func (t tunnel) mac(node netip.Addr) string {
	digest := sha256.Sum256(append(node.AsSlice(), t.name...))
	digest[0] = digest[0]&^0x01 | 0x02 // Unicast, and locally administered.
	return net.HardwareAddr(digest[:6]).String()
}

// moveInto replaces the leading bits of address with those of a range.
func moveInto(into netip.Prefix, address netip.Addr) netip.Addr {
	moved, prefix, mask := address.AsSlice(), into.Addr().AsSlice(), net.CIDRMask(into.Bits(), address.BitLen())
	for i := range moved {
		moved[i] = moved[i]&^mask[i] | prefix[i]
	}
	address, _ = netip.AddrFromSlice(moved)
	return address
}

func single(address netip.Addr) string { return netip.PrefixFrom(address, address.BitLen()).String() }
