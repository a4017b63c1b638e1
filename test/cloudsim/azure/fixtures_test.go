package azure_test

import (
	"net/netip"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func standardIP() armnetwork.PublicIPAddress {
	return armnetwork.PublicIPAddress{
		Location: new(azure.Location), SKU: &armnetwork.PublicIPAddressSKU{Name: new(armnetwork.PublicIPAddressSKUNameStandard)},
		Properties: &armnetwork.PublicIPAddressPropertiesFormat{PublicIPAllocationMethod: new(armnetwork.IPAllocationMethodStatic)},
	}
}

func publicFrontend(name, ip string) *armnetwork.FrontendIPConfiguration {
	return &armnetwork.FrontendIPConfiguration{Name: &name, Properties: &armnetwork.FrontendIPConfigurationPropertiesFormat{
		PublicIPAddress: &armnetwork.PublicIPAddress{ID: new(azure.NetworkID(group, "publicIPAddresses", ip))},
	}}
}

func privateFrontend(name, subnet string) *armnetwork.FrontendIPConfiguration {
	return &armnetwork.FrontendIPConfiguration{Name: &name, Properties: &armnetwork.FrontendIPConfigurationPropertiesFormat{
		Subnet: &armnetwork.Subnet{ID: new(azure.NetworkID(group, "virtualNetworks", azure.VirtualNetwork) + "/subnets/" + subnet)},
	}}
}

func staticFrontend(addr netip.Addr) *armnetwork.FrontendIPConfiguration {
	frontend := privateFrontend("front", azure.Subnet)
	frontend.Properties.PrivateIPAllocationMethod = new(armnetwork.IPAllocationMethodStatic)
	frontend.Properties.PrivateIPAddress = new(addr.String())
	return frontend
}

func childRef(path string) *armnetwork.SubResource {
	return &armnetwork.SubResource{ID: new(azure.NetworkID(group, "loadBalancers", "lb") + "/" + path)}
}

func pool(members ...netip.Addr) *armnetwork.BackendAddressPool {
	p := &armnetwork.BackendAddressPoolPropertiesFormat{}
	for _, addr := range members {
		p.LoadBalancerBackendAddresses = append(p.LoadBalancerBackendAddresses, &armnetwork.LoadBalancerBackendAddress{
			Name: new(addr.String()),
			Properties: &armnetwork.LoadBalancerBackendAddressPropertiesFormat{
				IPAddress:      new(addr.String()),
				VirtualNetwork: &armnetwork.SubResource{ID: new(azure.NetworkID(group, "virtualNetworks", azure.VirtualNetwork))},
			},
		})
	}
	return &armnetwork.BackendAddressPool{Name: new("pool"), Properties: p}
}

const frontPort, backPort = 18080, 18081

func balancingRule(name string, front, back int32) *armnetwork.LoadBalancingRule {
	return &armnetwork.LoadBalancingRule{Name: &name, Properties: &armnetwork.LoadBalancingRulePropertiesFormat{
		Protocol: new(armnetwork.TransportProtocolTCP), FrontendPort: &front, BackendPort: &back, IdleTimeoutInMinutes: new(int32(30)),
		FrontendIPConfiguration: childRef("frontendIPConfigurations/front"), BackendAddressPool: childRef("backendAddressPools/pool"),
	}}
}

// balancer has one rule, from a frontend that must be named "front", and a probe that the rule does not use.
func balancer(frontend *armnetwork.FrontendIPConfiguration, members ...netip.Addr) armnetwork.LoadBalancer {
	return armnetwork.LoadBalancer{
		Location: new(azure.Location), SKU: &armnetwork.LoadBalancerSKU{Name: new(armnetwork.LoadBalancerSKUNameStandard)},
		Properties: &armnetwork.LoadBalancerPropertiesFormat{
			FrontendIPConfigurations: []*armnetwork.FrontendIPConfiguration{frontend},
			BackendAddressPools:      []*armnetwork.BackendAddressPool{pool(members...)},
			LoadBalancingRules:       []*armnetwork.LoadBalancingRule{balancingRule("rule", frontPort, backPort)},
			Probes: []*armnetwork.Probe{{Name: new("probe"), Properties: &armnetwork.ProbePropertiesFormat{
				Protocol: new(armnetwork.ProbeProtocolTCP), Port: new(int32(backPort)), IntervalInSeconds: new(int32(5)),
			}}},
		},
	}
}

func internalBalancer(members ...netip.Addr) armnetwork.LoadBalancer {
	return balancer(privateFrontend("front", azure.Subnet), members...)
}

func allow(name string, priority int32, from, to, port string) *armnetwork.SecurityRule {
	return &armnetwork.SecurityRule{Name: &name, Properties: &armnetwork.SecurityRulePropertiesFormat{
		Priority: &priority, Access: new(armnetwork.SecurityRuleAccessAllow), Direction: new(armnetwork.SecurityRuleDirectionInbound),
		Protocol: new(armnetwork.SecurityRuleProtocolTCP), SourceAddressPrefix: &from, SourcePortRange: new("*"),
		DestinationAddressPrefix: &to, DestinationPortRange: &port,
	}}
}

func deny(name string, priority int32, from string) *armnetwork.SecurityRule {
	rule := allow(name, priority, from, "*", "*")
	rule.Properties.Access = new(armnetwork.SecurityRuleAccessDeny)
	return rule
}
