package azure_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestInvalidBalancersAreRefusedWhole(t *testing.T) {
	a := newAccount(t)
	must(a.putIP("ip", standardIP()))(t)
	must(a.putIP("basic", armnetwork.PublicIPAddress{Location: new(azure.Location)}))(t)
	host := a.loopback.NewHost()
	before := a.Snapshot()

	// draft gives short names to the parts of a valid balancer.
	type draft struct {
		*armnetwork.LoadBalancerPropertiesFormat
		front  *armnetwork.FrontendIPConfiguration
		rule   *armnetwork.LoadBalancingRulePropertiesFormat
		probe  *armnetwork.ProbePropertiesFormat
		member *armnetwork.LoadBalancerBackendAddressPropertiesFormat
	}
	addFrontend := func(frontend *armnetwork.FrontendIPConfiguration) func(draft) {
		return func(d draft) { d.FrontendIPConfigurations = append(d.FrontendIPConfigurations, frontend) }
	}
	addRule := func(name string, front, back int32) func(draft) {
		return func(d draft) { d.LoadBalancingRules = append(d.LoadBalancingRules, balancingRule(name, front, back)) }
	}
	for _, c := range []struct {
		code  string
		spoil func(draft)
	}{
		{"FrontendIPConfigHasNoSubnetOrPublicIP", func(d draft) { d.front.Properties = nil }},
		{"FrontendIPConfigHasBothSubnetAndPublicIP", func(d draft) { d.front.Properties.Subnet = &armnetwork.Subnet{} }},
		{"LoadBalancerFrontendIPConfigCannotHaveZoneWhenReferencingPublicIPAddress", func(d draft) { d.front.Zones = []*string{new("1")} }},
		{"PublicIPAndLBSkuDoNotMatch", addFrontend(publicFrontend("more", "basic"))},
		{"PublicIPAddressInUse", addFrontend(publicFrontend("more", "ip"))},
		{"LoadBalancerUsesBothSubnetAndPublicIP", addFrontend(privateFrontend("more", azure.Subnet))},
		{"InvalidResourceReference", addFrontend(publicFrontend("more", "absent"))},
		{"InvalidResourceReference", addFrontend(privateFrontend("more", "absent"))},
		{"InvalidResourceReference", func(d draft) { d.BackendAddressPools = nil }},
		{"InvalidResourceReference", func(d draft) { d.rule.FrontendIPConfiguration = nil }},
		{"InvalidResourceReference", func(d draft) { d.rule.Probe = childRef("backendAddressPools/pool") }},
		{"InvalidResourceReference", func(d draft) { d.member.VirtualNetwork.ID = new("other") }},
		{"InvalidResourceName", addRule("a:b", 1, 1)},
		{"InvalidResourceName", addRule("a/b", 1, 1)},
		{"InvalidResourceName", addRule(strings.Repeat("a", 81), 1, 1)},
		{"InvalidResourceName", func(d draft) { d.Probes = append(d.Probes, nil) }},
		{"DuplicateResourceName", addRule("RULE", 1, 1)},
		{"RulesUseSameFrontendPortAndProtocol", addRule("more", frontPort, 1)},
		{"RulesUseSameBackendPortProtocolAndPool", addRule("more", 1, backPort)},
		{"PortValueOutOfRange", addRule("more", 65535, 1)},
		{"LoadBalancerRuleIdleTimeoutOutOfRange", func(d draft) { d.rule.IdleTimeoutInMinutes = new(int32(101)) }},
		{"InvalidRequestFormat", func(d draft) { d.rule.Protocol = new(armnetwork.TransportProtocol("Sctp")) }},
		{"ProbeRequestPathMustBeNullForTcp", func(d draft) { d.probe.RequestPath = new("/") }},
		{"ProbeRequestPathIsRequired", func(d draft) { d.probe.Protocol = new(armnetwork.ProbeProtocolHTTP) }},
		{"ProbeIntervalIsOutOfRange", func(d draft) { d.probe.IntervalInSeconds = new(int32(4)) }},
		{"ProbeIntervalIsOutOfRange", func(d draft) { d.probe.NumberOfProbes = new(int32(25)) }},
		{"IpBasedLbShouldHaveVnetPropertyEitherOnPoolOrBackendAddressLevel", func(d draft) { d.member.VirtualNetwork = nil }},
		{"IpBasedLbShouldHaveVnetPropertyEitherOnPoolOrBackendAddressLevel", func(d draft) {
			d.BackendAddressPools[0].Properties.VirtualNetwork = d.member.VirtualNetwork
		}},
		{"BackendAddressNotInVirtualNetwork", func(d draft) { d.member.IPAddress = new(a.loopback.Outsider(1).String()) }},
	} {
		t.Run(c.code, func(t *testing.T) {
			lb := balancer(publicFrontend("front", "ip"), host)
			p := lb.Properties
			c.spoil(draft{p, p.FrontendIPConfigurations[0], p.LoadBalancingRules[0].Properties, p.Probes[0].Properties,
				p.BackendAddressPools[0].Properties.LoadBalancerBackendAddresses[0].Properties})
			refused(t, failure(a.putBalancer(lb)), http.StatusBadRequest, c.code)
		})
	}
	equal(t, "the account", a.Snapshot(), before)
}

func TestFloatingRulesMayShareABackendPort(t *testing.T) {
	a := newAccount(t)
	lb := internalBalancer()
	p := lb.Properties
	second := balancingRule(strings.Repeat("a", 80), frontPort, backPort)
	second.Properties.FrontendIPConfiguration = childRef("frontendIPConfigurations/second")
	second.Properties.EnableFloatingIP, p.LoadBalancingRules[0].Properties.EnableFloatingIP = new(true), new(true)
	p.FrontendIPConfigurations = append(p.FrontendIPConfigurations, privateFrontend("second", azure.Subnet))
	p.LoadBalancingRules = append(p.LoadBalancingRules, second)
	equal(t, "rules", len(must(a.putBalancer(lb))(t).Properties.LoadBalancingRules), 2)
}

func privateAddress(lb armnetwork.LoadBalancer) netip.Addr {
	return netip.MustParseAddr(*lb.Properties.FrontendIPConfigurations[0].Properties.PrivateIPAddress)
}

func TestPrivateAddressesComeFromTheirSubnet(t *testing.T) {
	a := newAccount(t)
	ranges := a.Network().Ranges()
	other := must(a.AddLoadBalancer("elsewhere", "other", armnetwork.LoadBalancer{Properties: &armnetwork.LoadBalancerPropertiesFormat{
		FrontendIPConfigurations: []*armnetwork.FrontendIPConfiguration{privateFrontend("front", azure.Subnet)},
	}}))(t)
	for code, addr := range map[string]netip.Addr{
		"PrivateIPAddressInUse":           privateAddress(*other),
		"PrivateIPAddressNotInSubnet":     a.loopback.Outsider(1),
		"PrivateIPAddressInReservedRange": ranges.IPv4.Subnet.Addr().Next(),
	} {
		refused(t, failure(a.putBalancer(balancer(staticFrontend(addr)))), http.StatusBadRequest, code)
	}
	free := privateAddress(*other).Next()
	equal(t, "the static address", privateAddress(must(a.putBalancer(balancer(staticFrontend(free))))(t)).String(), free.String())

	added := must(a.AddSubnet("added"))(t)
	subnet := must(a.network.NewSubnetsClient().Get(a.ctx, group, azure.VirtualNetwork, "added", nil))(t)
	equal(t, "the subnet's range", *subnet.Properties.AddressPrefixes[0], added.String())
	moved := privateAddress(must(a.putBalancer(balancer(privateFrontend("front", "added"))))(t))
	equal(t, "the address is in the added subnet", added.Contains(moved), true)
	succeeds(t, a.Network().Claim(free))

	six := privateFrontend("front", azure.Subnet)
	six.Properties.PrivateIPAddressVersion = new(armnetwork.IPVersionIPv6)
	equal(t, "the address is in the IPv6 range", ranges.IPv6.Subnet.Contains(privateAddress(must(a.putBalancer(balancer(six)))(t))), true)
}

func TestQuotasRefuseGrowthAlone(t *testing.T) {
	a := newAccount(t)
	lb, rule, route := internalBalancer(), allow("one", 100, "*", "*", "*"), machineRoute("one", "10.0.0.0/24", a.loopback.NewHost())
	writeAll := func() {
		must(a.putIP("ip", standardIP()))(t)
		must(a.putBalancer(lb))(t)
		succeeds(t, a.putSecurityRules(rule))
		succeeds(t, a.putRoutes(route))
	}
	writeAll()
	a.SetQuotas(func(q *azure.Quotas) { *q = azure.Quotas{SecurityAddresses: 1} })
	writeAll()

	refused(t, failure(a.putIP("more", standardIP())), http.StatusBadRequest, "PublicIPCountLimitReached")
	lb.Properties.LoadBalancingRules = append(lb.Properties.LoadBalancingRules, balancingRule("more", 1, 1))
	refused(t, failure(a.putBalancer(lb)), http.StatusBadRequest, "LoadBalancerRuleCountLimitReached")
	lb.Properties.FrontendIPConfigurations = append(lb.Properties.FrontendIPConfigurations, privateFrontend("more", azure.Subnet))
	refused(t, failure(a.putBalancer(lb)), http.StatusBadRequest, "LoadBalancerFrontendIPConfigurationCountLimitReached")
	refused(t, a.putSecurityRules(rule, allow("more", 101, "*", "*", "*")), http.StatusBadRequest, "SecurityRuleCountLimitReached")
	rule.Properties.SourceAddressPrefix, rule.Properties.SourceAddressPrefixes = nil, []*string{new("10.0.0.1"), new("10.0.0.2")}
	refused(t, a.putSecurityRules(rule), http.StatusBadRequest, "SecurityRuleAddressesLimitReached")
	refused(t, a.putRoutes(route, machineRoute("more", "10.0.1.0/24", a.loopback.NewHost())), http.StatusBadRequest, "RouteCountLimitReached")
}
