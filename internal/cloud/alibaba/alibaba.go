// Package alibaba drives Alibaba Cloud: Classic Load Balancers, the routes of a VPC, and ECS instances.
//
// A Service is parsed into a wish, the account is read into an inventory, and pure functions plan the writes that
// lead from the one to the other. Each write is also made to the inventory, so the next plan needs no reads.
package alibaba

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/vpc"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type driver struct {
	scope
	api         *api
	inventory   *inventory
	servers     *servers
	router      *router
	concurrency int
}

// scope is whom a driver works for, and where.
type scope struct {
	account v1alpha1.AlibabaAccount
	cluster cloud.Cluster
}

// New returns the driver for one cluster. It makes no call.
func New(config cloud.Config) (cloud.Driver, error) {
	account := config.Settings.Alibaba
	switch {
	case account == nil:
		return nil, errors.New("the account has no alibaba settings")
	case account.Region == "" || account.VPCID == "" || account.VSwitchID == "":
		return nil, errors.New("the account needs alibaba.region, alibaba.vpcID and alibaba.vSwitchID")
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
	scope := scope{account: *account, cluster: config.Cluster}
	servers := &servers{scope: scope, api: api}
	return &driver{
		scope: scope, api: api, servers: servers, concurrency: cmp.Or(config.Concurrency, defaultConcurrency),
		inventory: newInventory(api, config.Cluster.ID),
		router:    &router{scope: scope, api: api, servers: servers},
	}, nil
}

func (d *driver) Check(ctx context.Context) error {
	request, response := vpc.CreateDescribeVpcsRequest(), vpc.CreateDescribeVpcsResponse()
	request.VpcId = string(d.account.VPCID)
	if err := d.api.call(ctx, request, response); err != nil {
		return err
	}
	if len(response.Vpcs.Vpc) == 0 {
		return cloud.Refuse("vpcID: the account has no VPC %s in %s", d.account.VPCID, d.account.Region)
	}
	if !slices.Contains(response.Vpcs.Vpc[0].VSwitchIds.VSwitchId, string(d.account.VSwitchID)) {
		return cloud.Refuse("vSwitchID: the VPC %s has no vSwitch %s", d.account.VPCID, d.account.VSwitchID)
	}
	if len(d.account.RouteTableIDs) > 0 {
		tables, err := d.api.routeTables(ctx, d.account.VPCID)
		if err != nil {
			return err
		}
		if _, err := d.chooseTables(tables); err != nil {
			return err
		}
	}
	_, err := d.api.balancersTagged(ctx, tagCluster, d.cluster.ID)
	return err
}

func (d *driver) Forget() {
	d.inventory.forgotten.Store(true)
	d.router.forgotten.Store(true)
	d.servers.forget()
}
