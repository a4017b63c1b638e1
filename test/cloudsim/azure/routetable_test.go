package azure_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func machineRoute(name, destination string, hop netip.Addr) *armnetwork.Route {
	return &armnetwork.Route{Name: &name, Properties: &armnetwork.RoutePropertiesFormat{
		AddressPrefix: &destination, NextHopType: new(armnetwork.RouteNextHopTypeVirtualAppliance), NextHopIPAddress: new(hop.String()),
	}}
}

func (a *account) putRoutes(routes ...*armnetwork.Route) error {
	return failure(finish(a.network.NewRouteTablesClient().BeginCreateOrUpdate(a.ctx, group, azure.RouteTable, armnetwork.RouteTable{
		Location: new(azure.Location), Properties: &armnetwork.RouteTablePropertiesFormat{Routes: routes},
	}, nil)))
}

func TestRoutesReachTheNetwork(t *testing.T) {
	a := newAccount(t)
	hop := a.loopback.NewHost()
	succeeds(t, a.AddRoute("foreign", netip.MustParsePrefix("10.9.0.0/24"), hop))
	must(finish(a.network.NewRoutesClient().BeginCreateOrUpdate(a.ctx, group, azure.RouteTable, "node", *machineRoute("", "10.1.0.0/24", hop), nil)))(t)
	succeeds(t, a.AddRoute("astray", netip.MustParsePrefix("10.8.0.0/24"), a.loopback.Outsider(1)))
	equal(t, "stored routes", len(a.Routes()), 3)
	equal(t, "the network's routes", fmt.Sprint(a.loopback.Routes()), fmt.Sprintf("[{10.9.0.0/24 %s} {10.1.0.0/24 %[1]s}]", hop))

	succeeds(t, a.putRoutes())
	equal(t, "the network's routes", len(a.loopback.Routes()), 0)
}

func TestInvalidRoutesAreRefused(t *testing.T) {
	a := newAccount(t)
	hop := a.loopback.NewHost()
	for code, destination := range map[string]string{
		"RouteConflict": "10.1.0.0/24", "InvalidAddressPrefixFormat": "10.2.0.1/24", "InvalidNextHopIpAddress": "fd00::/64",
	} {
		refused(t, a.putRoutes(machineRoute("one", "10.1.0.0/24", hop), machineRoute("two", destination, hop)), http.StatusBadRequest, code)
	}
}
