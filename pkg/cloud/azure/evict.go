package azure

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/pkg/cloud"
)

// Evict implements cloud.Evictor.
func (d *driver) Evict(ctx context.Context, machines []cloud.Machine) (err error) {
	defer d.api.meter.operation("evict")(&err)
	lent := sets.New[netip.Addr]()
	for _, machine := range machines {
		for _, address := range machine.Addresses {
			lent.Insert(address.Unmap())
		}
	}
	return errors.Join(d.evictMembers(ctx, lent), d.evictRoutes(ctx, lent))
}

// evictMembers makes a pass with no Service, whose nodes are those that are both in use and lent.
func (d *driver) evictMembers(ctx context.Context, lent sets.Set[netip.Addr]) error {
	if err := d.loadInventory(ctx); err != nil {
		return err
	}
	inUse := addressesNamedBy(slices.DeleteFunc(slices.Clone(d.inventory.securityRules()), func(rule *armnetwork.SecurityRule) bool { return !d.isNodeRule(rule) }))
	for _, b := range d.inventory.balancers() {
		for _, f := range families {
			inUse = inUse.Union(membersOf(b.poolIn(b.value, f)))
		}
	}
	if lent.IsSuperset(inUse) {
		return nil
	}
	p := &pass{driver: d, members: d.membersAmong([]cloud.Node{{Machine: cloud.Machine{Addresses: inUse.Intersection(lent).UnsortedList()}}})}
	p.run(ctx)
	return joinDistinct(p.trouble)
}

func (d *driver) evictRoutes(ctx context.Context, lent sets.Set[netip.Addr]) error {
	if d.account.RouteTable.Name == "" {
		return nil
	}
	d.routing.Lock()
	defer d.routing.Unlock()
	if stale := d.routesStale.Swap(false); stale || d.routeTable == nil {
		d.routeTable = d.routeTableStore()
	}
	r := d.routeTable.converge(ctx, func(r revision[armnetwork.RouteTable]) (*armnetwork.RouteTable, sets.Set[mark]) {
		changed, next := sets.New[mark](), valueOf(r.current)
		properties := valueOf(next.Properties)
		properties.Routes = slices.DeleteFunc(slices.Clone(properties.Routes), func(route *armnetwork.Route) bool {
			return routeGoal{scope: d.scope}.owns(route) && !lent.Has(viewRoute(route).hop) && !r.heldBack.Has(upkeep)
		})
		if next.Properties = &properties; len(properties.Routes) < len(routesOf(r.current)) {
			changed.Insert(upkeep)
		}
		return &next, changed
	})
	return cmp.Or(r.err, r.failed[upkeep])
}
