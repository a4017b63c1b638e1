package pool

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// The pool of virtual IPs is under this key of this ConfigMap, in the operator's namespace.
const (
	VIPsConfigMap = "kosmos-vip-pool"
	VIPsKey       = "vip-config.yaml"
)

const maxVIPs = 1 << 16

// ParseVIPs reads a pool, which may be empty: vipPool lists addresses, ranges such as 192.0.2.10-192.0.2.20, and CIDRs.
func ParseVIPs(file []byte) ([]netip.Addr, error) {
	var pool struct {
		Entries []yamlfile.Scalar `json:"vipPool"`
	}
	lines, err := yamlfile.Decode(file, &pool)
	if err != nil {
		return nil, err
	}
	var addresses []netip.Addr
	for i, entry := range pool.Entries {
		first, last := parseAddressSpan(string(entry))
		if !usableVIP(first) || !usableVIP(last) || first.Is4() != last.Is4() || last.Less(first) {
			return nil, lines.Locate(fmt.Errorf("vipPool[%d]: %.90q is not a unicast address, a range of them from low to high, or a CIDR", i, entry))
		}
		for address := first; !last.Less(address); address = address.Next() {
			if len(addresses) == maxVIPs {
				return nil, lines.Locate(fmt.Errorf("vipPool[%d]: %q takes the pool past the limit of %d addresses", i, entry, maxVIPs))
			}
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

func usableVIP(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.Is4In6() && address.Zone() == ""
}

// parseAddressSpan returns zero values for what it cannot read.
func parseAddressSpan(text string) (first, last netip.Addr) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return hostsOf(prefix.Masked())
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, _ = netip.ParseAddr(strings.TrimSpace(from))
	last, _ = netip.ParseAddr(strings.TrimSpace(to))
	return first, last
}

// hostsOf leaves out the addresses that stand for a whole network.
func hostsOf(prefix netip.Prefix) (first, last netip.Addr) {
	first = prefix.Addr()
	bytes := first.AsSlice()
	for bit := prefix.Bits(); bit < first.BitLen(); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ = netip.AddrFromSlice(bytes)
	switch {
	case first.BitLen()-prefix.Bits() < 2:
		return first, last
	case first.Is4():
		return first.Next(), last.Prev()
	}
	return first.Next(), last
}

// Errors of AssignVIP.
var (
	ErrVIPNotOffered = errors.New("no such address is in the pool")
	ErrVIPsTaken     = errors.New("every such address is taken")
)

// AssignVIP returns the first of choices that is in pool and is not taken. With no choices, any of pool will do.
func AssignVIP(choices, pool []netip.Addr, taken func(netip.Addr) bool) (netip.Addr, error) {
	if len(choices) > 0 {
		pool = slices.DeleteFunc(slices.Clone(choices), func(choice netip.Addr) bool { return !slices.Contains(pool, choice) })
	}
	if len(pool) == 0 {
		return netip.Addr{}, ErrVIPNotOffered
	}
	for _, address := range pool {
		if !taken(address) {
			return address, nil
		}
	}
	return netip.Addr{}, ErrVIPsTaken
}
