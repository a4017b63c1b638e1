package pool

import (
	"math/big"
	"net/netip"
	"slices"
)

// FreeRange returns the first range of like's family and size that lies within one of allowed and overlaps none of
// taken. Where an allowed range is smaller than like, the whole of it will do.
func FreeRange(like netip.Prefix, allowed, taken []netip.Prefix) (netip.Prefix, bool) {
	for _, whole := range allowed {
		if whole.Addr().Is4() != like.Addr().Is4() {
			continue
		}
		bits := max(like.Bits(), whole.Bits())
		for start := whole.Addr(); whole.Contains(start); {
			candidate := netip.PrefixFrom(start, bits)
			i := slices.IndexFunc(taken, candidate.Overlaps)
			if i < 0 {
				return candidate, true
			}
			start = after(netip.PrefixFrom(start, min(bits, taken[i].Bits())))
		}
	}
	return netip.Prefix{}, false
}

// after returns the address that follows a range, or the zero value if there is none.
func after(prefix netip.Prefix) netip.Addr {
	first := prefix.Masked().Addr()
	next := new(big.Int).SetBytes(first.AsSlice())
	if next.Add(next, new(big.Int).Lsh(big.NewInt(1), uint(first.BitLen()-prefix.Bits()))); next.BitLen() > first.BitLen() {
		return netip.Addr{}
	}
	address, _ := netip.AddrFromSlice(next.FillBytes(make([]byte, first.BitLen()/8)))
	return address
}
