package alibaba

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

const (
	routeTimeout = time.Minute
	longestPoll  = time.Second
)

// router writes routes one at a time, as a VPC demands.
type router struct {
	scope
	api       *api
	servers   *servers
	forgotten atomic.Bool

	mu sync.Mutex
	// tables are all the VPC's, since one that is no longer chosen may still have routes of ours.
	tables  []string
	entries map[string][]routeEntry
}

func (d *driver) Route(ctx context.Context, routes []cloud.Route) (map[string]error, error) {
	defer observe(routeLatency, "reconcile", time.Now())
	r := d.router
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.listTables(ctx); err != nil {
		return nil, err
	}
	chosen, err := r.chooseTables(r.tables)
	if err != nil && len(routes) > 0 {
		r.tables = nil
		return nil, err
	}
	var nodes []cloud.Node
	for _, route := range routes {
		nodes = append(nodes, route.Node)
	}
	instances, err := r.servers.instanceIDs(ctx, nodes)
	if err != nil {
		return nil, err
	}
	failed := map[string]error{}
	wanted, untouched := r.admitRoutes(routes, instances, failed)
	spared := func(entry routeEntry) bool { return slices.ContainsFunc(untouched, entry.leadsLike) }
	var failures []error
	for _, table := range r.tables {
		if slices.Contains(chosen, table) {
			failures = append(failures, r.syncTable(ctx, table, wanted, spared, failed))
		} else {
			failures = append(failures, r.syncTable(ctx, table, nil, spared, failed))
		}
	}
	return failed, errors.Join(failures...)
}

func (r *router) listTables(ctx context.Context) (err error) {
	if r.forgotten.Swap(false) || r.tables == nil {
		r.entries = map[string][]routeEntry{}
		r.tables, err = r.api.routeTables(ctx, r.account.VPCID)
	}
	return err
}

// syncTable adds to failed the nodes whose routes are not in the table.
func (r *router) syncTable(ctx context.Context, table string, wanted []wantedRoute, spared func(routeEntry) bool, failed map[string]error) error {
	have, known := r.entries[table]
	p := r.planRoutes(have, wanted, spared)
	// Other clusters write to the table too, so nothing is written or refused without a fresh look.
	if !known || len(p.refused) > 0 || len(p.create) > 0 || len(p.remove) > 0 {
		var err error
		delete(r.entries, table)
		if have, err = r.settled(ctx, table, netip.Prefix{}); err != nil {
			for _, route := range wanted {
				failed[route.node] = err
			}
			r.forgotten.Store(true)
			return err
		}
		p = r.planRoutes(have, wanted, spared)
	}
	maps.Copy(failed, p.refused)
	r.entries[table] = have
	return r.apply(ctx, table, p, failed)
}

func (r *router) apply(ctx context.Context, table string, p routePlan, failed map[string]error) error {
	have, certain := r.entries[table], true
	var throttled error
	// try spares the cloud the remaining writes once it has asked for fewer.
	try := func(write func(context.Context, string, routeEntry) error, entry routeEntry) error {
		if throttled != nil {
			return throttled
		}
		err := write(ctx, table, entry)
		if cloud.IsThrottled(err) {
			throttled = err
		}
		certain = certain && err == nil
		return err
	}
	var first error
	for _, entry := range p.remove {
		if err := try(r.remove, entry); err != nil {
			first = cmp.Or(first, fmt.Errorf("removing the route to %s: %w", entry.destination, err))
		}
		have = without(have, entry)
	}
	for _, route := range p.create {
		if err := try(r.create, route.routeEntry); err != nil {
			failed[route.node] = err
		}
		have = append(have, route.routeEntry)
	}
	if r.entries[table] = have; !certain {
		delete(r.entries, table)
	}
	return first
}

func (r *router) create(ctx context.Context, table string, entry routeEntry) error {
	defer observe(routeLatency, "create", time.Now())
	if err := r.api.createRoute(ctx, table, entry); err != nil {
		return err
	}
	found, err := r.settled(ctx, table, entry.destination)
	if err == nil && !slices.ContainsFunc(found, entry.leadsLike) {
		return fmt.Errorf("the cloud accepted the route to %s, and then dropped it", entry.destination)
	}
	return err
}

func (r *router) remove(ctx context.Context, table string, entry routeEntry) error {
	defer observe(routeLatency, "delete", time.Now())
	if err := r.api.deleteRoute(ctx, table, entry); err != nil {
		return err
	}
	found, err := r.settled(ctx, table, entry.destination)
	if err == nil && slices.Contains(found, entry) {
		return errors.New("the cloud accepted the removal, and then kept the route")
	}
	return err
}

// settled reads the entries for one destination, or all, once none that concerns the cluster is coming or going.
func (r *router) settled(ctx context.Context, table string, destination netip.Prefix) ([]routeEntry, error) {
	deadline := time.Now().Add(routeTimeout)
	for pause := firstRetry; ; pause = min(2*pause, longestPoll) {
		entries, err := r.api.routeEntries(ctx, table, destination)
		i := slices.IndexFunc(entries, func(entry routeEntry) bool {
			return !entry.settled && (entry.description == routeMarkPrefix+r.cluster.ID || r.mayRemove(entry))
		})
		if err != nil || i < 0 {
			return entries, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the route to %s in %s is still changing after %v", entries[i].destination, table, routeTimeout)
		}
		if err := cloudkit.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}
