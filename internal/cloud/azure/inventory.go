package azure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
)

// inventory is what exists. It takes two lists and one read, however many Services there are.
type inventory struct {
	// sites are the balancers that the cluster has or uses, by name in lower case.
	sites map[string]*balancer
	// listed are all the balancers in the account's group, as they were when it was read.
	listed []*armnetwork.LoadBalancer
	// publicIPs are all that the credentials can see, by id in lower case.
	publicIPs     map[string]*store[armnetwork.PublicIPAddress]
	securityGroup *store[armnetwork.SecurityGroup]
	// zones are read only once a Service wants an address.
	zones    []*string
	hasZones bool
}

type balancer struct {
	site
	*store[armnetwork.LoadBalancer]
}

func (d *driver) listBalancers(ctx context.Context) ([]*armnetwork.LoadBalancer, error) {
	return list(ctx, d.api, "load_balancers_list",
		func(c *clients) *runtime.Pager[armnetwork.LoadBalancersClientListResponse] {
			return c.balancers.NewListPager(d.group(), nil)
		},
		func(page armnetwork.LoadBalancersClientListResponse) []*armnetwork.LoadBalancer { return page.Value })
}

// listPublicIPs covers the subscription: a Service may have had its address made in any group, and no longer say so.
func (d *driver) listPublicIPs(ctx context.Context) ([]*armnetwork.PublicIPAddress, error) {
	return list(ctx, d.api, "public_ip_addresses_list_all",
		func(c *clients) *runtime.Pager[armnetwork.PublicIPAddressesClientListAllResponse] {
			return c.publicIPs.NewListAllPager(nil)
		},
		func(page armnetwork.PublicIPAddressesClientListAllResponse) []*armnetwork.PublicIPAddress {
			return page.Value
		})
}

// loadInventory reads the cloud, unless what is remembered can be trusted.
func (d *driver) loadInventory(ctx context.Context) error {
	if stale := d.inventoryStale.Swap(false); !stale && d.inventory != nil {
		return nil
	}
	d.inventory = nil
	found := &inventory{
		sites: map[string]*balancer{}, publicIPs: map[string]*store[armnetwork.PublicIPAddress]{}, securityGroup: d.securityGroupStore(),
	}
	var publicIPs []*armnetwork.PublicIPAddress
	var reads errgroup.Group
	reads.Go(func() (err error) { found.listed, err = d.listBalancers(ctx); return err })
	reads.Go(func() (err error) { publicIPs, err = d.listPublicIPs(ctx); return err })
	reads.Go(func() error { return found.securityGroup.read(ctx) })
	if err := reads.Wait(); err != nil {
		return err
	}
	for _, ip := range publicIPs {
		id, err := arm.ParseResourceID(valueOf(ip.ID))
		if err != nil {
			return fmt.Errorf("public_ip_addresses_list_all: %w", err)
		}
		found.publicIPs[lower(ip.ID)] = d.publicIPStore(id.ResourceGroupName, id.Name)
		found.publicIPs[lower(ip.ID)].remember(ip)
	}
	d.inventory = found
	for _, listed := range found.listed {
		if d.madeBalancer(listed) {
			d.balancerAt(d.ownSite(lower(listed.Name)))
		} else if at := d.borrowedSite(valueOf(listed.Name)); at.hasPartsIn(listed) {
			d.balancerAt(at)
		}
	}
	return nil
}

// balancerAt makes a balancer, which need not exist, one of the inventory's sites.
func (d *driver) balancerAt(at site) *balancer {
	key := strings.ToLower(at.name)
	if d.inventory.sites[key] == nil {
		d.inventory.sites[key] = &balancer{at, d.balancerStore(at)}
		d.inventory.sites[key].remember(d.inventory.listedAs(at.name))
	}
	return d.inventory.sites[key]
}

func (i *inventory) listedAs(name string) *armnetwork.LoadBalancer {
	return find(i.listed, func(b *armnetwork.LoadBalancer) bool { return strings.EqualFold(valueOf(b.Name), name) })
}

func (i *inventory) balancers() []*balancer {
	return slices.SortedFunc(maps.Values(i.sites), func(a, b *balancer) int { return strings.Compare(a.name, b.name) })
}

func (i *inventory) securityRules() []*armnetwork.SecurityRule {
	return securityRulesOf(i.securityGroup.value)
}

// marks are those of all the Services for which anything exists.
func (d *driver) marks() sets.Set[mark] {
	marks := sets.New[mark]()
	for _, b := range d.inventory.sites {
		marks = marks.Union(b.marksIn(b.value))
	}
	for _, ip := range d.inventory.publicIPs {
		marks.Insert(slices.Collect(maps.Keys(d.holdersOf(ip.value)))...)
	}
	for _, rule := range d.inventory.securityRules() {
		if m, ours := markAfter(d.stamp, rule.Name); ours {
			marks.Insert(m)
		}
	}
	return marks
}

func find[T any](items []*T, match func(*T) bool) *T {
	if at := slices.IndexFunc(items, match); at >= 0 {
		return items[at]
	}
	return nil
}
