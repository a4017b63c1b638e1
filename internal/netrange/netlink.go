package netrange

import (
	"net"
	"net/netip"
	"syscall"
)

// IPNet returns prefix as netlink takes it, with its host bits.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

// Prefix undoes IPNet. For nil it is the zero value.
func Prefix(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.Prefix{}
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(Address(network.IP), bits)
}

// Address returns ip, which is IPv4 also in its 16-byte form.
func Address(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

// Family returns the kernel's number for the address's family.
func Family(address netip.Addr) int {
	if address.Is4() {
		return syscall.AF_INET
	}
	return syscall.AF_INET6
}
