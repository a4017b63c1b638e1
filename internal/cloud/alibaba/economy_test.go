package alibaba_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func (c *cluster) manyServices(count int) (services []cloud.Service) {
	c.SetQuotas(func(q *sim.Quotas) { q.Balancers, q.AttachmentsPerServer = count, count })
	for i := range count {
		services = append(services, newService(fmt.Sprint("web", i)))
	}
	return services
}

func tally(actions []string) map[string]int {
	counts := map[string]int{}
	for _, action := range actions {
		counts[action]++
	}
	return counts
}

func TestCallsGrowWithWhatChanged(t *testing.T) {
	// One more than a page of balancers.
	const count = 101
	c := newWorld(t).host("blue", 2)
	before, services, keep := c.Snapshot(), c.manyServices(count), sets.New[types.UID]()
	for _, s := range services {
		keep.Insert(s.UID)
	}
	c.sync(services...)
	sync := func() {
		c.sync(services...)
		equal(t, c.Prune(t.Context(), keep), nil)
	}
	equal(t, c.calls(sync), nil)
	c.addNode("new")
	equal(t, c.calls(sync), slices.Repeat([]string{"AddVServerGroupBackendServers"}, count))
	c.nodes = c.nodes[1:]
	equal(t, c.calls(sync), slices.Repeat([]string{"RemoveVServerGroupBackendServers"}, count))
	c.Forget()
	equal(t, tally(c.calls(sync)), map[string]int{
		"DescribeLoadBalancers": 3, "DescribeAccessControlLists": 1, "DescribeLoadBalancerListeners": 11,
		"DescribeVServerGroups": count, "DescribeVServerGroupAttribute": count,
	})
	c.restart()
	equal(t, c.Prune(t.Context(), nil), nil)
	equal(t, c.Snapshot(), before)
}

func TestNodeCostsOneWritePerGroupOfAReusedBalancer(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	id, _ := c.lend()
	services := []cloud.Service{reusing(id, "a"), onPort(reusing(id, "b"), 1)}
	services[0].Spec.LoadBalancerSourceRanges = ranges(0, 1)
	c.sync(services...)
	c.addNode("new")
	equal(t, tally(c.calls(func() { c.sync(services...) })), map[string]int{"AddVServerGroupBackendServers": 2})
}

func TestThreeServicesAreWorkedOnAtOnce(t *testing.T) {
	worksOnAtOnce(newWorld(t).host("blue", 1), 3)
}

func TestConcurrencyCanBeRaised(t *testing.T) {
	worksOnAtOnce(newWorld(t).host("blue", 1, func(config *cloud.Config) { config.Concurrency = 4 }), 4)
}

func worksOnAtOnce(c *cluster, want int) {
	t := c.t
	services, proceed, done := c.manyServices(5), make(chan struct{}), make(chan struct{})
	var reported atomic.Int32
	go func() {
		defer close(done)
		c.Balance(t.Context(), services, c.nodes, func(types.UID, cloud.Outcome) {
			reported.Add(1)
			<-proceed
		})
	}()
	c.eventually("the first reports", func() bool { return int(reported.Load()) >= want })
	created := slices.DeleteFunc(c.Journal().Calls(), func(call cloudsim.Call) bool { return call.Action != "CreateLoadBalancer" })
	equal(t, len(created), want)
	close(proceed)
	<-done
	equal(t, reported.Load(), 5)
}
