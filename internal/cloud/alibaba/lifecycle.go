package alibaba

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const defaultSpec, defaultBandwidth = "slb.s1.small", "100"

// ingressAddress is empty if the Service's status has none.
func (w *wish) ingressAddress() string {
	if ingress := w.service.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		return ingress[0].IP
	}
	return ""
}

// chooseBalancer finds the balancer that is to serve the Service, or makes it.
func (j *job) chooseBalancer(ctx context.Context) (*balancer, error) {
	w := j.wish
	if w.reuse != "" {
		return j.inventory.balancer(w.reuse), nil
	}
	if own := j.own[j.owner.key]; len(own) > 0 {
		return cmp.Or(find(own, w.isAt), own[0]), nil
	}
	if len(w.service.Status.LoadBalancer.Ingress) == 0 || len(j.borrowed[j.owner.key]) > 0 {
		return j.createBalancer(ctx)
	}
	if len(j.unread) > 0 {
		return nil, j.unread[0].unreadable
	}
	return j.recoverBalancer(ctx)
}

func (w *wish) isAt(b *balancer) bool {
	b.Lock()
	defer b.Unlock()
	return b.address == w.ingressAddress()
}

// recoverBalancer finds a balancer whose tags somebody has removed. Its name is the tenant's word, so only the marks on
// it prove whose it is.
func (j *job) recoverBalancer(ctx context.Context) (*balancer, error) {
	named, err := j.api.balancersNamed(ctx, defaultName(j.uid))
	if err != nil {
		return nil, err
	}
	for _, s := range named {
		if s.hasTag(tagReused) || len(s.borrowers()) > 0 || cmp.Or(s.tags[tagCluster], j.cluster.ID) != j.cluster.ID {
			continue
		}
		groups, err := j.api.groups(ctx, s.id)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(groups, func(g *group) bool { return j.owner.owns(g.name) }) {
			return j.inventory.balancer(s.id), nil
		}
	}
	return nil, errLost
}

var errLost = cloud.Refuse("the Service has an address, but its load balancer no longer exists; " +
	"to get a new one with a new address, make the Service again or clear its status.loadBalancer")

func (j *job) createBalancer(ctx context.Context) (*balancer, error) {
	defer observe(balancerLatency, "create", time.Now())
	want := j.wish.attributes
	want.name, want.chargeType = cmp.Or(want.name, defaultName(j.uid)), cmp.Or(want.chargeType, byTraffic)
	// The cloud has stopped selling balancers by specification, so one is ordered only on request.
	if want.metering == bySpec || want.needsSpec() {
		want.metering, want.spec = bySpec, cmp.Or(want.spec, defaultSpec)
	} else {
		want.metering = byUse
	}
	want.deleteProtection, want.modificationProtection = cmp.Or(want.deleteProtection, on), cmp.Or(want.modificationProtection, consoleProtection)
	want.vSwitch = cmp.Or(want.vSwitch, string(j.account.VSwitchID))
	if err := want.settleBandwidth(); err != nil {
		return nil, err
	}

	// The first token is the same in every process, so a request that is still under way is not made twice. The cloud
	// may remember it from a balancer that the Service once had, and only then is a fresh one needed.
	for _, token := range []string{digest(j.owner.String()), rand.Text()} {
		id, err := j.api.createBalancer(ctx, want, string(j.account.VPCID), token)
		if hasCode(err, "LX_REQUEST_TOKEN_CONFLICT", "IdempotentParameterMismatch") {
			continue
		}
		if j.wrote(err) != nil {
			return nil, err
		}
		b, ours := j.inventory.balancer(id), false
		err = holding(b, func() error {
			b.stale = true
			err := j.complete(ctx, b)
			key, made := b.madeFor(j.cluster.ID)
			ours = made && key == j.owner.key
			return err
		})
		if err != nil || ours {
			return b, err
		}
	}
	return nil, fmt.Errorf("the load balancer %s was created, but the cloud does not list it yet", want.name)
}

func (j *job) deleteBalancer(ctx context.Context, b *balancer) error {
	defer observe(balancerLatency, "delete", time.Now())
	if err := j.wrote(j.api.deleteBalancer(ctx, b.id, b.deleteProtection != off)); err != nil {
		return err
	}
	b.gone, b.listeners, b.groups = true, nil, nil
	return nil
}

// giveBack takes the Service off a borrowed balancer, and the cluster too if it was the last. Each mark by which the
// balancer is found goes after what it leads to.
func (j *job) giveBack(ctx context.Context, b *balancer) error {
	if err := j.reread(ctx, b); err != nil || b.gone {
		return err
	}
	if err := j.apply(ctx, b, planLeaving(j.owner, b)); err != nil {
		return err
	}
	mine := tagBorrower + j.cluster.ID
	if j.inUse(b) || !b.hasTag(mine) {
		return nil
	}
	// Other clusters come and go at any time, so who is the last is read both before and after.
	for range 2 {
		if err := j.readSummary(ctx, b); err != nil {
			return err
		}
		others := b.borrowers()
		delete(others, j.cluster.ID)
		keys := []string{mine}
		if len(others) == 0 && b.hasTag(tagAddedReused) {
			keys = append(keys, tagReused, tagAddedReused)
		}
		if err := j.untag(ctx, b, keys...); err != nil || len(others) == 0 {
			return err
		}
	}
	return nil
}

func (j *job) untag(ctx context.Context, b *balancer, keys ...string) error {
	if keys = slices.DeleteFunc(keys, func(key string) bool { return !b.hasTag(key) }); len(keys) == 0 {
		return nil
	}
	if err := j.wrote(unlessGone(j.api.write(ctx, untagRequest(b.id, keys)))); err != nil {
		return err
	}
	for _, key := range keys {
		delete(b.tags, key)
	}
	return nil
}
