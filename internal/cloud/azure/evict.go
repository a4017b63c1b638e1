package azure

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

func (d *driver) Evict(ctx context.Context, machines []cloud.Machine) (err error) {
	defer d.api.meter.operation("evict")(&err)
	var addresses []netip.Addr
	for _, machine := range machines {
		addresses = append(addresses, machine.Addresses...)
	}
	lent := membersAt(addresses)
	p := &pass{driver: d, members: lent, shrinkOnly: true}
	p.run(ctx)
	return errors.Join(joinDistinct(p.trouble), d.evictRoutes(ctx, lent))
}

func (d *driver) evictRoutes(ctx context.Context, lent members) error {
	if d.account.RouteTable.Name == "" {
		return nil
	}
	d.routing.Lock()
	defer d.routing.Unlock()
	r := d.convergeRoutes(ctx, func(r revision[armnetwork.RouteTable]) (*armnetwork.RouteTable, sets.Set[mark]) {
		changed, next := sets.New[mark](), valueOf(r.current)
		properties := valueOf(next.Properties)
		properties.Routes = slices.DeleteFunc(slices.Clone(properties.Routes), func(route *armnetwork.Route) bool {
			return routeGoal{scope: d.scope}.owns(route) && !lent.has(viewRoute(route).hop) && !r.heldBack.Has(upkeep)
		})
		if next.Properties = &properties; len(properties.Routes) < len(routesOf(r.current)) {
			changed.Insert(upkeep)
		}
		return &next, changed
	})
	return cmp.Or(r.err, r.failed[upkeep])
}
