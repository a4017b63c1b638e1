// Package netrange compares ranges of addresses.
package netrange

import (
	"net/netip"
	"slices"
)

// Within tells whether all of inner lies in one of outers.
func Within(inner netip.Prefix, outers ...netip.Prefix) bool {
	return slices.ContainsFunc(outers, func(outer netip.Prefix) bool { return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr()) })
}
