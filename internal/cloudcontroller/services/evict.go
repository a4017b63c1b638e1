package services

import (
	"context"
	"errors"

	"k8s.io/klog/v2"
)

// RunEvictions cuts a tenant off from the machines that it has given back, until ctx ends. It needs the configuration,
// but neither the lease nor the caches: a tenant can withhold both, and so keep Run from working.
func (c *Controller) RunEvictions(ctx context.Context) {
	c.queueEviction()
	for c.evictions.Take(ctx) != nil {
		err := c.evict(ctx)
		if err != nil {
			klog.ErrorS(err, "Cannot remove the backends and routes of machines that have been given back")
		}
		c.evictions.Done(struct{}{}, err)
	}
}

// queueEviction ends one that is under way, which would take a machine that has just been lent for a stranger.
func (c *Controller) queueEviction() {
	if stop := c.stopEviction.Load(); stop != nil {
		(*stop)()
	}
	c.evictions.Add(struct{}{})
}

func (c *Controller) evict(ctx context.Context) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	ctx, stop := context.WithTimeout(ctx, c.Timeout)
	defer stop()
	c.stopEviction.Store(&stop)
	state := c.config.State()
	if !state.Tenant() {
		return nil
	}
	if !c.running.Load() {
		// Another replica may be at work.
		state.Driver.Forget()
	}
	err := state.Driver.Evict(ctx, state.Machines)
	if errors.Is(ctx.Err(), context.Canceled) {
		// The next one is queued already, or the controller is stopping.
		return nil
	}
	return err
}
