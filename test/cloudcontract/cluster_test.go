package cloudcontract

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/clouds"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// The clusters of a run. The first one's id starts the second's, which a careless match would confuse.
const first, second = 0, 1

// cluster uses a driver as the controller does.
type cluster struct {
	cloud.Cluster
	account *account
	t       *testing.T
	driver  cloud.Driver
	nodes   []cloud.Node
}

// cluster returns a tenant on these machines. All that is made for it is removed when the test ends, however it ends.
func (a *account) cluster(t *testing.T, which int, machines ...cloud.Machine) *cluster {
	t.Helper()
	// No network should use the range that is set aside for benchmarks.
	pods := netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, sha256.Sum256([]byte(a.run))[0]&^1 + byte(which), 0}), 24)
	c := &cluster{account: a, t: t, nodes: nodesOn(machines...), Cluster: cloud.Cluster{
		ID: a.run + []string{"", "-2"}[which], PodCIDRs: []netip.Prefix{pods},
		Allowance: &v1alpha1.CloudAllowance{PodCIDRs: []v1alpha1.CIDR{v1alpha1.CIDR(pods.String())}},
	}}
	c.restart()
	t.Cleanup(func() {
		c.restart()
		if err := a.try(context.WithoutCancel(a.ctx), c.removeAll); err != nil {
			t.Errorf("things of the cluster %s may be left in the account; run again with PRUNE=%s: %v", c.ID, a.run, err)
		}
	})
	return c
}

func nodesOn(machines ...cloud.Machine) []cloud.Node {
	var nodes []cloud.Node
	for _, machine := range machines {
		nodes = append(nodes, cloud.Node{Machine: machine, Ready: true})
	}
	return nodes
}

// restart replaces the driver by one that knows nothing, and keeps to the credentials of this moment.
func (c *cluster) restart() {
	c.t.Helper()
	credentials := c.account.credentials
	var err error
	c.driver, err = clouds.Open(cloud.Config{Settings: c.account.settings, Cluster: c.Cluster, Credentials: func() cloud.Credentials { return credentials }})
	must(c.t, err)
}

func (c *cluster) removeAll(ctx context.Context) error {
	return errors.Join(c.driver.Prune(ctx, nil), c.routeOnce(ctx, nil))
}

// balanceOnce puts each ingress into its Service's status, and tells whether anything was written.
func (c *cluster) balanceOnce(ctx context.Context, services []cloud.Service) (changed bool, err error) {
	var mu sync.Mutex
	outcomes := map[types.UID][]cloud.Outcome{}
	var copies []cloud.Service
	for _, s := range services {
		copies = append(copies, edited(s))
	}
	c.driver.Balance(ctx, copies, slices.Clone(c.nodes), func(uid types.UID, outcome cloud.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		outcomes[uid] = append(outcomes[uid], outcome)
	})
	for _, s := range services {
		if reports := len(outcomes[s.UID]); reports != 1 {
			c.t.Fatalf("%s was reported %d times", s.Name, reports)
		}
		outcome := outcomes[s.UID][0]
		changed = changed || outcome.Changed
		if outcome.Err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.Name, outcome.Err))
		}
		if outcome.Err == nil || len(outcome.Ingress) > 0 {
			s.Status.LoadBalancer.Ingress = outcome.Ingress
		}
	}
	return changed, err
}

func (c *cluster) balance(services ...cloud.Service) (changed bool) {
	c.t.Helper()
	must(c.t, c.account.try(c.account.ctx, func(ctx context.Context) error {
		wrote, err := c.balanceOnce(ctx, services)
		changed = changed || wrote
		return err
	}))
	return changed
}

// change expects each Service in turn to need a write.
func (c *cluster) change(services ...cloud.Service) {
	c.t.Helper()
	for _, s := range services {
		if !c.balance(s) {
			c.t.Errorf("%s is reported as unchanged", s.Name)
		}
	}
}

// rest expects that the Services need no write, and keep their addresses.
func (c *cluster) rest(services ...cloud.Service) {
	c.t.Helper()
	before := addresses(services)
	c.account.writesNothing(c.t, func() {
		if c.balance(services...) {
			c.t.Error("a change is reported at rest")
		}
	})
	if after := addresses(services); !maps.Equal(before, after) {
		c.t.Errorf("the addresses went from %v to %v at rest", before, after)
	}
}

// has tells whether the driver finds anything that was made for a Service.
func (c *cluster) has(s cloud.Service) (found bool) {
	c.t.Helper()
	must(c.t, c.account.try(c.account.ctx, func(ctx context.Context) error {
		served, err := c.driver.Served(ctx, sets.New(s.UID))
		found = served.Has(s.UID)
		return err
	}))
	return found
}

// lacks expects that a fresh driver finds nothing of a Service, and nothing to remove for it.
func (c *cluster) lacks(s cloud.Service) {
	c.t.Helper()
	c.restart()
	if c.has(s) {
		c.t.Errorf("the cloud has something for %s", s.Name)
	}
	c.rest(edited(s, removed))
}

func (c *cluster) prune(keep ...cloud.Service) {
	c.t.Helper()
	must(c.t, c.account.try(c.account.ctx, func(ctx context.Context) error { return c.driver.Prune(ctx, uids(keep)) }))
}

// routeTo leads the nth of the cluster's pod ranges to a machine.
func (c *cluster) routeTo(n int, machine cloud.Machine) cloud.Route {
	start := c.PodCIDRs[0].Addr().As4()
	start[3] = byte(n << 4)
	return cloud.Route{Node: nodesOn(machine)[0], Destination: netip.PrefixFrom(netip.AddrFrom4(start), 28)}
}

func (c *cluster) routeOnce(ctx context.Context, routes []cloud.Route) error {
	failed, err := c.driver.Route(ctx, slices.Clone(routes))
	return errors.Join(append(slices.Collect(maps.Values(failed)), err)...)
}

func (c *cluster) route(routes ...cloud.Route) {
	c.t.Helper()
	must(c.t, c.account.try(c.account.ctx, func(ctx context.Context) error { return c.routeOnce(ctx, routes) }))
}

func uids(services []cloud.Service) sets.Set[types.UID] {
	all := sets.New[types.UID]()
	for _, s := range services {
		all.Insert(s.UID)
	}
	return all
}

// addresses are by name, and those of Services that stay.
func addresses(services []cloud.Service) map[string]string {
	found := map[string]string{}
	for _, s := range services {
		if ingress := s.Status.LoadBalancer.Ingress; !s.Remove && len(ingress) > 0 {
			found[s.Name] = ingress[0].IP
		}
	}
	return found
}
