package alibaba

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

func (d *driver) Evict(ctx context.Context, machines []cloud.Machine) error {
	var nodes []cloud.Node
	for _, machine := range machines {
		nodes = append(nodes, cloud.Node{Machine: machine})
	}
	return errors.Join(d.newPass(nodes).evictMembers(ctx), d.router.evict(ctx, nodes))
}

func (p *pass) evictMembers(ctx context.Context) error {
	if err := p.survey(ctx); err != nil {
		return err
	}
	var own []*balancer
	for _, balancers := range p.own {
		own = append(own, balancers...)
	}
	p.inventory.readListeners(ctx, own)
	var failures []error
	for _, b := range p.unread {
		failures = append(failures, b.unreadable)
	}
	for key := range sets.KeySet(p.own).Union(sets.KeySet(p.borrowed)) {
		err := p.newJob(key).evict(ctx)
		if failures = append(failures, err); cloud.IsThrottled(err) {
			break
		}
	}
	return errors.Join(failures...)
}

func (r *router) evict(ctx context.Context, nodes []cloud.Node) error {
	// A cluster that has turned its routes off may still have some, unless it may have none.
	if allowance := r.cluster.Allowance; allowance != nil && len(allowance.PodCIDRs) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.listTables(ctx); err != nil {
		return err
	}
	instances, err := r.servers.instanceIDs(ctx, nodes)
	if err != nil {
		return err
	}
	machines := directory{instances: instances}.machines()
	var failures []error
	for _, table := range r.tables {
		failures = append(failures, r.syncTable(ctx, table, nil, func(entry routeEntry) bool { return machines.Has(entry.instance) }, map[string]error{}))
	}
	return errors.Join(failures...)
}

// evict takes from the Service the members that are no longer the cluster's.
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
