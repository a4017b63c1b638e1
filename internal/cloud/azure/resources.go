package azure

import (
	"context"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// valueOf reads through the SDK's pointers, any of which may be nil.
func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func (d *driver) securityGroupStore() *store[armnetwork.SecurityGroup] {
	group, name := d.groupOf(d.account.SecurityGroup), string(d.account.SecurityGroup.Name)
	s := &store[armnetwork.SecurityGroup]{title: fmt.Sprintf("security group %s/%s", group, name), volatile: true}
	s.state = func(g *armnetwork.SecurityGroup) *armnetwork.ProvisioningState {
		return valueOf(g.Properties).ProvisioningState
	}
	s.get = func(ctx context.Context) (*armnetwork.SecurityGroup, error) {
		return call(ctx, d.api, "security_groups_get", func(ctx context.Context, c *clients) (*armnetwork.SecurityGroup, error) {
			got, err := c.securityGroups.Get(ctx, group, name, nil)
			return &got.SecurityGroup, err
		})
	}
	s.put = func(ctx context.Context, current, next *armnetwork.SecurityGroup) (*armnetwork.SecurityGroup, error) {
		if current == nil {
			return nil, s.missing()
		}
		got, err := write(ctx, d.api, "security_groups_create_or_update", current.Etag,
			func(ctx context.Context, c *clients) (*runtime.Poller[armnetwork.SecurityGroupsClientCreateOrUpdateResponse], error) {
				return c.securityGroups.BeginCreateOrUpdate(ctx, group, name, *next, nil)
			})
		return &got.SecurityGroup, err
	}
	return s
}

func (d *driver) routeTableStore() *store[armnetwork.RouteTable] {
	group, name := d.groupOf(d.account.RouteTable), string(d.account.RouteTable.Name)
	s := &store[armnetwork.RouteTable]{title: fmt.Sprintf("route table %s/%s", group, name), volatile: true}
	s.state = func(t *armnetwork.RouteTable) *armnetwork.ProvisioningState {
		return valueOf(t.Properties).ProvisioningState
	}
	s.get = func(ctx context.Context) (*armnetwork.RouteTable, error) {
		return call(ctx, d.api, "route_tables_get", func(ctx context.Context, c *clients) (*armnetwork.RouteTable, error) {
			got, err := c.routeTables.Get(ctx, group, name, nil)
			return &got.RouteTable, err
		})
	}
	s.put = func(ctx context.Context, current, next *armnetwork.RouteTable) (*armnetwork.RouteTable, error) {
		if current == nil {
			return nil, s.missing()
		}
		got, err := write(ctx, d.api, "route_tables_create_or_update", current.Etag,
			func(ctx context.Context, c *clients) (*runtime.Poller[armnetwork.RouteTablesClientCreateOrUpdateResponse], error) {
				return c.routeTables.BeginCreateOrUpdate(ctx, group, name, *next, nil)
			})
		return &got.RouteTable, err
	}
	return s
}

func (d *driver) publicIPStore(group, name string) *store[armnetwork.PublicIPAddress] {
	// Attaching an address to a balancer changes its etag.
	s := &store[armnetwork.PublicIPAddress]{title: fmt.Sprintf("public IP %s/%s", group, name), volatile: true}
	s.state = func(ip *armnetwork.PublicIPAddress) *armnetwork.ProvisioningState {
		return valueOf(ip.Properties).ProvisioningState
	}
	s.guard = func(ip *armnetwork.PublicIPAddress) error {
		if !d.madePublicIP(ip) {
			return notOurs(s.title)
		}
		return nil
	}
	s.get = func(ctx context.Context) (*armnetwork.PublicIPAddress, error) {
		return call(ctx, d.api, "public_ip_addresses_get", func(ctx context.Context, c *clients) (*armnetwork.PublicIPAddress, error) {
			got, err := c.publicIPs.Get(ctx, group, name, nil)
			return &got.PublicIPAddress, err
		})
	}
	s.put = func(ctx context.Context, current, next *armnetwork.PublicIPAddress) (*armnetwork.PublicIPAddress, error) {
		if next == nil {
			_, err := write(ctx, d.api, "public_ip_addresses_delete", current.Etag,
				func(ctx context.Context, c *clients) (*runtime.Poller[armnetwork.PublicIPAddressesClientDeleteResponse], error) {
					return c.publicIPs.BeginDelete(ctx, group, name, nil)
				})
			return nil, err
		}
		got, err := write(ctx, d.api, "public_ip_addresses_create_or_update", valueOf(current).Etag,
			func(ctx context.Context, c *clients) (*runtime.Poller[armnetwork.PublicIPAddressesClientCreateOrUpdateResponse], error) {
				return c.publicIPs.BeginCreateOrUpdate(ctx, group, name, *next, nil)
			})
		return &got.PublicIPAddress, err
	}
	return s
}

func (d *driver) balancerStore(at site) *store[armnetwork.LoadBalancer] {
	s := &store[armnetwork.LoadBalancer]{title: "load balancer " + at.name, volatile: at.borrowed}
	s.state = func(b *armnetwork.LoadBalancer) *armnetwork.ProvisioningState { return layoutOf(b).ProvisioningState }
	s.guard = func(b *armnetwork.LoadBalancer) error {
		if !at.borrowed && !d.madeBalancer(b) {
			return notOurs(s.title)
		}
		return nil
	}
	s.get = func(ctx context.Context) (*armnetwork.LoadBalancer, error) {
		return call(ctx, d.api, "load_balancers_get", func(ctx context.Context, c *clients) (*armnetwork.LoadBalancer, error) {
			got, err := c.balancers.Get(ctx, d.group(), at.name, nil)
			return &got.LoadBalancer, err
		})
	}
	s.put = func(ctx context.Context, current, next *armnetwork.LoadBalancer) (*armnetwork.LoadBalancer, error) {
		switch {
		case current == nil && at.borrowed:
			return nil, fmt.Errorf("the %s no longer exists", s.title)
		case next == nil:
			_, err := write(ctx, d.api, "load_balancers_delete", current.Etag,
				func(ctx context.Context, c *clients) (*runtime.Poller[armnetwork.LoadBalancersClientDeleteResponse], error) {
					return c.balancers.BeginDelete(ctx, d.group(), at.name, nil)
				})
			return nil, err
		case !s.settled || !sameButForMembers(current, next):
			got, err := write(ctx, d.api, "load_balancers_create_or_update", valueOf(current).Etag,
				func(ctx context.Context, c *clients) (*runtime.Poller[armnetwork.LoadBalancersClientCreateOrUpdateResponse], error) {
					return c.balancers.BeginCreateOrUpdate(ctx, d.group(), at.name, *next, nil)
				})
			if err != nil {
				return nil, err
			}
			current = &got.LoadBalancer
		}
		// Azure has been known to pass over the members in a write of the whole balancer, so this follows that too.
		return d.writePools(ctx, at, current, next, s.get)
	}
	return s
}

// writePools writes each of the cluster's pools whose members are not those in next.
func (d *driver) writePools(ctx context.Context, at site, current, next *armnetwork.LoadBalancer,
	get func(context.Context) (*armnetwork.LoadBalancer, error),
) (*armnetwork.LoadBalancer, error) {
	for _, f := range families {
		pool := at.poolIn(next, f)
		if pool == nil || sameMembers(pool, at.poolIn(current, f)) {
			continue
		}
		_, err := write(ctx, d.api, "backend_address_pools_create_or_update", current.Etag,
			func(ctx context.Context, c *clients) (*runtime.Poller[armnetwork.LoadBalancerBackendAddressPoolsClientCreateOrUpdateResponse], error) {
				return c.pools.BeginCreateOrUpdate(ctx, d.group(), at.name, *pool.Name, *pool, nil)
			})
		if err != nil {
			return nil, err
		}
		if current, err = get(ctx); err != nil {
			return nil, err
		}
	}
	return current, nil
}
