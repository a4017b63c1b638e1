package azure

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"
)

// siteWork is what a pass knows of one balancer between its visits.
type siteWork struct {
	*balancer
	released map[string]mark
	// lag is why the pools could not be brought up to date. The next visit only removes members, since one that has left
	// may be another cluster's by now. If that fails too, the pools are stuck and left alone.
	lag   error
	stuck bool
	// broken is why nothing can be written.
	broken error
}

func (p *pass) newSiteWork(b *balancer) *siteWork {
	work := &siteWork{balancer: b, released: map[string]mark{}}
	had, securityRules := b.partsIn(b.value), p.rulesByMark(p.inventory.securityGroup.value)
	for _, j := range p.jobs {
		// A shared frontend whose last rule is gone can still be told by the security rules.
		named := addressesNamedBy(securityRules[j.mark])
		for _, frontend := range layoutOf(b.value).FrontendIPConfigurations {
			used := slices.Contains(had[j.mark].frontends, frontend) || named.Has(privateAddress(frontend))
			if _, ours := b.markIn(frontend.Name); ours && used && j.err == nil {
				work.released[lower(frontend.Name)] = j.mark
			}
		}
	}
	return work
}

func addressesNamedBy(rules []*armnetwork.SecurityRule) sets.Set[netip.Addr] {
	addresses := sets.New[netip.Addr]()
	for _, rule := range rules {
		addresses.Insert(destinationsOf(rule)...)
	}
	return addresses
}

func (p *pass) writeBalancers(ctx context.Context) error {
	for _, work := range p.sites {
		had := work.marksIn(work.value)
		concerned := slices.DeleteFunc(slices.Clone(p.jobs), func(j *job) bool {
			switch {
			case j.err != nil || j.wish == nil:
				return j.err != nil
			case j.at == work.balancer:
				return p.mustLeaveFirst(j)
			}
			return !had.Has(j.mark) || !j.arrived && !p.mustLeaveFirst(j)
		})
		r := result{err: work.broken}
		if r.err == nil {
			r = work.converge(ctx, func(r revision[armnetwork.LoadBalancer]) (*armnetwork.LoadBalancer, sets.Set[mark]) {
				return p.goalFor(work, concerned).plan(r)
			})
		}
		work.stuck = work.stuck || work.lag != nil && r.failed[upkeep] != nil
		work.lag, work.broken = cmp.Or(work.lag, r.failed[upkeep]), r.err
		p.note(r, concerned)
		for _, j := range concerned {
			if j.at == work.balancer {
				j.arrived, j.lag, j.changed = j.err == nil, work.lag, j.changed || r.changed.Has(upkeep)
			}
		}
	}
	return nil
}

// mustLeaveFirst tells that a Service takes its address along to another balancer, since only one can have it at a time.
// Any other Service stays in the old balancer until it is in the new one.
func (p *pass) mustLeaveFirst(j *job) bool {
	return slices.ContainsFunc(p.sites, func(work *siteWork) bool {
		return work.balancer != j.at && slices.ContainsFunc(layoutOf(work.value).FrontendIPConfigurations, j.needsAddressOf)
	})
}

func (p *pass) goalFor(work *siteWork, jobs []*job) balancerGoal {
	goal := balancerGoal{
		scope: p.scope, site: work.site, services: map[mark]parts{}, released: map[string]mark{}, guarded: sets.New[netip.Addr](),
		members: p.members, mayShrink: p.members != nil && !work.stuck,
	}
	closesNodePorts := slices.ContainsFunc(p.inventory.securityRules(), p.deniesAtNodes)
	had, securityRules := work.partsIn(work.sound), p.rulesByMark(p.inventory.securityGroup.sound)
	for _, j := range jobs {
		var wanted parts
		if j.at == work.balancer {
			wanted = work.partsFor(j.mark, j.wish, j.fronts)
			if j.wish.sources.restricted() && !j.secured {
				wanted.rules = slices.DeleteFunc(wanted.rules, func(rule *armnetwork.LoadBalancingRule) bool {
					return p.opensTooSoon(j, viewRule(rule).flow, had[j.mark])
				})
				closesNodePorts = closesNodePorts || j.wish.sources.denyRest && !j.wish.floating
			}
		}
		goal.services[j.mark] = wanted
		goal.guarded.Insert(addressesNamedBy(securityRules[j.mark]).UnsortedList()...)
	}
	for name, m := range work.released {
		if goal.names(m) {
			goal.released[name] = m
		}
	}
	goal.mayRetag = goal.mayShrink && work.lag == nil && !p.shrinkOnly
	goal.mayGrow = goal.mayRetag && (p.nodesSecured || !closesNodePorts)
	return goal
}

func (s scope) deniesAtNodes(rule *armnetwork.SecurityRule) bool {
	return s.isNodeRule(rule) && isDenial(rule)
}

// opensTooSoon tells that a new rule must wait for the security group, which would let in sources that are not wanted.
func (p *pass) opensTooSoon(j *job, wanted flow, had parts) bool {
	front := j.fronts[slices.IndexFunc(j.fronts, func(f front) bool { return lower(f.frontend.Name) == wanted.frontend })]
	sameFrontend := slices.ContainsFunc(had.frontends, func(f *armnetwork.FrontendIPConfiguration) bool {
		return lower(f.Name) == wanted.frontend && (viewFrontend(f) == viewFrontend(front.frontend) || privateAddress(f).IsValid() && privateAddress(f) == privateAddress(front.frontend))
	})
	if sameFrontend && slices.ContainsFunc(had.rules, func(rule *armnetwork.LoadBalancingRule) bool { return viewRule(rule).flow == wanted }) {
		return false
	}
	if j.wish.sources.denies(front.family) {
		return true
	}
	destinations, openings := sets.New(j.destinations(front, p.members)...), j.wish.openings(front.family)
	return slices.ContainsFunc(p.inventory.securityRules(), func(rule *armnetwork.SecurityRule) bool {
		if !strings.HasPrefix(lower(rule.Name), p.stamp) || isDenial(rule) || !destinations.HasAny(destinationsOf(rule)...) {
			return false
		}
		view := viewSecurityRule(rule)
		return view.protocol == wanted.protocol && view.ports == strconv.Itoa(int(wanted.backendPort)) &&
			!slices.ContainsFunc(openings, func(o opening) bool { return strings.EqualFold(o.source, view.sources) })
	})
}
