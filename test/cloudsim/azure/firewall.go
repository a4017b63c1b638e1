package azure

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// probeSource is where Azure's health probes come from.
var probeSource = netip.MustParseAddr("168.63.129.16")

// firewall is a security group's inbound rules, by priority. It shares nothing with the stored state.
type firewall []firewallRule

type firewallRule struct {
	priority              int32
	allow                 bool
	protocol              string
	sources, destinations addressSet
	sourcePorts, ports    portSet
}

// addressSet is the addresses in prefixes, or those in a tag, or with outside those that are not in it.
type addressSet struct {
	prefixes, tag []netip.Prefix
	outside       bool
	// public is whether the tag holds a client that comes by way of the Internet, whatever its address. It is nil
	// for the tags that go by the address alone.
	public *bool
}

type portSet [][2]uint16

// admits judges a flow. One to a public frontend comes from the Internet even if a machine opened it, because Azure
// translates its source on the way out.
func (f firewall) admits(protocol string, from, to netip.AddrPort, public bool) bool {
	for _, rule := range f {
		fromSource := rule.sources.has(from.Addr())
		if public && rule.sources.public != nil {
			fromSource = *rule.sources.public
		}
		if (rule.protocol == "*" || strings.EqualFold(rule.protocol, protocol)) &&
			fromSource && rule.sourcePorts.has(from.Port()) &&
			rule.destinations.has(to.Addr()) && rule.ports.has(to.Port()) {
			return rule.allow
		}
	}
	return false
}

func (a addressSet) has(addr netip.Addr) bool {
	return within(a.prefixes, addr) || within(a.tag, addr) != a.outside
}

func within(prefixes []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

func (p portSet) has(port uint16) bool {
	return slices.ContainsFunc(p, func(span [2]uint16) bool { return span[0] <= port && port <= span[1] })
}

// firewall compiles the group that guards the machines.
func (s *Sim) firewall() firewall {
	rules := defaultSecurityRules()
	if group := value(s.securityGroups.find(securityGroupID)).live; group != nil {
		rules = append(rules, group.Properties.SecurityRules...)
	}
	var compiled firewall
	for _, rule := range rules {
		if parsed, err := s.parseSecurityRule(rule); err == nil && *rule.Properties.Direction == armnetwork.SecurityRuleDirectionInbound {
			compiled = append(compiled, parsed)
		}
	}
	slices.SortFunc(compiled, func(a, b firewallRule) int { return cmp.Compare(a.priority, b.priority) })
	return compiled
}

func (s *Sim) parseSecurityRule(rule *armnetwork.SecurityRule) (firewallRule, *refusal) {
	p := rule.Properties
	parsed := firewallRule{priority: *p.Priority, allow: *p.Access == armnetwork.SecurityRuleAccessAllow, protocol: string(*p.Protocol)}
	var errs [4]*refusal
	parsed.sources, errs[0] = s.parseAddresses(*rule.Name, value(p.SourceAddressPrefix), texts(p.SourceAddressPrefixes))
	parsed.destinations, errs[1] = s.parseAddresses(*rule.Name, value(p.DestinationAddressPrefix), texts(p.DestinationAddressPrefixes))
	parsed.sourcePorts, errs[2] = parsePorts(*rule.Name, value(p.SourcePortRange), texts(p.SourcePortRanges))
	parsed.ports, errs[3] = parsePorts(*rule.Name, value(p.DestinationPortRange), texts(p.DestinationPortRanges))
	return parsed, cmp.Or(errs[:]...)
}

// oneOrMany reads a field that has a singular and a plural form, of which exactly one must be set.
func oneOrMany(rule, one string, many []string) ([]string, *refusal) {
	switch {
	case one == "" && len(many) == 0:
		return nil, invalid("SecurityRuleParametersMissing", "Security rule %s needs addresses and ports for both source and destination.", rule)
	case one != "" && len(many) > 0:
		return nil, invalid("SecurityRuleParameterCannotHaveBothSingularAndPlural", "Security rule %s has both %q and a list.", rule, one)
	case one != "":
		return []string{one}, nil
	}
	return many, nil
}

func (s *Sim) parseAddresses(rule, one string, many []string) (addressSet, *refusal) {
	items, err := oneOrMany(rule, one, many)
	if err != nil {
		return addressSet{}, err
	}
	if set, isTag := s.serviceTag(one); isTag {
		return set, nil
	}
	var set addressSet
	for _, item := range items {
		prefix, _ := netip.ParsePrefix(item)
		if addr := address(&item); addr.IsValid() {
			prefix = netip.PrefixFrom(addr, addr.BitLen())
		}
		if !prefix.IsValid() || prefix != prefix.Masked() {
			return set, invalid("SecurityRuleInvalidAddressPrefix",
				"Security rule %s has the invalid address prefix %q. A service tag or * is valid only on its own.", rule, item)
		}
		set.prefixes = append(set.prefixes, prefix)
	}
	return set, nil
}

func (s *Sim) serviceTag(name string) (addressSet, bool) {
	probes := netip.PrefixFrom(probeSource, 32)
	switch key(name) {
	case "*":
		return addressSet{outside: true}, true
	case "virtualnetwork":
		return addressSet{tag: s.virtualNetworkTag(), public: new(false)}, true
	case "azureloadbalancer":
		return addressSet{tag: []netip.Prefix{probes}}, true
	case "internet":
		return addressSet{tag: append(s.virtualNetworkTag(), probes), outside: true, public: new(true)}, true
	}
	prefixes, known := s.serviceTags[key(name)]
	return addressSet{tag: prefixes}, known
}

func parsePorts(rule, one string, many []string) (portSet, *refusal) {
	items, err := oneOrMany(rule, one, many)
	if err != nil {
		return nil, err
	}
	if one == "*" {
		return portSet{{0, 65535}}, nil
	}
	var set portSet
	for _, item := range items {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first > last {
			return nil, invalid("SecurityRuleInvalidPortRange", "Security rule %s has the invalid port range %q.", rule, item)
		}
		set = append(set, [2]uint16{uint16(first), uint16(last)})
	}
	return set, nil
}
