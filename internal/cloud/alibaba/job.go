package alibaba

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// job is the work for one Service in one pass.
type job struct {
	*pass
	owner owner
	uid   types.UID
	// wish is nil if all that the Service has is to go. With a refusal, the wish is not acted on.
	wish    *wish
	refusal error

	accessLists []*accessList
	// guard is the one of the accessLists that is in use.
	guard   *accessList
	outcome cloud.Outcome
}

func (p *pass) newJob(key serviceKey) *job { return &job{pass: p, owner: owner{p.cluster.ID, key}} }

func (j *job) claim() {
	switch {
	case j.refusal != nil:
	case j.wish != nil && j.wish.reuse != "":
		j.inventory.claims[j.owner.key] = j.wish.reuse
	default:
		delete(j.inventory.claims, j.owner.key)
	}
}

func (j *job) run(ctx context.Context) cloud.Outcome {
	defer observe(balancerLatency, "reconcile", time.Now())
	switch {
	case j.refusal != nil:
		j.outcome.Err = j.refusal
	case j.wish == nil:
		j.outcome.Err = j.leaveAllBut(ctx, nil)
	default:
		j.outcome.Err = j.ensure(ctx)
	}
	if j.wish != nil {
		j.outcome.Warnings = slices.Concat(j.wish.warnings, j.outcome.Warnings)
		if j.outcome.Err != nil {
			j.makeDo(ctx)
		}
	}
	if j.outcome.Err != nil && !cloud.IsRefused(j.outcome.Err) {
		// A write whose reply was lost may have made something.
		j.accessLists = nil
		j.inventory.listed.Store(false)
	}
	j.inventory.setAccessLists(j.owner.key, j.accessLists)
	return j.outcome
}

// wrote notes the result of a write.
func (j *job) wrote(err error) error {
	j.outcome.Changed = j.outcome.Changed || err == nil
	return err
}

// holding does work on a balancer with no other job at it, and forgets the balancer if that fails half way.
func holding(b *balancer, work func() error) error {
	b.Lock()
	defer b.Unlock()
	err := work()
	if err != nil && !cloud.IsRefused(err) {
		b.stale = true
	}
	return err
}

func (j *job) ensure(ctx context.Context) error {
	if j.inventory.markedLists[j.wish.accessListID] {
		return cloud.Refuse("%sacl-id: the access list %s belongs to a Service, and goes with it", annotationPrefix, j.wish.accessListID)
	}
	known, err := j.servers.resolve(ctx, j.nodes, j.wish)
	if err != nil {
		return err
	}
	b, err := j.chooseBalancer(ctx)
	if err != nil {
		return err
	}
	if err := holding(b, func() error { return j.serveOrMend(ctx, b, known) }); err != nil {
		return err
	}
	return j.leaveAllBut(ctx, b)
}

// serveOrMend tries once more after the two failures that would otherwise recur for ever.
func (j *job) serveOrMend(ctx context.Context, b *balancer, known directory) error {
	err := j.serve(ctx, b, known, false)
	switch {
	case hasCode(err, "ObtainIpFail", "InvalidServerId.NotFound"):
		// One machine that has stopped, or one pod that has gone, fails a whole call.
		b.stale = true
		if known, err = j.servers.sift(ctx, j.nodes, j.wish); err != nil {
			return err
		}
		return j.serve(ctx, b, known, false)
	case hasCode(err, "TooManyBackendServers"):
		b.stale = true
		return j.serve(ctx, b, known, true)
	}
	return err
}

// serve makes the balancer what the Service wishes. atQuota is as for planGroups.
func (j *job) serve(ctx context.Context, b *balancer, known directory, atQuota bool) error {
	w := j.wish
	groups, warnings := j.wantedGroups(w, j.nodes, known)
	if err := j.complete(ctx, b); err != nil {
		return err
	}
	plan, err := j.planBalancer(w, groups, b, atQuota)
	if b.readIn != j.number && (plan.deletes() || w.reuse != "" && (err != nil || plan.takes(w, j.ports(), b))) {
		if err := j.reread(ctx, b); err != nil {
			return err
		}
		plan, err = j.planBalancer(w, groups, b, atQuota)
	}
	if err != nil {
		return err
	}
	j.outcome.Warnings = slices.Concat(warnings, plan.warnings)

	if err := j.ensureAccessList(ctx); err != nil {
		return err
	}
	if err := j.apply(ctx, b, plan); err != nil {
		return err
	}
	j.outcome.Ingress = []corev1.LoadBalancerIngress{{IP: b.address, IPMode: new(w.ipMode())}}
	if w.hostname != "" {
		j.outcome.Ingress = []corev1.LoadBalancerIngress{{Hostname: w.hostname}}
	}
	// A listener that is left alone may apply the Service's list too.
	j.guard = find(j.accessLists, func(list *accessList) bool {
		return slices.ContainsFunc(b.listeners, func(l *listener) bool {
			return l.settings[parameterACLStatus] == on && l.settings[parameterACLID] == list.id
		})
	})
	return nil
}

// leaveAllBut removes all that the Service has, but for the balancer that serves it, if any.
func (j *job) leaveAllBut(ctx context.Context, keep *balancer) error {
	var failures []error
	for _, b := range without(j.own[j.owner.key], keep) {
		failures = append(failures, holding(b, func() error { return j.deleteBalancer(ctx, b) }))
	}
	borrowed := slices.Concat(j.borrowed[j.owner.key], j.idle)
	if keep == nil {
		borrowed = append(borrowed, j.unread...)
	}
	for _, b := range without(borrowed, keep) {
		failures = append(failures, holding(b, func() error { return j.giveBack(ctx, b) }))
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return j.dropAccessLists(ctx, j.guard)
}
