package alibaba_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func route(node cloud.Node, destination string) cloud.Route {
	return cloud.Route{Node: node, Destination: netip.MustParsePrefix(destination)}
}

func (c *cluster) routes() (routes []cloud.Route) {
	for i, node := range c.nodes {
		routes = append(routes, route(node, fmt.Sprintf("10.244.%d.0/24", i)))
	}
	return routes
}

func (c *cluster) route(routes ...cloud.Route) {
	c.t.Helper()
	if failed, err := c.Route(c.t.Context(), routes); err != nil || len(failed) > 0 {
		c.t.Fatal(failed, err)
	}
}

// hops returns the instance of each destination that is in force in the table.
func (w *world) hops(table string) map[string]string {
	hops := map[string]string{}
	for _, entry := range w.Routes() {
		if entry.TableID == table && entry.Status == "Available" {
			hops[entry.Destination.String()] = entry.NextHopID
		}
	}
	return hops
}

func (w *world) routeOutside(destination, machine string) {
	w.edit("CreateRouteEntry RouteTableId=%s DestinationCidrBlock=%s NextHopType=Instance NextHopId=%s", sim.RouteTableID, destination, w.InstanceID(machine))
	w.eventually("the route", func() bool { return w.hops(sim.RouteTableID)[destination] != "" })
}

func TestEveryFormOfProviderIDGetsOneRoute(t *testing.T) {
	c := newWorld(t, cloudsim.Options{NoTraffic: true, AsyncDelay: 30 * time.Millisecond}).host("blue", 5)
	c.nodes[1].ProviderID = "alicloud://" + c.nodes[1].ProviderID
	c.nodes[2].ProviderID = "alicloud:///account/" + c.nodes[2].ProviderID
	c.nodes[3].ProviderID = "alicloud:///" + sim.Zone(0) + "/" + c.InstanceID("blue3")
	c.nodes[4].ProviderID = ""
	before, want := c.Snapshot(), map[string]string{}
	for _, r := range c.routes() {
		want[r.Destination.String()] = c.InstanceID(r.Node.Name)
	}
	c.route(c.routes()...)
	equal(t, []any{c.hops(sim.RouteTableID), len(c.Journal().Writes())}, []any{want, 5})
	equal(t, c.calls(func() { c.route(c.routes()...) }), nil)
	c.restart()
	c.route(c.routes()...)
	equal(t, c.Journal().Writes(), nil)
	c.route()
	equal(t, c.Snapshot(), before)
}

func TestRoutesAreReadPastTheFirstPage(t *testing.T) {
	c := newWorld(t).host("blue", 101)
	c.route(c.routes()...)
	c.Forget()
	equal(t, tally(c.calls(func() { c.route(c.routes()...) })), map[string]int{"DescribeRouteTableList": 1, "DescribeRouteEntryList": 2})
}

func TestSeveralTablesMustBeNamed(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	second, want := c.AddRouteTable(), map[string]string{"10.244.0.0/24": c.InstanceID("blue0")}
	_, err := c.Route(t.Context(), c.routes())
	isRefusal(t, err, "has 2 route tables")

	c.config.Settings.Alibaba.RouteTableIDs = []v1alpha1.AlibabaID{sim.RouteTableID, v1alpha1.AlibabaID(second)}
	c.restart()
	c.route(c.routes()...)
	equal(t, []any{c.hops(sim.RouteTableID), c.hops(second)}, []any{want, want})

	c.config.Settings.Alibaba.RouteTableIDs = nil
	c.restart()
	c.route()
	equal(t, c.Routes(), nil)
}

func TestOnlyConflictingRoutesOfNobodyAreReplaced(t *testing.T) {
	c := newWorld(t).host("blue", 2)
	c.outsider()
	for _, destination := range []string{"10.244.0.0/24", "10.244.1.128/25", "10.244.9.0/24", "10.0.0.0/8"} {
		c.routeOutside(destination, "legacy")
	}
	c.route(c.routes()...)
	legacy := c.InstanceID("legacy")
	equal(t, c.hops(sim.RouteTableID), map[string]string{
		"10.244.0.0/24": c.InstanceID("blue0"), "10.244.1.0/24": c.InstanceID("blue1"), "10.244.9.0/24": legacy, "10.0.0.0/8": legacy,
	})
	c.route(route(c.nodes[1], "10.244.0.0/24"))
	equal(t, c.hops(sim.RouteTableID), map[string]string{"10.244.0.0/24": c.InstanceID("blue1"), "10.244.9.0/24": legacy, "10.0.0.0/8": legacy})
}

func TestTenantRoutesNothingThatIsNotItsOwn(t *testing.T) {
	w := newWorld(t)
	red, blue := w.host("red", 1), w.tenant("blue", 2, v1alpha1.CloudAllowance{PodCIDRs: []v1alpha1.CIDR{"10.244.0.0/17"}})
	mine := route(blue.nodes[1], "10.244.5.0/24")
	blue.route(mine)
	red.route(red.routes()...)
	before := w.Snapshot()
	for words, r := range map[string]cloud.Route{
		"10.244.0.0/24 overlaps a route of another cluster": route(blue.nodes[0], "10.244.0.0/24"),
		"10.244.0.0/25 overlaps a route of another cluster": route(blue.nodes[0], "10.244.0.0/25"),
		"outside the cluster's pod ranges":                  route(blue.nodes[0], "0.0.0.0/0"),
		"podCIDRs in the CloudAccount":                      route(blue.nodes[0], "10.244.200.0/24"),
		"of the node blue1":                                 route(blue.nodes[0], "10.244.5.0/24"),
		"none of the cluster's instances":                   route(cloud.Node{Machine: cloud.Machine{Name: "blue0"}}, "10.244.6.0/24"),
	} {
		failed := must(blue.Route(t.Context(), []cloud.Route{r, mine}))
		isRefusal(t, failed["blue0"], words)
		equal(t, []any{len(failed), w.Snapshot()}, []any{1, before})
	}
	blue.route()
	equal(t, w.hops(sim.RouteTableID), map[string]string{"10.244.0.0/24": w.InstanceID("red0")})
}

func TestRoutesOfExcludedNodesAreLeftAlone(t *testing.T) {
	c := newWorld(t).host("blue", 3)
	c.route(c.routes()[0])
	c.routeOutside("10.244.1.0/24", "blue1")
	before := c.Snapshot()
	for i := range c.nodes {
		c.nodes[i].Labels = map[string]string{"service.alibabacloud.com/exclude-node": "true"}
	}
	c.route(c.routes()...)
	equal(t, c.Snapshot(), before)
	c.route()
	equal(t, c.hops(sim.RouteTableID), map[string]string{"10.244.1.0/24": c.InstanceID("blue1")})
}

func TestExcludedNodeKeepsNoRouteToAnotherMachine(t *testing.T) {
	c := newWorld(t).tenant("blue", 2, v1alpha1.CloudAllowance{PodCIDRs: []v1alpha1.CIDR{"10.244.0.0/16"}})
	c.route(route(c.nodes[0], "10.244.0.0/24"))
	c.nodes[1].Labels = map[string]string{"service.alibabacloud.com/exclude-node": "true"}
	c.route(route(c.nodes[1], "10.244.0.0/24"))
	equal(t, c.Routes(), nil)
}

func TestRoutesConvergeThroughFaults(t *testing.T) {
	c := newWorld(t).host("blue", 2)
	for _, kind := range []cloudsim.FaultKind{cloudsim.LoseReply, cloudsim.FailAsync, cloudsim.Fail, cloudsim.Throttle} {
		for _, routes := range [][]cloud.Route{c.routes(), nil} {
			c.Faults().Add(cloudsim.Fault{Kind: kind, Times: 1, Match: cloudsim.IsWrite})
			if failed, err := c.Route(t.Context(), routes); err == nil && len(failed) == 0 {
				equal(t, len(c.hops(sim.RouteTableID)), len(routes))
			}
			c.route(routes...)
			equal(t, len(c.Routes()), len(routes))
		}
	}
	c.route(c.routes()...)
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Code: "InvalidRouteEntry.NotFound", Times: 1, Match: cloudsim.IsWrite})
	// The answer is not taken for a failure, nor is it believed while the route is there.
	_, err := c.Route(t.Context(), nil)
	fails(t, err, "kept the route")
}
