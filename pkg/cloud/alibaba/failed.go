package alibaba

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// lent tells whether the cluster's machines can become somebody else's.
func (s scope) lent() bool { return s.cluster.Allowance != nil && s.cluster.APIServer == nil }

// makeDo looks after what a Service has when it cannot get what it wishes.
func (j *job) makeDo(ctx context.Context) {
	if j.stillServes(ctx) {
		j.outcome.Ingress = j.wish.service.Status.LoadBalancer.Ingress
	}
	if !j.lent() || isThrottling(j.outcome.Err) {
		return
	}
	// This failure is worth another try soon, which a refusal is not.
	if err := j.evict(ctx); err != nil && isRefusal(j.outcome.Err) {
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

// evict takes from a Service that has failed the members that are no longer the cluster's. Otherwise a tenant could,
// with one bad annotation, keep a way into machines that it has given back.
func (j *job) evict(ctx context.Context) error {
	var failures []error
	for _, b := range j.held() {
		failures = append(failures, holding(b, func() error { return j.evictFrom(ctx, b) }))
	}
	return errors.Join(failures...)
}

func (j *job) evictFrom(ctx context.Context, b *balancer) error {
	if err := j.complete(ctx, b); err != nil {
		return err
	}
	var pods []placed
	for _, g := range b.groups {
		for _, m := range g.membersOf(j.owner) {
			pods = append(pods, placed{address: m.podAddress()})
		}
	}
	known, err := j.servers.lookUp(ctx, j.nodes, pods)
	if err != nil {
		return err
	}
	machines := known.machines()
	var writes []memberWrite
	for _, g := range b.groups {
		writes = append(writes, planMembers(j.owner, g, slices.DeleteFunc(g.membersOf(j.owner), func(m member) bool {
			return !machines.Has(m.ServerID) && !j.admitsPod(m.podAddress(), known, machines)
		}))...)
	}
	return j.writeMembers(ctx, b, writes)
}

// podAddress is zero for an instance.
func (m member) podAddress() netip.Addr {
	address, _ := netip.ParseAddr(m.ServerIP)
	return address
}
