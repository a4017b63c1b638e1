package azure_test

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cloud"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// usersBalancer seeds a public balancer with a rule of its own.
func (w *world) usersBalancer(name string) {
	w.t.Helper()
	w.usersIP(sim.ResourceGroup, name)
	child := func(path string) *armnetwork.SubResource {
		return &armnetwork.SubResource{ID: new(sim.NetworkID(sim.ResourceGroup, "loadBalancers", name) + path)}
	}
	must(w.AddLoadBalancer(sim.ResourceGroup, name, armnetwork.LoadBalancer{Properties: &armnetwork.LoadBalancerPropertiesFormat{
		FrontendIPConfigurations: []*armnetwork.FrontendIPConfiguration{{Name: new("front"), Properties: &armnetwork.FrontendIPConfigurationPropertiesFormat{
			PublicIPAddress: &armnetwork.PublicIPAddress{ID: new(sim.NetworkID(sim.ResourceGroup, "publicIPAddresses", name))},
		}}},
		BackendAddressPools: []*armnetwork.BackendAddressPool{{Name: new("pool")}},
		LoadBalancingRules: []*armnetwork.LoadBalancingRule{{Name: new("rule"), Properties: &armnetwork.LoadBalancingRulePropertiesFormat{
			Protocol: new(armnetwork.TransportProtocolTCP), FrontendPort: new(int32(servicePort)), BackendPort: new(int32(servicePort)),
			FrontendIPConfiguration: child("/frontendIPConfigurations/front"), BackendAddressPool: child("/backendAddressPools/pool"),
		}}},
	}}))(w.t)
}

func apiServer(wanted cloud.APIServer, allowed ...string) func(*cloud.Config) {
	return func(config *cloud.Config) {
		config.Cluster.APIServer, config.Cluster.Allowance = &wanted, &v1alpha1.CloudAllowance{LoadBalancers: allowed}
	}
}

func TestAnAPIServerHasABalancerOfItsOwnToNodePorts(t *testing.T) {
	c := newWorld(t).tenant("api", apiServer(cloud.APIServer{Internal: true})).listening()
	c.nodes[0].Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	before, friend := c.Snapshot(), c.loopback.NewHost()
	api := from(service("apiserver", "load-balancer-internal=false"), only(friend))
	ingress := c.try(api).Ingress[0]
	equal(t, "ipMode", string(*ingress.IPMode), "Proxy")
	equal(t, "balancers", c.balancerNames(), []string{"api-internal"})
	c.reaches(friend, ingress.IP, servicePort, "api-1:30080")
	c.blocks(c.loopback.NewHost(), ingress.IP)
	c.rests(api)
	succeeds(t, c.restart().Prune(t.Context(), nil))
	equal(t, "account", c.Snapshot(), before)
}

func TestAPIServersShareAnExistingBalancerAndLeaveItAsItWas(t *testing.T) {
	w := newWorld(t)
	w.usersBalancer("Shared")
	reuse := apiServer(cloud.APIServer{Existing: "shared"}, "shared")
	red, blue := w.tenant("red", reuse).listening(), w.tenant("blue", reuse).listening()
	before, api := w.Snapshot(), service("apiserver")
	redAddress := red.serve(api)[0]
	withRed := w.Snapshot()
	w.reaches(w.loopback.Outsider(1), blue.serve(api)[0], servicePort, "blue-1:30080")
	equal(t, "balancers", w.balancerNames(), []string{"Shared"})
	red.rests(api)

	blue.restart(apiServer(cloud.APIServer{})).serve(removed(api))
	equal(t, "account", w.Snapshot(), withRed)
	w.reaches(w.loopback.Outsider(1), redAddress, servicePort, "red-1:30080")
	equal(t, "address in a balancer of its own", red.restart(apiServer(cloud.APIServer{})).serve(api), []string{redAddress})
	succeeds(t, red.Prune(t.Context(), nil))
	equal(t, "account", w.Snapshot(), before)
}

func TestABalancerThatCannotBeReusedIsRefused(t *testing.T) {
	w := newWorld(t)
	w.usersBalancer("shared")
	w.tenant("blue").serve(service("web"))
	c := w.tenant("red")
	for says, option := range map[string]func(*cloud.Config){
		"may not use":            apiServer(cloud.APIServer{Existing: "shared"}),
		"has no load balancer":   apiServer(cloud.APIServer{Existing: "absent"}, "absent"),
		"was made for a cluster": apiServer(cloud.APIServer{Existing: "blue"}, "blue"),
		"set internal to false":  apiServer(cloud.APIServer{Existing: "shared", Internal: true}, "shared"),
	} {
		c.restart(option).refuses(service("apiserver"), says)
	}
}
