package azure

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

func newSecurityGroups(s *Sim) *collection[armnetwork.SecurityGroup] {
	c := &collection[armnetwork.SecurityGroup]{
		sim: s, segment: "networkSecurityGroups", records: map[string]*record[armnetwork.SecurityGroup]{},
		outline: func(group *armnetwork.SecurityGroup) outline {
			p := present(&group.Properties)
			p.DefaultSecurityRules = defaultSecurityRules()
			return outline{
				part:     part{&group.ID, &group.Name, &group.Type, &group.Etag, &p.ProvisioningState},
				location: &group.Location, guid: &p.ResourceGUID, tags: &group.Tags,
				children: []childList{childrenOf("securityRules", &p.SecurityRules, securityRulePart)},
			}
		},
		admit: s.admitSecurityGroup,
		link: func(group *armnetwork.SecurityGroup) {
			group.Properties.Subnets = s.subnetsUsing(*group.ID)
			for _, rule := range group.Properties.DefaultSecurityRules {
				rule.ID = new(*group.ID + "/defaultSecurityRules/" + *rule.Name)
			}
		},
		inUse: func(id string) *refusal { return s.refuseIfOnSubnets("InUseNetworkSecurityGroupCannotBeDeleted", id) },
	}
	c.children = childServers{"securityrules": child[armnetwork.SecurityGroup, armnetwork.SecurityRule]{
		parent: c, part: securityRulePart,
		list: func(group *armnetwork.SecurityGroup) *[]*armnetwork.SecurityRule {
			return &group.Properties.SecurityRules
		},
	}.serve}
	return c
}

func securityRulePart(c *armnetwork.SecurityRule) part {
	return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
}

func defaultSecurityRules() []*armnetwork.SecurityRule {
	rule := func(name string, priority int32, direction armnetwork.SecurityRuleDirection, access armnetwork.SecurityRuleAccess, from, to string) *armnetwork.SecurityRule {
		return &armnetwork.SecurityRule{Name: &name, Properties: &armnetwork.SecurityRulePropertiesFormat{
			Priority: &priority, Direction: &direction, Access: &access, Protocol: new(armnetwork.SecurityRuleProtocolAsterisk),
			SourceAddressPrefix: &from, SourcePortRange: new("*"), DestinationAddressPrefix: &to, DestinationPortRange: new("*"),
		}}
	}
	const (
		in, out     = armnetwork.SecurityRuleDirectionInbound, armnetwork.SecurityRuleDirectionOutbound
		allow, deny = armnetwork.SecurityRuleAccessAllow, armnetwork.SecurityRuleAccessDeny
	)
	return []*armnetwork.SecurityRule{
		rule("AllowVnetInBound", 65000, in, allow, "VirtualNetwork", "VirtualNetwork"),
		rule("AllowAzureLoadBalancerInBound", 65001, in, allow, "AzureLoadBalancer", "*"),
		rule("DenyAllInBound", 65500, in, deny, "*", "*"),
		rule("AllowVnetOutBound", 65000, out, allow, "VirtualNetwork", "VirtualNetwork"),
		rule("AllowInternetOutBound", 65001, out, allow, "*", "Internet"),
		rule("DenyAllOutBound", 65500, out, deny, "*", "*"),
	}
}

func (s *Sim) admitSecurityGroup(group, old *armnetwork.SecurityGroup) *refusal {
	rules := group.Properties.SecurityRules
	if err := checkQuota("SecurityRuleCountLimitReached", "rules in a network security group",
		len(rules), len(value(value(old).Properties).SecurityRules), s.quotas.SecurityRules); err != nil {
		return err
	}
	slots, sources, destinations := map[string]string{}, 0, 0
	for _, rule := range rules {
		if err := s.admitSecurityRule(rule); err != nil {
			return err
		}
		p := rule.Properties
		slot := fmt.Sprintf("%s %d", *p.Direction, *p.Priority)
		if other, taken := slots[slot]; taken {
			return invalid("SecurityRuleConflict", "Security rule %s conflicts with rule %s. Rules cannot have the same priority and direction.", *rule.Name, other)
		}
		slots[slot] = *rule.Name
		sources += max(1, len(p.SourceAddressPrefixes))
		destinations += max(1, len(p.DestinationAddressPrefixes))
	}
	return checkQuota("SecurityRuleAddressesLimitReached", "source or destination addresses in a network security group",
		max(sources, destinations), 0, s.quotas.SecurityAddresses)
}

func (s *Sim) admitSecurityRule(rule *armnetwork.SecurityRule) *refusal {
	p := rule.Properties
	switch {
	case value(p.Priority) < 100 || *p.Priority > 4096:
		return invalid("SecurityRuleInvalidPriority", "The priority of security rule %s must be 100 to 4096.", *rule.Name)
	case !oneOf(p.Access, armnetwork.PossibleSecurityRuleAccessValues()...),
		!oneOf(p.Direction, armnetwork.PossibleSecurityRuleDirectionValues()...),
		!oneOf(p.Protocol, armnetwork.PossibleSecurityRuleProtocolValues()...):
		return malformed("Security rule %s needs a known access, direction and protocol.", *rule.Name)
	case len(value(p.Description)) > 140:
		return invalid("SecurityRuleDescriptionTooLong", "The description of security rule %s is longer than 140 characters.", *rule.Name)
	}
	parsed, err := s.parseSecurityRule(rule)
	if err != nil {
		return err
	}
	prefixes := slices.Concat(parsed.sources.prefixes, parsed.destinations.prefixes)
	if slices.ContainsFunc(prefixes, func(other netip.Prefix) bool { return other.Addr().Is6() != prefixes[0].Addr().Is6() }) {
		return invalid("ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies", "Security rule %s mixes IPv4 and IPv6.", *rule.Name)
	}
	for _, list := range [][]netip.Prefix{parsed.sources.prefixes, parsed.destinations.prefixes} {
		for i, prefix := range list {
			if slices.ContainsFunc(list[:i], prefix.Overlaps) {
				return invalid("OverlappingSubnetsNotPermittedInSecurityRule", "In security rule %s, %s overlaps another range.", *rule.Name, prefix)
			}
		}
	}
	return nil
}
