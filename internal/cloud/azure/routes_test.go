package azure_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func pods(ranges ...string) func(*cloud.Config) {
	return func(config *cloud.Config) { config.Cluster.PodCIDRs = each(ranges, netip.MustParsePrefix) }
}

func to(node cloud.Node, destination string) cloud.Route {
	return cloud.Route{Node: node, Destination: netip.MustParsePrefix(destination)}
}

func (c *cluster) route(routes ...cloud.Route) map[string]error {
	c.t.Helper()
	return must(c.Route(c.t.Context(), routes))(c.t)
}

func (w *world) hasRoutes(want ...cloud.Route) {
	w.t.Helper()
	equal(w.t, "routes", slices.Sorted(slices.Values(each(w.Routes(), func(r *armnetwork.Route) string {
		return fmt.Sprint(*r.Properties.AddressPrefix, " ", *r.Properties.NextHopType, " ", *r.Properties.NextHopIPAddress)
	}))), slices.Sorted(slices.Values(each(want, func(r cloud.Route) string {
		hop := slices.IndexFunc(r.Node.Addresses, func(a netip.Addr) bool { return a.Is4() == r.Destination.Addr().Is4() })
		return fmt.Sprint(r.Destination, " VirtualAppliance ", r.Node.Addresses[hop])
	}))))
}

func TestRoutesChangeInOneWrite(t *testing.T) {
	c := newWorld(t).tenant("red", pods("10.1.0.0/16", "fd10::/48"))
	first, second, unmanaged := c.nodes[0], c.node("red-2"), c.node("red-3")
	unmanaged.Labels = map[string]string{"kubernetes.azure.com/managed": "false"}
	for _, routes := range [][]cloud.Route{
		{to(first, "10.1.1.0/24"), to(first, "fd10:0:0:1::/64"), to(second, "10.1.2.0/24")},
		{to(second, "10.1.1.0/24")},
		nil,
	} {
		equal(t, "writes", c.writesOf(func() { equal(t, "errors", c.route(append(routes, to(unmanaged, "10.1.3.0/24"))...), nil) }), []string{putRoutes})
		c.hasRoutes(routes...)
		equal(t, "calls at rest", c.callsOf(func() { c.route(routes...) }), nil)
		c.Forget()
		equal(t, "calls after Forget", c.callsOf(func() { c.route(routes...) }), []string{"GET routeTables"})
	}
}

func TestABadRouteBlocksNoOther(t *testing.T) {
	c := newWorld(t).tenant("red", pods("10.1.0.0/16"))
	good := to(c.nodes[0], "10.1.1.0/24")
	c.route(good)
	c.SetQuotas(func(q *sim.Quotas) { q.Routes = 2 })
	second := to(c.node("second"), "10.1.2.0/24")
	failed := c.route(good, second, to(c.node("third"), "10.1.3.0/24"), to(c.node("outside"), "10.2.0.0/24"), to(c.node("wide"), "10.0.0.0/8"),
		to(c.node("a-copy"), "10.1.1.0/24"), to(cloud.Node{Machine: cloud.Machine{Name: "made-up"}}, "10.1.4.0/24"))
	says := map[string]string{
		"third": "Cannot have more than 2", "outside": "outside the cluster's pod ranges", "wide": "outside the cluster's pod ranges",
		"a-copy": "already leads 10.1.1.0/24, or a part of it, elsewhere", "made-up": "is not a machine of this cluster",
	}
	for node, text := range says {
		fails(t, failed[node], text)
	}
	equal(t, "errors", len(failed), len(says))
	c.hasRoutes(good, second)
}

func TestAnotherClustersRouteIsNeverReplaced(t *testing.T) {
	w := newWorld(t)
	red, blue := w.tenant("red", pods("10.1.0.0/16")), w.tenant("blue", pods("10.1.0.0/16"))
	machine := red.nodes[0]
	old, moved := to(machine, "10.1.1.0/24"), to(machine, "10.1.2.0/24")
	red.route(old)
	fails(t, blue.route(old)[machine.Name], "already leads")
	equal(t, "errors", blue.route(moved), nil)
	w.hasRoutes(old, moved)
	blue.route()
	w.hasRoutes(old)
	fails(t, blue.route(old)[machine.Name], "already leads")
	red.route()
	equal(t, "errors once the range is free", blue.route(old), nil)
	w.hasRoutes(old)
}

func TestRoutesUnderTheVendorsNamesAreTakenOver(t *testing.T) {
	c := newWorld(t).tenant("red", pods("10.1.0.0/16"))
	first, second, unknown := to(c.nodes[0], "10.1.1.0/24"), to(c.node("red-2"), "10.1.2.0/24"), to(c.node("vpn"), "10.1.9.0/24")
	for name, route := range map[string]cloud.Route{"red-1": first, "red-2____1012024": second, "vpn": unknown} {
		succeeds(t, c.AddRoute(name, route.Destination, route.Node.Addresses[0]))
	}
	equal(t, "errors", c.route(first, second), nil)
	c.hasRoutes(first, second, unknown)
	c.route()
	c.hasRoutes(unknown)
}

func TestRoutesNeedATable(t *testing.T) {
	c := newWorld(t).tenant("red", pods("10.1.0.0/16"), func(config *cloud.Config) { config.Settings.Azure.RouteTable = v1alpha1.AzureResource{} })
	c.route()
	routes := []cloud.Route{to(c.nodes[0], "10.1.1.0/24")}
	_, err := c.Route(t.Context(), routes)
	fails(t, err, "set azure.routeTable")
	c.restart(func(config *cloud.Config) { config.Settings.Azure.RouteTable.Name = "absent" })
	fails(t, c.route(routes...)["red-1"], "route table kubenest/absent does not exist")
}

func TestNoPartOfAnotherClustersRangeIsTaken(t *testing.T) {
	w := newWorld(t)
	red, blue := w.tenant("red", pods("10.1.0.0/16")), w.tenant("blue", pods("10.1.0.0/16"))
	reds, firewall := to(red.nodes[0], "10.1.1.0/24"), to(w.node("firewall"), "10.0.0.0/8")
	succeeds(t, w.AddRoute("firewall", firewall.Destination, firewall.Node.Addresses[0]))
	blue.route() // What Blue remembers is from before Red's route.
	equal(t, "errors within an admin's route", red.route(reds), nil)
	for _, overlapping := range []string{"10.1.1.128/25", "10.1.0.0/23"} {
		fails(t, blue.route(to(blue.nodes[0], overlapping))["blue-1"], "already leads "+overlapping)
		w.hasRoutes(reds, firewall)
	}
}
