package azure

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

const (
	// nodeInfix follows the mark in the name of a rule whose destinations are the nodes.
	nodeInfix            = "-node"
	maxDescriptionLength = 140
)

func securityRulesOf(group *armnetwork.SecurityGroup) []*armnetwork.SecurityRule {
	return valueOf(valueOf(group).Properties).SecurityRules
}

// newSecurityRule returns a rule that still lacks its priority.
func (s scope) newSecurityRule(j *job, o opening, destinations []netip.Addr) *armnetwork.SecurityRule {
	infix, ending, access := "", o.source, armnetwork.SecurityRuleAccessAllow
	if !j.wish.floating {
		infix = nodeInfix
	}
	if o.deny {
		ending, access = "deny_all", armnetwork.SecurityRuleAccessDeny
	}
	name := fmt.Sprintf("%s%s%s-%s-%d%s-%s", s.stamp, j.mark, infix, strings.ToUpper(string(o.protocol)), o.port, familyOf(destinations[0]).suffix(), ending)
	return withDestinations(armnetwork.SecurityRule{Name: new(fit(name)), Properties: &armnetwork.SecurityRulePropertiesFormat{
		Description: new(cut(fmt.Sprintf("Kubenest cluster %s, Service %s", s.cluster.ID, j.title), maxDescriptionLength)),
		Direction:   new(armnetwork.SecurityRuleDirectionInbound), Access: &access, Protocol: new(armnetwork.SecurityRuleProtocol(o.protocol)),
		SourceAddressPrefix: &o.source, SourcePortRange: new("*"), DestinationPortRange: new(strconv.Itoa(int(o.port))),
	}}, destinations)
}

func (s scope) isNodeRule(rule *armnetwork.SecurityRule) bool {
	m, ours := markAfter(s.stamp, rule.Name)
	return ours && strings.HasPrefix(lower(rule.Name), s.stamp+string(m)+nodeInfix)
}

func isDenial(rule *armnetwork.SecurityRule) bool {
	return lower(valueOf(rule.Properties).Access) == "deny"
}

func priorityOf(rule *armnetwork.SecurityRule) int32 {
	return valueOf(valueOf(valueOf(rule).Properties).Priority)
}

func withPriority(rule armnetwork.SecurityRule, priority int32) *armnetwork.SecurityRule {
	properties := valueOf(rule.Properties)
	properties.Priority, rule.Properties = &priority, &properties
	return &rule
}

func withDestinations(rule armnetwork.SecurityRule, destinations []netip.Addr) *armnetwork.SecurityRule {
	properties := valueOf(rule.Properties)
	properties.DestinationAddressPrefix, properties.DestinationAddressPrefixes = nil, nil
	for _, address := range destinations {
		properties.DestinationAddressPrefixes = append(properties.DestinationAddressPrefixes, new(address.String()))
	}
	if len(destinations) == 1 {
		properties.DestinationAddressPrefix, properties.DestinationAddressPrefixes = properties.DestinationAddressPrefixes[0], nil
	}
	rule.Properties = &properties
	return &rule
}

func destinationsOf(rule *armnetwork.SecurityRule) (addresses []netip.Addr) {
	p := valueOf(rule.Properties)
	for _, field := range append([]*string{p.DestinationAddressPrefix}, p.DestinationAddressPrefixes...) {
		if address := addressIn(field); address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

type securityRuleView struct {
	description, direction, access, protocol  string
	sources, sourcePorts, destinations, ports string
	priority                                  int32
	applicationGroups                         int
}

func viewSecurityRule(rule *armnetwork.SecurityRule) securityRuleView {
	p := valueOf(rule.Properties)
	return securityRuleView{
		description: valueOf(p.Description), direction: lower(p.Direction), access: lower(p.Access), protocol: lower(p.Protocol),
		sources: joined(p.SourceAddressPrefix, p.SourceAddressPrefixes), sourcePorts: joined(p.SourcePortRange, p.SourcePortRanges),
		destinations: joined(p.DestinationAddressPrefix, p.DestinationAddressPrefixes), ports: joined(p.DestinationPortRange, p.DestinationPortRanges),
		priority:          valueOf(p.Priority),
		applicationGroups: len(p.SourceApplicationSecurityGroups) + len(p.DestinationApplicationSecurityGroups),
	}
}

// joined reads a field that Azure has both in the singular and as a list.
func joined(one *string, many []*string) string {
	var values []string
	for _, field := range append([]*string{one}, many...) {
		if value := lower(field); value != "" {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return strings.Join(values, ",")
}
