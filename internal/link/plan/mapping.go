package plan

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ParseRanges returns the ranges in canonical form, in order, and without those that another holds.
func ParseRanges[Text ~string](texts ...Text) (ranges []netip.Prefix, _ error) {
	for _, text := range texts {
		parsed, err := netip.ParsePrefix(strings.TrimSpace(string(text)))
		if err != nil || parsed.Addr().Is4In6() || parsed.Bits() < 8 || !parsed.Masked().Addr().IsGlobalUnicast() {
			return nil, fmt.Errorf("%.60q is not a range of unicast addresses, from /8 on, such as 10.244.0.0/16", text)
		}
		ranges = append(ranges, parsed.Masked())
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	var outer []netip.Prefix
	for _, r := range ranges {
		if !netrange.Within(r, outer[max(0, len(outer)-1):]...) {
			outer = append(outer, r)
		}
	}
	return outer, nil
}

// Texts is the reverse of ParseRanges.
func Texts(ranges []netip.Prefix) (texts []string) {
	for _, r := range ranges {
		texts = append(texts, r.String())
	}
	return texts
}

// Mapping gives, for some ranges of a cluster, those under which the others know them.
type Mapping map[netip.Prefix]netip.Prefix

// ParseMapping reads a globalCIDRsMap.
func ParseMapping(texts map[string]v1alpha1.LinkRange) (Mapping, error) {
	mapping := Mapping{}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		own, ownErr := ParseRanges(key)
		global, globalErr := ParseRanges(texts[key])
		if err := errors.Join(ownErr, globalErr); err != nil {
			return nil, err
		}
		if own[0].Bits() != global[0].Bits() || own[0].Addr().Is4() != global[0].Addr().Is4() {
			return nil, fmt.Errorf("%s and %s differ in size or family", own[0], global[0])
		}
		if _, twice := mapping[own[0]]; twice {
			return nil, fmt.Errorf("%s is there twice", own[0])
		}
		mapping[own[0]] = global[0]
	}
	return mapping, nil
}

// MappingOf is empty for a Cluster that is not linked, or whose map the link refuses.
func MappingOf(cluster *v1alpha1.Cluster) Mapping {
	if !cluster.IsLinked() {
		return nil
	}
	mapping, _ := ParseMapping(cluster.LinkOptions().GlobalCIDRsMap) // LinkReady tells of that.
	return mapping
}

// Global returns the address under which other clusters know one of this cluster's. Other text stays as it is.
func (m Mapping) Global(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		for own, global := range m {
			if own.Contains(address) {
				return moveInto(global, address).String()
			}
		}
	}
	return text
}

// Reversed maps the other way.
func (m Mapping) Reversed() Mapping {
	reversed := Mapping{}
	for own, global := range m {
		reversed[global] = own
	}
	return reversed
}

// global maps a range that is, or lies within, one of the cluster's.
func (m Mapping) global(inner netip.Prefix) netip.Prefix {
	for own, global := range m {
		if netrange.Within(inner, own) {
			return netip.PrefixFrom(moveInto(global, inner.Addr()), inner.Bits())
		}
	}
	return inner
}
