package alibaba

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const defaultConcurrency = 3

// pass is one call of Balance or Prune.
type pass struct {
	*driver
	number int
	nodes  []cloud.Node
	// own has the balancers that were made for each Service, the oldest first. borrowed has the others that carry a
	// Service's marks.
	own, borrowed map[serviceKey][]*balancer
	// idle are borrowed balancers that no Service uses any more. Of the unread ones that cannot be told.
	idle, unread []*balancer
}

func (d *driver) newPass(nodes []cloud.Node) *pass {
	d.inventory.passes++
	return &pass{driver: d, number: d.inventory.passes, nodes: nodes}
}

func (d *driver) Balance(ctx context.Context, services []cloud.Service, nodes []cloud.Node, report func(types.UID, cloud.Outcome)) {
	p := d.newPass(nodes)
	var jobs []*job
	for _, service := range services {
		j := p.newJob(keyOf(service.UID))
		j.uid = service.UID
		if !service.Remove {
			j.wish, j.refusal = d.parse(service)
		}
		j.claim()
		jobs = append(jobs, j)
	}
	if len(jobs) == 0 {
		return
	}
	if err := p.survey(ctx); err != nil {
		for _, j := range jobs {
			report(j.uid, cloud.Outcome{Err: cmp.Or(j.refusal, err)})
		}
		return
	}
	p.readAhead(ctx, jobs)
	p.run(ctx, jobs, report)
}

func (d *driver) Prune(ctx context.Context, keep sets.Set[types.UID]) error {
	p := d.newPass(nil)
	kept := sets.New[serviceKey]()
	for uid := range keep {
		kept.Insert(keyOf(uid))
	}
	maps.DeleteFunc(d.inventory.claims, func(key serviceKey, _ string) bool { return !kept.Has(key) })
	if err := p.survey(ctx); err != nil {
		return err
	}
	var jobs []*job
	for _, key := range sets.List(sets.KeySet(p.own).Union(sets.KeySet(p.borrowed)).Union(sets.KeySet(d.inventory.accessLists)).Difference(kept)) {
		jobs = append(jobs, p.newJob(key))
	}
	var failures []error
	for _, b := range p.unread {
		failures = append(failures, b.unreadable)
	}
	if p.unread = nil; len(jobs) == 0 && len(p.idle) > 0 {
		// A job for a Service that has nothing still gives back the idle balancers.
		jobs = append(jobs, p.newJob(keyOf("")))
	}
	var mu sync.Mutex
	p.run(ctx, jobs, func(_ types.UID, outcome cloud.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		failures = append(failures, outcome.Err)
	})
	return errors.Join(failures...)
}

// survey finds out what each Service has.
func (p *pass) survey(ctx context.Context) error {
	if err := p.inventory.survey(ctx); err != nil {
		return err
	}
	p.own, p.borrowed = map[serviceKey][]*balancer{}, map[serviceKey][]*balancer{}
	var borrowed []*balancer
	for _, b := range slices.SortedFunc(maps.Values(p.inventory.balancers), oldestFirst) {
		if key, ours := b.madeFor(p.cluster.ID); ours {
			p.own[key] = append(p.own[key], b)
		} else if b.hasTag(tagBorrower + p.cluster.ID) {
			borrowed = append(borrowed, b)
		}
	}
	p.inventory.readListeners(ctx, borrowed)
	for _, b := range borrowed {
		if b.unreadable = p.complete(ctx, b); b.unreadable != nil {
			b.stale, p.unread = true, append(p.unread, b)
			continue
		}
		for key := range b.users(p.cluster.ID) {
			p.borrowed[key] = append(p.borrowed[key], b)
		}
		if !p.inUse(b) {
			p.idle = append(p.idle, b)
		}
	}
	return nil
}

func oldestFirst(a, b *balancer) int {
	return cmp.Or(cmp.Compare(a.created, b.created), strings.Compare(a.id, b.id))
}

func (p *pass) inUse(b *balancer) bool {
	return len(b.users(p.cluster.ID)) > 0 || slices.Contains(slices.Collect(maps.Values(p.inventory.claims)), b.id)
}

// readAhead reads for all jobs at once what the API can tell in batches.
func (p *pass) readAhead(ctx context.Context, jobs []*job) {
	var balancers []*balancer
	var wishes []*wish
	for _, j := range jobs {
		if j.wish != nil && j.refusal == nil {
			balancers, wishes = append(balancers, p.own[j.owner.key]...), append(wishes, j.wish)
		}
	}
	p.inventory.readListeners(ctx, slices.Compact(balancers))
	if len(wishes) > 0 {
		p.servers.recheckUnusable(ctx, p.nodes)
		// Each job asks again for its own, and so meets an error that concerns it.
		_, _ = p.servers.resolve(ctx, p.nodes, wishes...)
	}
}

// run works on a few Services at a time, and on those that go first, since they may free a port or a quota.
func (p *pass) run(ctx context.Context, jobs []*job, report func(types.UID, cloud.Outcome)) {
	for _, j := range jobs {
		j.accessLists = p.inventory.accessLists[j.owner.key]
	}
	var workers errgroup.Group
	workers.SetLimit(p.concurrency)
	var leaving sync.WaitGroup
	for _, j := range jobs {
		if j.wish == nil {
			leaving.Add(1)
			workers.Go(func() error {
				defer leaving.Done()
				report(j.uid, j.run(ctx))
				return nil
			})
		}
	}
	for _, j := range jobs {
		if j.wish != nil {
			workers.Go(func() error {
				if j.wish.reuse != "" {
					leaving.Wait()
				}
				report(j.uid, j.run(ctx))
				return nil
			})
		}
	}
	_ = workers.Wait() // Errors are reported, not returned.
}
