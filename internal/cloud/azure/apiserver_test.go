package azure_test

import (
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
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

// expose does what the operator does, and returns the address.
func (c *cluster) expose(api cloud.Service, wanted cloud.APIServer, addresses ...string) string {
	c.t.Helper()
	if api = annotated(api); wanted.Internal && wanted.Existing == "" {
		api.UID += "-internal"
	}
	c.restart(apiServer(wanted, wanted.Existing), func(config *cloud.Config) { config.Cluster.Allowance.Addresses = addresses })
	outcome := c.try(api)
	succeeds(c.t, outcome.Err)
	equal(c.t, "warnings", outcome.Warnings, nil)
	succeeds(c.t, c.Prune(c.t.Context(), sets.New(api.UID)))
	c.rests(api)
	return outcome.Ingress[0].IP
}

// usersInternalBalancer seeds an internal balancer with a frontend of its own.
func (w *world) usersInternalBalancer(name string) {
	w.t.Helper()
	subnet := sim.NetworkID(sim.ResourceGroup, "virtualNetworks", string(w.Settings().Azure.VirtualNetwork.Name)) + "/subnets/" + string(w.Settings().Azure.Subnet)
	must(w.AddLoadBalancer(sim.ResourceGroup, name, armnetwork.LoadBalancer{Properties: &armnetwork.LoadBalancerPropertiesFormat{
		FrontendIPConfigurations: []*armnetwork.FrontendIPConfiguration{{
			Name: new("front"), Properties: &armnetwork.FrontendIPConfigurationPropertiesFormat{Subnet: &armnetwork.Subnet{ID: &subnet}},
		}},
	}}))(w.t)
}

func TestAnAPIServerMovesWithoutWarningsAndLeavesNothingBehind(t *testing.T) {
	for name, ranges := range map[string][]string{"open": nil, "restricted": {"127.0.0.0/8"}} {
		t.Run(name, func(t *testing.T) {
			c := newWorld(t).tenant("api").listening()
			c.usersBalancer("first")
			c.usersBalancer("second")
			c.usersInternalBalancer("inner")
			before, api := c.Snapshot(), from(service("apiserver"), ranges...)
			for _, wanted := range []cloud.APIServer{
				{}, {Internal: true}, {Existing: "second"}, {Existing: "first"}, {Existing: "inner", Internal: true}, {Internal: true}, {},
			} {
				client, publicIPs := c.loopback.Outsider(1), 3
				if wanted.Internal {
					client, publicIPs = c.loopback.NewHost(), 2
				}
				c.reaches(client, c.expose(api, wanted), servicePort, "api-1:30080")
				var frontends, pools int
				for _, b := range c.LoadBalancers() {
					frontends, pools = frontends+len(b.Properties.FrontendIPConfigurations), pools+len(b.Properties.BackendAddressPools)
				}
				equal(t, "public IPs, frontends and pools", []int{len(c.PublicIPs()), frontends, pools}, []int{publicIPs, 4, 3})
				equal(t, "a denial", strings.Contains(strings.Join(c.securityRules(), " "), "Deny"), wanted.Internal && ranges != nil)
			}
			succeeds(t, c.Prune(t.Context(), nil))
			equal(t, "account", c.Snapshot(), before)
		})
	}
}

func TestAnAPIServerTakesAStaticPrivateAddressAlong(t *testing.T) {
	c := newWorld(t).tenant("api")
	c.usersInternalBalancer("a")
	c.usersInternalBalancer("b")
	before, api := c.Snapshot(), service("apiserver")
	address := c.expose(api, cloud.APIServer{Internal: true})
	for _, existing := range []string{"", "b", "a", ""} {
		moved := c.expose(annotated(api, "load-balancer-ipv4="+address), cloud.APIServer{Internal: true, Existing: existing}, address)
		equal(t, "address in "+existing, moved, address)
	}
	succeeds(t, c.Prune(t.Context(), nil))
	equal(t, "account", c.Snapshot(), before)
}
