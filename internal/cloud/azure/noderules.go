package azure

import (
	"net/netip"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// nobody are addresses reserved for documentation. A rule needs a destination, and one that went with its last node
// could not come back for a Service that is refused by then: the next node would be without its denial.
var nobody = map[family]netip.Addr{ipv4: netip.MustParseAddr("192.0.2.0"), ipv6: netip.MustParseAddr("2001:db8::")}

// destinations are those of a rule at a node port.
func (m members) destinations(f family) []netip.Addr {
	if len(m[f]) == 0 {
		return []netip.Addr{nobody[f]}
	}
	return m[f]
}

// allLike returns the destinations of the same family as present.
func (m members) allLike(present []netip.Addr) []netip.Addr {
	return m.destinations(familyOf(present[0]))
}

// remainingOf returns the destinations among present that are still members.
func (m members) remainingOf(present []netip.Addr) []netip.Addr {
	remaining := slices.DeleteFunc(slices.Clone(present), func(address netip.Addr) bool { return !m.has(address) })
	return membersAt(remaining).allLike(present)
}

func (m members) coveredBy(rule *armnetwork.SecurityRule) bool {
	present := destinationsOf(rule)
	return len(present) == 0 || addressesNamedBy([]*armnetwork.SecurityRule{rule}).HasAll(m[familyOf(present[0])]...)
}

// retarget changes the destinations of the rules at node ports.
func (s scope) retarget(rules []*armnetwork.SecurityRule, next func(present []netip.Addr) []netip.Addr) []*armnetwork.SecurityRule {
	rules = slices.Clone(rules)
	for i, rule := range rules {
		if present := destinationsOf(rule); s.isNodeRule(rule) && len(present) > 0 {
			rules[i] = withDestinations(*rule, next(present))
		}
	}
	return rules
}

func countDestinations(rules []*armnetwork.SecurityRule) (count int) {
	for _, rule := range rules {
		count += len(destinationsOf(rule))
	}
	return count
}
