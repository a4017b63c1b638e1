// Package netrange compares ranges of addresses, and converts them for the kernel.
package netrange

import (
	"net/netip"
	"slices"
	"strings"
)

// Within tells whether all of inner lies in one of outers.
func Within(inner netip.Prefix, outers ...netip.Prefix) bool {
	return slices.ContainsFunc(outers, func(outer netip.Prefix) bool { return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr()) })
}

// Split returns the ranges in a list with commas or spaces between them.
func Split(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
