package alibaba

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// inventory is what is known of the cluster's balancers and access lists.
type inventory struct {
	api     *api
	cluster string
	// forgotten drops everything at the next survey. listed is cleared when something may exist that is not known.
	forgotten, listed atomic.Bool
	passes            int
	// claims has the id of the balancer that each Service asks to reuse. It may have left no mark there.
	claims map[serviceKey]string
	// markedLists has the ids of all access lists that belong to a Service of any cluster.
	markedLists map[string]bool

	// mu guards these maps while jobs run.
	mu          sync.Mutex
	balancers   map[string]*balancer
	accessLists map[serviceKey][]*accessList
}

func newInventory(api *api, cluster string) *inventory {
	return &inventory{api: api, cluster: cluster, claims: map[serviceKey]string{}}
}

// survey lists what carries the cluster's marks, unless that is known. No job may be running.
func (v *inventory) survey(ctx context.Context) error {
	if v.forgotten.Swap(false) {
		v.balancers, v.accessLists = nil, nil
		v.listed.Store(false)
	}
	maps.DeleteFunc(v.balancers, func(_ string, b *balancer) bool { return b.gone })
	if v.listed.Load() {
		return nil
	}
	if err := v.listBalancers(ctx); err != nil {
		return err
	}
	if err := v.listAccessLists(ctx); err != nil {
		return err
	}
	v.listed.Store(true)
	return nil
}

func (v *inventory) listBalancers(ctx context.Context) error {
	own, err := v.api.balancersTagged(ctx, tagCluster, v.cluster)
	if err != nil {
		return err
	}
	borrowed, err := v.api.balancersTagged(ctx, tagBorrower+v.cluster, "")
	if err != nil {
		return err
	}
	balancers := map[string]*balancer{}
	for _, s := range slices.Concat(own, borrowed) {
		b := v.balancers[s.id]
		if b == nil || b.stale || !b.knowsGroups {
			b = &balancer{readIn: v.passes}
		}
		b.summary, balancers[s.id] = s, b
	}
	v.balancers = balancers
	return nil
}

func (v *inventory) listAccessLists(ctx context.Context) error {
	all, err := v.api.accessLists(ctx)
	if err != nil {
		return err
	}
	lists := map[serviceKey][]*accessList{}
	v.markedLists = map[string]bool{}
	for _, found := range all {
		o, marked := ownerOf(found.AclName)
		v.markedLists[found.AclId] = marked
		if !marked || o.cluster != v.cluster || o.key == "" {
			continue
		}
		list := &accessList{id: found.AclId, name: found.AclName}
		if known := find(v.accessLists[o.key], func(known *accessList) bool { return known.id == list.id }); known != nil {
			list.entries = known.entries
		}
		lists[o.key] = append(lists[o.key], list)
	}
	v.accessLists = lists
	return nil
}

// balancer returns the one record of a balancer, which is yet to be read if it is new.
func (v *inventory) balancer(id string) *balancer {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.balancers[id] == nil {
		v.balancers[id] = &balancer{summary: summary{id: id}, stale: true}
	}
	return v.balancers[id]
}

func (v *inventory) setAccessLists(key serviceKey, lists []*accessList) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.accessLists[key] = lists; len(lists) == 0 {
		delete(v.accessLists, key)
	}
}

// readListeners reads in batches what each job would otherwise read for itself, as it still does if this fails.
func (v *inventory) readListeners(ctx context.Context, balancers []*balancer) {
	var ids []string
	for _, b := range balancers {
		if !b.knowsListeners && !b.stale {
			ids = append(ids, b.id)
		}
	}
	slices.Sort(ids)
	if listeners, err := v.api.listeners(ctx, ids...); err == nil {
		for _, id := range ids {
			v.balancers[id].listeners, v.balancers[id].knowsListeners = listeners[id], true
		}
	}
}
