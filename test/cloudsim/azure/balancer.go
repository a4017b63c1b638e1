package azure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

func newBalancers(s *Sim) *collection[armnetwork.LoadBalancer] {
	c := &collection[armnetwork.LoadBalancer]{
		sim: s, segment: "loadBalancers", records: map[string]*record[armnetwork.LoadBalancer]{},
		outline: balancerOutline, admit: s.admitBalancer, provision: s.provisionFrontends, link: linkBalancer,
	}
	c.children = childServers{"backendaddresspools": child[armnetwork.LoadBalancer, armnetwork.BackendAddressPool]{
		parent: c, part: poolPart,
		list: func(lb *armnetwork.LoadBalancer) *[]*armnetwork.BackendAddressPool {
			return &lb.Properties.BackendAddressPools
		},
	}.serve}
	return c
}

func balancerOutline(lb *armnetwork.LoadBalancer) outline {
	p := present(&lb.Properties)
	return outline{
		part:     part{&lb.ID, &lb.Name, &lb.Type, &lb.Etag, &p.ProvisioningState},
		location: &lb.Location, guid: &p.ResourceGUID, tags: &lb.Tags,
		children: []childList{
			childrenOf("frontendIPConfigurations", &p.FrontendIPConfigurations, func(c *armnetwork.FrontendIPConfiguration) part {
				return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
			}),
			childrenOf("backendAddressPools", &p.BackendAddressPools, poolPart),
			childrenOf("probes", &p.Probes, func(c *armnetwork.Probe) part {
				return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
			}),
			childrenOf("loadBalancingRules", &p.LoadBalancingRules, func(c *armnetwork.LoadBalancingRule) part {
				return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
			}),
			childrenOf("inboundNatRules", &p.InboundNatRules, func(c *armnetwork.InboundNatRule) part {
				return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
			}),
			childrenOf("outboundRules", &p.OutboundRules, func(c *armnetwork.OutboundRule) part {
				return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
			}),
		},
	}
}

func poolPart(c *armnetwork.BackendAddressPool) part {
	return part{&c.ID, &c.Name, &c.Type, &c.Etag, &present(&c.Properties).ProvisioningState}
}

func (s *Sim) admitBalancer(lb, old *armnetwork.LoadBalancer) *refusal {
	sku := present(&lb.SKU)
	orDefault(&sku.Name, armnetwork.LoadBalancerSKUNameBasic)
	orDefault(&sku.Tier, armnetwork.LoadBalancerSKUTierRegional)
	if !oneOf(sku.Name, armnetwork.LoadBalancerSKUNameBasic, armnetwork.LoadBalancerSKUNameStandard) {
		return malformed("Load balancer %s has the unknown SKU %q.", *lb.ID, *sku.Name)
	}
	if old != nil && *old.SKU.Name != *sku.Name {
		return invalid("LoadBalancerSkuCannotBeChanged", "The SKU of load balancer %s cannot change.", *lb.ID)
	}
	before := value(value(old).Properties)
	if err := checkQuota("LoadBalancerFrontendIPConfigurationCountLimitReached", "frontend IP configurations on a load balancer",
		len(lb.Properties.FrontendIPConfigurations), len(before.FrontendIPConfigurations), s.quotas.Frontends); err != nil {
		return err
	}
	if err := checkQuota("LoadBalancerRuleCountLimitReached", "rules on a load balancer",
		len(lb.Properties.LoadBalancingRules), len(before.LoadBalancingRules), s.quotas.Rules); err != nil {
		return err
	}
	if err := s.admitFrontends(lb, before.FrontendIPConfigurations); err != nil {
		return err
	}
	for _, pool := range lb.Properties.BackendAddressPools {
		if err := s.admitPool(pool, *sku.Name); err != nil {
			return err
		}
	}
	for _, probe := range lb.Properties.Probes {
		if err := admitProbe(probe); err != nil {
			return err
		}
	}
	if err := checkReferences(lb); err != nil {
		return err
	}
	return s.admitRules(lb)
}

func (s *Sim) admitPool(pool *armnetwork.BackendAddressPool, sku armnetwork.LoadBalancerSKUName) *refusal {
	p := pool.Properties
	p.BackendIPConfigurations = nil
	if len(p.LoadBalancerBackendAddresses) > 0 && sku != armnetwork.LoadBalancerSKUNameStandard {
		return invalid("BackendAddressesNotSupportedForBasicSku", "Pool %s lists addresses, which needs the Standard SKU.", *pool.ID)
	}
	names, addresses := map[string]bool{}, map[string]bool{}
	for _, member := range p.LoadBalancerBackendAddresses {
		name, m := value(value(member).Name), value(value(member).Properties)
		if err := checkName(name); err != nil {
			return err
		}
		if err := s.checkMember(*pool.ID, m, p.VirtualNetwork); err != nil {
			return err
		}
		if names[key(name)] {
			return invalid("DuplicateResourceName", "Pool %s has two addresses named %s.", *pool.ID, name)
		}
		if addresses[key(*m.IPAddress)] {
			return invalid("DuplicateBackendAddress", "Pool %s lists %s twice.", *pool.ID, *m.IPAddress)
		}
		names[key(name)], addresses[key(*m.IPAddress)] = true, true
	}
	return nil
}

func (s *Sim) checkMember(poolID string, m armnetwork.LoadBalancerBackendAddressPropertiesFormat, network *armnetwork.SubResource) *refusal {
	addr, onPool, onAddress := address(m.IPAddress), network != nil, m.VirtualNetwork != nil || m.Subnet != nil
	network = cmp.Or(network, m.VirtualNetwork)
	switch {
	case !addr.IsValid():
		return malformed("Pool %s lists %q, which is not an IP address.", poolID, value(m.IPAddress))
	case onPool == onAddress:
		return invalid("IpBasedLbShouldHaveVnetPropertyEitherOnPoolOrBackendAddressLevel",
			"Either pool %s or its address %s must name the virtual network, and not both.", poolID, addr)
	case network != nil && !strings.EqualFold(referenced(network), virtualNetworkID):
		return dangling(referenced(network), poolID)
	case m.Subnet != nil && s.findSubnet(referenced(m.Subnet)) == nil:
		return dangling(referenced(m.Subnet), poolID)
	case !s.inVirtualNetwork(addr):
		return invalid("BackendAddressNotInVirtualNetwork", "Address %s of pool %s is outside the virtual network.", addr, poolID)
	}
	return nil
}

// ruleTargets are the frontend, the pools and the probe that a rule names.
func ruleTargets(p *armnetwork.LoadBalancingRulePropertiesFormat) []*armnetwork.SubResource {
	return append([]*armnetwork.SubResource{p.FrontendIPConfiguration, p.BackendAddressPool, p.Probe}, p.BackendAddressPools...)
}

// checkReferences refuses a rule that names what the balancer, as it is being written, does not have.
func checkReferences(lb *armnetwork.LoadBalancer) *refusal {
	segments := map[string]string{}
	for _, list := range balancerOutline(lb).children {
		for _, child := range list.parts {
			segments[key(**child.id)] = list.segment
		}
	}
	var err *refusal
	check := func(from *string, segment string, refs ...*armnetwork.SubResource) {
		for _, ref := range refs {
			if err == nil && ref != nil && segments[key(referenced(ref))] != segment {
				err = dangling(referenced(ref), *from)
			}
		}
	}
	for _, rule := range lb.Properties.LoadBalancingRules {
		check(rule.ID, "frontendIPConfigurations", present(&rule.Properties.FrontendIPConfiguration))
		check(rule.ID, "backendAddressPools", rule.Properties.BackendAddressPool)
		check(rule.ID, "backendAddressPools", rule.Properties.BackendAddressPools...)
		check(rule.ID, "probes", rule.Properties.Probe)
	}
	for _, rule := range lb.Properties.InboundNatRules {
		check(rule.ID, "frontendIPConfigurations", rule.Properties.FrontendIPConfiguration)
		check(rule.ID, "backendAddressPools", rule.Properties.BackendAddressPool)
	}
	for _, rule := range lb.Properties.OutboundRules {
		check(rule.ID, "frontendIPConfigurations", rule.Properties.FrontendIPConfigurations...)
		check(rule.ID, "backendAddressPools", rule.Properties.BackendAddressPool)
	}
	return err
}

func linkBalancer(lb *armnetwork.LoadBalancer) {
	users := map[string][]string{}
	for _, rule := range lb.Properties.LoadBalancingRules {
		for _, target := range ruleTargets(rule.Properties) {
			if id := key(referenced(target)); id != "" && !slices.Contains(users[id], *rule.ID) {
				users[id] = append(users[id], *rule.ID)
			}
		}
	}
	for _, frontend := range lb.Properties.FrontendIPConfigurations {
		frontend.Properties.LoadBalancingRules = subResources(users[key(*frontend.ID)])
	}
	for _, pool := range lb.Properties.BackendAddressPools {
		pool.Properties.LoadBalancingRules = subResources(users[key(*pool.ID)])
	}
	for _, probe := range lb.Properties.Probes {
		probe.Properties.LoadBalancingRules = subResources(users[key(*probe.ID)])
	}
}
