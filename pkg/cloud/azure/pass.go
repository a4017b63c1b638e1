package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/pkg/cloud"
)

const parallelPublicIPs = 32

// pass carries a batch of Services through the cloud.
type pass struct {
	*driver
	// jobs are those that have not ended yet.
	jobs []*job
	done func(*job)
	// members is nil if the nodes are not known, and the pools then stay as they are.
	members members
	// trouble are the failures that are no single Service's.
	trouble []error

	// Set by placeAll.
	ledger *ledger
	sites  []*siteWork
	// nodesSecured tells that every denial at a node port covers all the members.
	nodesSecured bool
}

// run takes the steps in an order that never leaves a port more open than it was or is to be. A step that finds
// nothing to change makes no call, which is the usual case for the second and third visit to the balancers.
func (p *pass) run(ctx context.Context) {
	p.endFailed()
	for _, step := range []func(context.Context) error{
		p.placeAll,
		p.acquirePublicIPs,
		p.writeBalancers,
		p.writeBalancers, // Services leave the balancer that they have moved from.
		p.writeSecurityGroup,
		p.writeBalancers, // Rules and frontends that have waited for the security group come and go.
		p.releasePublicIPs,
	} {
		if err := step(ctx); err != nil {
			p.note(result{err: err}, p.jobs)
			p.endFailed()
			return
		}
		p.endFailed()
	}
	for _, j := range p.jobs {
		if p.served[j.mark] = (servedService{j.uid, j.wish}); j.wish == nil {
			delete(p.served, j.mark)
		}
		p.done(j)
	}
}

func (p *pass) endFailed() {
	p.jobs = slices.DeleteFunc(p.jobs, func(j *job) bool {
		if j.err == nil {
			return false
		}
		if _, refused := errors.AsType[*cloud.RefusedError](j.err); !refused {
			// The cause may be a change that has not been seen, such as a public IP that has failed.
			p.inventoryStale.Store(true)
		}
		p.done(j)
		return true
	})
}

// note hands a result to the jobs that depend on its resource.
func (p *pass) note(r result, concerned []*job) {
	for _, j := range concerned {
		j.err = cmp.Or(j.err, r.failed[j.mark], r.err)
		j.changed = j.changed || r.changed.Has(j.mark)
	}
	p.trouble = append(p.trouble, r.err, r.failed[upkeep])
}

func (p *pass) placeAll(ctx context.Context) (err error) {
	if err := p.loadInventory(ctx); err != nil {
		return err
	}
	leaving := sets.New[mark]()
	for _, j := range p.jobs {
		if j.wish == nil {
			leaving.Insert(j.mark)
		}
	}
	if !p.inventory.hasZones && len(leaving) < len(p.jobs) {
		p.inventory.zones, err = p.availabilityZones(ctx)
		p.inventory.hasZones = err == nil
	}
	p.ledger = newLedger(p.scope, p.members, leaving, p.inventory.securityRules())
	for _, j := range p.jobs {
		if j.wish != nil {
			if j.err = err; err == nil {
				j.err = p.place(j)
			}
		}
	}
	for _, b := range p.inventory.balancers() {
		p.sites = append(p.sites, p.newSiteWork(b))
	}
	return nil
}

type publicIPGoals map[*store[armnetwork.PublicIPAddress]]publicIPGoal

func (p *pass) acquirePublicIPs(ctx context.Context) error {
	goals := publicIPGoals{}
	for _, j := range p.jobs {
		for _, front := range j.fronts {
			if ip := front.publicIP; ip != nil && !front.borrowed {
				goals[ip] = publicIPGoal{scope: p.scope, family: front.family, zones: p.inventory.zones, users: append(goals[ip].users, j)}
			}
		}
	}
	p.writePublicIPs(ctx, goals)
	return nil
}

func (p *pass) releasePublicIPs(ctx context.Context) error {
	goals := publicIPGoals{}
	for _, ip := range p.inventory.publicIPs {
		for m := range p.holdersOf(ip.value) {
			if j := find(p.jobs, func(j *job) bool { return j.mark == m }); j != nil && !j.uses(ip) {
				goals[ip] = publicIPGoal{scope: p.scope, leavers: append(goals[ip].leavers, j)}
			}
		}
	}
	p.writePublicIPs(ctx, goals)
	return nil
}

func (p *pass) writePublicIPs(ctx context.Context, goals publicIPGoals) {
	notes := make(chan func(), len(goals))
	var writes errgroup.Group
	writes.SetLimit(parallelPublicIPs)
	for ip, goal := range goals {
		writes.Go(func() error {
			r := ip.converge(ctx, goal.plan)
			notes <- func() { p.note(r, slices.Concat(goal.users, goal.leavers)) }
			return nil
		})
	}
	_ = writes.Wait() // The failures are in the results.
	for range goals {
		(<-notes)()
	}
}

func (p *pass) writeSecurityGroup(ctx context.Context) error {
	goal := securityGoal{scope: p.scope, services: map[mark][]*armnetwork.SecurityRule{}, members: p.members}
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
	p.nodesSecured = r.err == nil
	rules := p.rulesByMark(p.inventory.securityGroup.sound)
	for m := range r.failed {
		p.nodesSecured = p.nodesSecured && !slices.ContainsFunc(slices.Concat(rules[m], goal.services[m]), p.deniesAtNodes)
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
		if destinations := j.destinations(front, p.members); len(destinations) > 0 {
			for _, o := range j.wish.openings(front.family) {
				rules = append(rules, p.newSecurityRule(j, o, destinations))
			}
		}
	}
	return rules, nil
}
