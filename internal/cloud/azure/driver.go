// Package azure is the driver for Azure: Standard load balancers with IP-based pools, their public addresses and
// security rules, routes to pods, and the facts of virtual machines.
package azure

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type driver struct {
	scope
	api   *api
	zones zoneList

	// Balance and Prune own these.
	inventory      *inventory
	inventoryStale atomic.Bool
	served         map[mark]servedService

	routing     sync.Mutex
	routeTable  *store[armnetwork.RouteTable]
	routesStale atomic.Bool
}

// servedService is a Service as it was last served.
type servedService struct {
	uid  types.UID
	wish *wish
}

// New returns a driver for one cluster. It makes no call.
func New(config cloud.Config) (cloud.Driver, error) {
	switch {
	case config.Settings.Azure == nil:
		return nil, errors.New("the account has no azure section")
	case config.Credentials == nil:
		return nil, errors.New("the account has no credentials")
	}
	if err := config.Cluster.CheckID("the cluster id"); err != nil {
		return nil, err
	}
	api, err := newAPI(config)
	if err != nil {
		return nil, err
	}
	return &driver{scope: newScope(*config.Settings.Azure, config.Cluster), api: api, served: map[mark]servedService{}}, nil
}

func (d *driver) Forget() {
	d.inventoryStale.Store(true)
	d.routesStale.Store(true)
}

func (d *driver) Check(ctx context.Context) (err error) {
	defer d.api.meter.operation("check")(&err)
	network, subnet := d.account.VirtualNetwork, string(d.account.Subnet)
	_, err = call(ctx, d.api, "subnets_get", func(ctx context.Context, c *clients) (armnetwork.SubnetsClientGetResponse, error) {
		return c.subnets.Get(ctx, d.groupOf(network), string(network.Name), subnet, nil)
	})
	if err != nil {
		return err
	}
	group := d.securityGroupStore()
	if err := group.mustExist(ctx); err != nil {
		return err
	}
	if location := locationIn(group.value.Location); location != d.account.Location {
		return fmt.Errorf("the %s is in %s, and not in %s: correct azure.location", group.title, location, d.account.Location)
	}
	if d.account.RouteTable != (v1alpha1.AzureResource{}) {
		if err := d.routeTableStore().mustExist(ctx); err != nil {
			return err
		}
	}
	if _, err := d.listBalancers(ctx); err != nil {
		return err
	}
	_, err = d.availabilityZones(ctx)
	return err
}
