package azure

import (
	"cmp"
	"context"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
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
	// shrinkOnly keeps pools and security rules from gaining members.
	shrinkOnly bool
	// trouble are the failures that are no single Service's.
	trouble []error

	// Set by placeAll.
	ledger *ledger
	sites  []*siteWork

	// nodesSecured tells that every denial at a node port covers all the members, and unsecured names one that does not.
	nodesSecured bool
	unsecured    error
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
		if !cloud.IsRefused(j.err) {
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
	p.ledger = newLedger(p.scope, p.members, leaving, p.inventory.securityGroup.value)
	for _, j := range p.jobs {
		if j.wish != nil {
			if j.err = err; err == nil {
				j.err = p.place(j)
			}
		}
	}
	p.removePredecessors()
	for _, b := range p.inventory.balancers() {
		p.sites = append(p.sites, p.newSiteWork(b))
	}
	return nil
}

// removePredecessors frees the address that an API server had under another UID. The caller prunes only once the new
// Service serves, which it never would.
func (p *pass) removePredecessors() {
	if p.cluster.APIServer == nil || len(p.jobs) != 1 || p.jobs[0].err != nil {
		return
	}
	j := p.jobs[0]
	for _, b := range p.inventory.balancers() {
		for m, had := range b.partsIn(b.value) {
			if m != j.mark && b != j.at && slices.ContainsFunc(had.frontends, j.needsAddressOf) {
				p.jobs = append(p.jobs, &job{mark: m, unasked: true})
			}
		}
	}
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
