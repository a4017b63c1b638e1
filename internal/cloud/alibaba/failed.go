package alibaba

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// lent tells whether the cluster's machines can become somebody else's.
func (s scope) lent() bool { return s.cluster.Allowance != nil && s.cluster.APIServer == nil }

// makeDo looks after what a Service has when it cannot get what it wishes.
func (j *job) makeDo(ctx context.Context) {
	if j.outcome.Ingress == nil && j.stillServes(ctx) {
		j.outcome.Ingress = j.wish.service.Status.LoadBalancer.Ingress
	}
	if !j.lent() || cloud.IsThrottled(j.outcome.Err) {
		return
	}
	// Otherwise one bad annotation would keep a way into machines that a tenant has given back. A failure here is worth
	// another try soon, which a refusal is not.
	if err := j.evict(ctx); err != nil && cloud.IsRefused(j.outcome.Err) {
		j.outcome.Err = fmt.Errorf("%s; and removing its former backends: %w", j.outcome.Err.Error(), err)
	}
}

func (j *job) held() []*balancer { return slices.Concat(j.own[j.owner.key], j.borrowed[j.owner.key]) }

// stillServes tells whether the address in the Service's status leads to it.
func (j *job) stillServes(ctx context.Context) bool {
	ingress := j.wish.service.Status.LoadBalancer.Ingress
	return len(ingress) > 0 && slices.ContainsFunc(j.held(), func(b *balancer) bool {
		b.Lock()
		defer b.Unlock()
		// After a failure the last knowledge will do: the cloud may well be refusing all calls.
		if !b.stale && j.complete(ctx, b) != nil {
			return false
		}
		return (ingress[0].IP == "" || ingress[0].IP == b.address) && slices.ContainsFunc(b.listeners, func(l *listener) bool {
			g := b.group(l.groupID)
			return !l.stopped && (j.owner.owns(l.description) || g != nil && slices.ContainsFunc(g.members, j.owner.has))
		})
	})
}
