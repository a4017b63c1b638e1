package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
)

// writers is how many Services are written to at once.
const writers = 8

// balance takes one batch through the cloud.
func (c *Controller) balance(ctx context.Context, batch []*record) {
	if len(batch) == 0 {
		return
	}
	state := c.config.State()
	if err := c.adopt(ctx, state); err != nil {
		for _, r := range batch {
			c.finish(r, err)
		}
		return
	}
	limit := limitOf(state)
	batch = c.prepare(ctx, c.admit(batch, limit))

	// The driver's goroutines never wait for the API server.
	type result struct {
		*record
		cloud.Outcome
	}
	results := make(chan result, len(batch))
	var settling sync.WaitGroup
	for range min(writers, len(batch)) {
		settling.Go(func() {
			for result := range results {
				c.settle(ctx, result.record, result.Outcome)
			}
		})
	}
	c.call(ctx, batch, func(r *record, outcome cloud.Outcome) { results <- result{r, outcome} })
	close(results)
	settling.Wait()

	for key, r := range c.records {
		if c.leaving(r) && !r.admitted && !r.made && (r.gone || !awaitsCleanup(r.service)) {
			delete(c.records, key)
			c.board.Forget(key.uid)
		}
	}
	c.queueWaiting(c.room(limit))
}

// prepare puts the finalizer on those that stay, and returns those for which the cloud is to be called.
func (c *Controller) prepare(ctx context.Context, batch []*record) []*record {
	var group errgroup.Group
	group.SetLimit(writers)
	ready := make([]*record, len(batch))
	for i, r := range batch {
		group.Go(func() error {
			if c.leaving(r) {
				if !r.admitted && !r.made && !awaitsCleanup(r.service) {
					c.backlog.Done(keyOf(r.service), nil)
					return nil
				}
				// This keeps the record until the removal has succeeded.
				r.made = true
			} else if err := c.addFinalizer(ctx, r); err != nil {
				c.finish(r, err)
				return nil
			}
			ready[i] = r
			return nil
		})
	}
	_ = group.Wait() // Each Service's error is its own.
	return slices.DeleteFunc(ready, func(r *record) bool { return r == nil })
}

// call reports exactly one outcome for each Service, whatever the driver does.
func (c *Controller) call(ctx context.Context, batch []*record, report func(*record, cloud.Outcome)) {
	if len(batch) == 0 {
		return
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	// An earlier State could bring back a machine that has been evicted since.
	state := c.config.State()
	var mu sync.Mutex
	open := map[types.UID]*record{}
	var services []cloud.Service
	for _, r := range batch {
		if open[r.service.UID] != nil {
			report(r, cloud.Outcome{Err: cloud.Refuse("another Service has the same UID")})
			continue
		}
		open[r.service.UID] = r
		services = append(services, c.describe(r))
	}

	// A large batch may take long under a rate limit, so the time is counted from the last sign of progress.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.Timeout, func() { cancel(fmt.Errorf("the cloud did not finish within %s", c.Timeout)) })
	defer watchdog.Stop()
	state.Driver.Balance(ctx, services, c.nodes(state), func(uid types.UID, outcome cloud.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		if r := open[uid]; r != nil {
			delete(open, uid)
			watchdog.Reset(c.Timeout)
			if outcome.Err != nil && ctx.Err() != nil {
				outcome.Err = context.Cause(ctx)
			}
			report(r, outcome)
		}
	})
	mu.Lock()
	defer mu.Unlock()
	for _, r := range open {
		report(r, cloud.Outcome{Err: cmp.Or(context.Cause(ctx), errors.New("the driver gave no outcome"))})
	}
	clear(open)
}

func (c *Controller) describe(r *record) cloud.Service {
	service := cloud.Service{Service: r.service.DeepCopy(), Remove: c.leaving(r)}
	if !service.Remove {
		// The index exists, so this cannot fail.
		found, _ := c.cluster.Slices.GetTypedIndexer().ByTypedIndex(served.ByService, keyOf(r.service).String())
		service.Endpoints = endpointsOf(found)
	}
	return service
}

func (c *Controller) nodes(state *live.State) []cloud.Node {
	var nodes []cloud.Node
	for _, node := range c.cluster.AllNodes() {
		nodes = append(nodes, state.Node(node))
	}
	slices.SortFunc(nodes, func(a, b cloud.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}
