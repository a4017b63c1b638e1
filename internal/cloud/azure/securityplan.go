package azure

import (
	"maps"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"
)

const firstPriority = 500

// securityGoal is what the cluster's part of the security group should become.
type securityGoal struct {
	scope
	// services has no rules for a Service that leaves.
	services map[mark][]*armnetwork.SecurityRule
	// members is nil if the nodes are not known.
	members    members
	shrinkOnly bool
}

func (g securityGoal) plan(r revision[armnetwork.SecurityGroup]) (*armnetwork.SecurityGroup, sets.Set[mark]) {
	present := securityRulesOf(r.current)
	wanted := g.wantedRules(r)
	ownerOf := func(rule *armnetwork.SecurityRule) (mark, bool) {
		m, ours := markAfter(g.stamp, rule.Name)
		_, planned := wanted[m]
		return m, ours && planned
	}
	rules, ranks := newChildren(func(r *armnetwork.SecurityRule) *string { return r.Name }, viewSecurityRule), newRanking(present, wanted, ownerOf)
	for _, m := range slices.Sorted(maps.Keys(wanted)) {
		rules.want(m, ranks.assign(wanted[m])...)
	}
	changed, next := sets.New[mark](), valueOf(r.current)
	properties := valueOf(next.Properties)
	properties.SecurityRules = rules.merge(present, ownerOf, changed)
	next.Properties = &properties
	return &next, changed
}

// wantedRules covers all the cluster's Services that have or want rules.
func (g securityGoal) wantedRules(r revision[armnetwork.SecurityGroup]) map[mark][]*armnetwork.SecurityRule {
	wanted, sound := g.rulesByMark(r.current), g.rulesByMark(r.sound)
	for m := range r.heldBack {
		wanted[m] = sound[m]
	}
	for m, rules := range g.services {
		if !r.heldBack.Has(m) {
			wanted[m] = rules
		}
	}
	var unplanned []mark
	for _, m := range slices.Sorted(maps.Keys(wanted)) {
		if _, planned := g.services[m]; g.members != nil && (!planned || r.heldBack.Has(m)) {
			// Even a Service that is left alone loses the machines that have gone, which may be another cluster's.
			wanted[m], unplanned = g.retarget(wanted[m], g.members.remainingOf), append(unplanned, m)
		}
	}
	_, room := g.securityLimits()
	for _, rules := range wanted {
		room -= countDestinations(rules)
	}
	for _, m := range unplanned {
		grown := g.retarget(wanted[m], g.members.allLike)
		if growth := countDestinations(grown) - countDestinations(wanted[m]); growth <= max(room, 0) && !g.shrinkOnly && !r.heldBack.Has(m) {
			wanted[m], room = grown, room-growth
		}
	}
	return wanted
}

func (s scope) rulesByMark(group *armnetwork.SecurityGroup) map[mark][]*armnetwork.SecurityRule {
	rules := map[mark][]*armnetwork.SecurityRule{}
	for _, rule := range securityRulesOf(group) {
		if m, ours := markAfter(s.stamp, rule.Name); ours {
			rules[m] = append(rules[m], rule)
		}
	}
	return rules
}

// ranking hands out the priorities of inbound rules.
type ranking struct {
	taken sets.Set[int32]
	// kept are the priorities of the wanted rules that exist, by name.
	kept map[string]int32
}

func newRanking(present []*armnetwork.SecurityRule, wanted map[mark][]*armnetwork.SecurityRule, ownerOf func(*armnetwork.SecurityRule) (mark, bool)) ranking {
	r := ranking{sets.New[int32](), map[string]int32{}}
	for _, rule := range present {
		m, ours := ownerOf(rule)
		stays := !ours || slices.ContainsFunc(wanted[m], func(w *armnetwork.SecurityRule) bool { return lower(w.Name) == lower(rule.Name) })
		if stays && lower(valueOf(rule.Properties).Direction) == "inbound" {
			r.taken.Insert(priorityOf(rule))
			r.kept[lower(rule.Name)] = priorityOf(rule)
		}
	}
	return r
}

// assign gives each new rule of one Service the lowest free priority, and keeps its denials behind all that it allows.
func (r ranking) assign(rules []*armnetwork.SecurityRule) (ranked []*armnetwork.SecurityRule) {
	lowest, highest := int32(firstPriority), int32(firstPriority-1)
	for _, denials := range []bool{false, true} {
		for _, rule := range rules {
			if isDenial(rule) != denials {
				continue
			}
			priority := r.kept[lower(rule.Name)]
			if priority < lowest {
				for priority = lowest; r.taken.Has(priority); {
					priority++
				}
				r.taken.Insert(priority)
			}
			highest, ranked = max(highest, priority), append(ranked, withPriority(*rule, priority))
		}
		lowest = highest + 1
	}
	return ranked
}
