package azure

import (
	"context"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

func (p *pass) writeSecurityGroup(ctx context.Context) error {
	goal := securityGoal{scope: p.scope, services: map[mark][]*armnetwork.SecurityRule{}, members: p.members, shrinkOnly: p.shrinkOnly}
	had := p.rulesByMark(p.inventory.securityGroup.value)
	var concerned []*job
	for _, j := range p.jobs {
		var rules []*armnetwork.SecurityRule
		if rules, j.err = p.securityRulesFor(j); j.err != nil {
			continue
		}
		goal.services[j.mark] = rules
		if j.wish == nil || len(rules)+len(had[j.mark]) > 0 {
			concerned = append(concerned, j)
		}
	}
	r := p.inventory.securityGroup.converge(ctx, goal.plan)
	p.note(r, concerned)
	short := find(securityRulesOf(p.inventory.securityGroup.sound), func(rule *armnetwork.SecurityRule) bool {
		return p.deniesAtNodes(rule) && !p.members.coveredBy(rule)
	})
	if short != nil {
		p.unsecured = fmt.Errorf("new nodes get no traffic until the security rule %s covers them (%s); see that Service's events",
			*short.Name, valueOf(short.Properties.Description))
	}
	p.nodesSecured = r.err == nil && short == nil
	if p.shrinkOnly {
		for _, err := range r.failed {
			p.trouble = append(p.trouble, err)
		}
	}
	for _, j := range p.jobs {
		j.secured = j.err == nil
	}
	return nil
}

func (p *pass) securityRulesFor(j *job) (rules []*armnetwork.SecurityRule, err error) {
	for _, front := range j.fronts {
		if !j.arrived || !j.addressOf(front).IsValid() {
			return nil, fmt.Errorf("the frontend %s is not yet in the load balancer %s with an address", *front.frontend.Name, j.at.name)
		}
		for _, o := range j.wish.openings(front.family) {
			rules = append(rules, p.newSecurityRule(j, o, j.destinations(front, p.members)))
		}
	}
	return rules, nil
}
