package azure_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestAServiceComesAndGoesUnderTheVendorsNames(t *testing.T) {
	c := newWorld(t).tenant("red")
	before, web := c.Snapshot(), service("web")
	equal(t, "writes", c.writesOf(func() { equal(t, "changed", c.try(web).Changed, true) }), []string{putIP, putBalancer, putGroup})
	layout, mark := c.layout(), markOf(web)
	equal(t, "names", []string{
		c.balancerNames()[0], *layout.BackendAddressPools[0].Name, *layout.FrontendIPConfigurations[0].Name,
		*layout.LoadBalancingRules[0].Name, *layout.Probes[0].Name, *c.PublicIPs()[0].Name,
	}, []string{"red", "red", mark, mark + "-TCP-18080", mark + "-TCP-18080", "red-" + mark})
	equal(t, "changed at rest", c.try(web).Changed, false)
	c.rests(web)
	equal(t, "writes", c.writesOf(func() { c.restart().serve(removed(web)) }), []string{deleteBalancer, putGroup, deleteIP})
	equal(t, "account", c.Snapshot(), before)
	c.rests(removed(web))
}

func TestRulesAndProbesFollowTheService(t *testing.T) {
	c := newWorld(t).tenant("red")
	const probe = "load-balancer-health-probe-"
	web := service("web")
	local := edited(web, func(spec *corev1.ServiceSpec) {
		spec.ExternalTrafficPolicy, spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, healthPort
	})
	for _, test := range []struct {
		service cloud.Service
		want    string
	}{
		{web, "4m reset=true, Tcp 30080 5s*2"},
		{annotated(web, "load-balancer-tcp-idle-timeout= 100\n", "load-balancer-disable-tcp-reset=TRUE"), "100m reset=false, Tcp 30080 5s*2"},
		{annotated(web, probe+"request-path=/ready", probe+"interval=10", probe+"num-of-probe=3"), "4m reset=true, Http 30080/ready 10s*3"},
		{annotated(web, probe+"protocol=https"), "4m reset=true, Https 30080/ 5s*2"},
		{annotated(web, probe+"protocol=tcp", probe+"request-path=/ready"), "4m reset=true, Tcp 30080 5s*2"},
		{annotated(web, probe+"interval=10", "service.beta.kubernetes.io/port_18080_health-probe_interval=20"), "4m reset=true, Tcp 30080 20s*2"},
		{local, "4m reset=true, Http 31000/healthz 5s*2"},
		{annotated(local, probe+"request-path=/healthz"), "4m reset=true, Http 31000/healthz 5s*2"},
		{annotated(local, probe+"request-path=/ready"), "4m reset=true, Http 30080/ready 5s*2"},
	} {
		c.serve(test.service)
		equal(t, "probes", len(c.layout().Probes), 1)
		r, p := c.layout().LoadBalancingRules[0].Properties, c.layout().Probes[0].Properties
		equal(t, "settings", fmt.Sprintf("%dm reset=%t, %s %d%s %ds*%d", *r.IdleTimeoutInMinutes, *r.EnableTCPReset,
			*p.Protocol, *p.Port, ptr.Deref(p.RequestPath, ""), *p.IntervalInSeconds, *p.ProbeThreshold), test.want)
		c.rests(test.service)
	}
}

func TestSwitchingBetweenPublicAndInternal(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	web := service("web")
	c.serve(web)
	address := c.serve(annotated(web, internal))[0]
	equal(t, "balancers", c.balancerNames(), []string{"red-internal"})
	equal(t, "public IPs and security rules", len(c.PublicIPs())+len(c.SecurityRules()), 0)
	c.reaches(c.loopback.NewHost(), address, servicePort, "red-1:18080")
	c.answers(c.serve(web)...)
	equal(t, "balancers", c.balancerNames(), []string{"red"})
}

func TestAnInternalServiceChoosesItsSubnetAndAddress(t *testing.T) {
	w := newWorld(t)
	subnet := strings.Repeat("s", 80)
	address := must(w.AddSubnet(subnet))(t).Addr().Next().Next().Next().Next().Next().String()
	c := w.tenant("red", allow(v1alpha1.CloudAllowance{Subnets: []string{subnet}, Addresses: []string{address}}))
	web := edited(service("web", internal), func(spec *corev1.ServiceSpec) {
		spec.Ports = append(spec.Ports, corev1.ServicePort{Port: servicePort + 1, NodePort: nodePort + 1})
	})
	c.serve(web)
	web = pinned(annotated(web, "load-balancer-internal-subnet="+subnet), " "+address)
	equal(t, "address", c.serve(web), []string{address})
	frontends := c.layout().FrontendIPConfigurations
	equal(t, "frontends and rules", []int{len(frontends), len(c.layout().LoadBalancingRules)}, []int{1, 2})
	equal(t, "name", (*frontends[0].Name)[:36], markOf(web)+"-sss")
	equal(t, "allocation", *frontends[0].Properties.PrivateIPAllocationMethod, armnetwork.IPAllocationMethodStatic)
	c.rests(web)
}

func TestIPv6AndDualStack(t *testing.T) {
	c := newWorld(t).tenant("red")
	before := c.Snapshot()
	for _, annotations := range [][]string{nil, {internal}, {noFloating, "dns-label-name=web"}} {
		web := service("web", annotations...)
		for _, families := range [][]corev1.IPFamily{{"IPv6"}, {"IPv6", "IPv4"}, {"IPv4"}} {
			web = withFamilies(web, families...)
			outcome := c.try(web)
			succeeds(t, outcome.Err)
			equal(t, "addresses in IPv6", each(outcome.Ingress, func(i corev1.LoadBalancerIngress) bool { return netip.MustParseAddr(i.IP).Is6() }),
				each(families, func(f corev1.IPFamily) bool { return f == "IPv6" }))
			pools := each(c.layout().BackendAddressPools, func(p *armnetwork.BackendAddressPool) string {
				return *p.Name + " " + *p.Properties.LoadBalancerBackendAddresses[0].Properties.IPAddress
			})
			equal(t, "pools", pools, each(families, func(f corev1.IPFamily) string {
				return map[corev1.IPFamily]string{"IPv4": "red " + c.nodes[0].Addresses[0].String(), "IPv6": "red-IPv6 " + c.nodes[0].Addresses[1].String()}[f]
			}))
			c.rests(web)
		}
		c.serve(removed(web))
		equal(t, "account", c.Snapshot(), before)
	}
}

func TestExcludedNodesLeaveThePoolAndReturn(t *testing.T) {
	c := newWorld(t).tenant("red")
	c.nodes = append(c.nodes, cloud.Node{Machine: cloud.Machine{Name: "not-a-machine"}, Ready: true})
	web := service("web")
	for key, value := range map[string]string{
		corev1.LabelNodeExcludeBalancers: "", "kubernetes.azure.com/managed": "false",
		"node-role.kubernetes.io/master": "", "node-role.kubernetes.io/control-plane": "",
	} {
		c.nodes[0].Labels = map[string]string{key: value}
		equal(t, "warnings with "+key, reasons(c.try(web)), []string{cloud.ReasonNoBackends})
		equal(t, "members with "+key, c.poolMembers(), nil)
		c.nodes[0].Labels = nil
		equal(t, "warnings", reasons(c.try(web)), nil)
		equal(t, "members", c.poolMembers(), []string{c.nodes[0].Addresses[0].String()})
	}
}

func TestControlPlaneNodesJoinOnRequest(t *testing.T) {
	c := newWorld(t).tenant("red", host, func(config *cloud.Config) { config.Settings.Azure.IncludeControlPlaneNodes = true })
	c.nodes = append(c.nodes, c.node("red-2"))
	c.nodes[0].Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	c.nodes[1].Labels = map[string]string{"node-role.kubernetes.io/control-plane": "", corev1.LabelNodeExcludeBalancers: ""}
	c.serve(service("web"))
	equal(t, "members", c.poolMembers(), []string{addressOf(c.nodes[0])})
}

func TestMachinesOfAnyKindJoinWithoutBeingWritten(t *testing.T) {
	c := newWorld(t).tenant("red")
	for _, vm := range []sim.VM{{ScaleSet: "workers"}, {AvailabilitySet: "old", ResourceGroup: "elsewhere"}} {
		vm.Name, vm.Addresses = vm.ScaleSet+vm.AvailabilitySet, []netip.Addr{c.loopback.NewHost()}
		c.nodes = append(c.nodes, cloud.Node{Machine: cloud.Machine{Name: vm.Name, Addresses: vm.Addresses, ProviderID: c.AddVM(vm)}})
	}
	var address string
	equal(t, "writes", c.writesOf(func() { address = c.listening().serve(service("web"))[0] }), []string{putIP, putBalancer, putGroup})
	for _, node := range c.nodes {
		c.reaches(c.loopback.Outsider(1), address, servicePort, node.Name+":18080")
	}
}

func TestTheRuleLimitRefusesOnlyWhatGrows(t *testing.T) {
	c := newWorld(t).tenant("red", func(config *cloud.Config) { config.Settings.Azure.MaxRules = 2 })
	all := services(3)
	c.serve(all[:2]...)
	c.refuses(all[2], "would have 3 rules, and the limit is 2")
	c.serve(removed(all[0]), all[2])
	c.restart(func(config *cloud.Config) { config.Settings.Azure.MaxRules = 1 }).serve(all[1:]...)
}

func TestAnInternalIPv6ServiceGoesToNodePorts(t *testing.T) {
	c := newWorld(t).tenant("red")
	equal(t, "ipMode", *c.try(withFamilies(service("web", internal), "IPv4", "IPv6")).Ingress[1].IPMode, corev1.LoadBalancerIPModeProxy)
	equal(t, "rules", each(c.layout().LoadBalancingRules, func(r *armnetwork.LoadBalancingRule) string {
		return fmt.Sprint(*r.Properties.EnableFloatingIP, *r.Properties.BackendPort)
	}), []string{"false 30080", "false 30080"})
}
