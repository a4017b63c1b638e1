package azure

import (
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

func (s *Sim) admitRules(lb *armnetwork.LoadBalancer) *refusal {
	frontends, backends := map[string]string{}, map[string]*armnetwork.LoadBalancingRule{}
	for _, rule := range lb.Properties.LoadBalancingRules {
		if err := s.admitRule(rule, *lb.SKU.Name); err != nil {
			return err
		}
		p := rule.Properties
		frontend := fmt.Sprintf("%s %s %d", key(referenced(p.FrontendIPConfiguration)), *p.Protocol, *p.FrontendPort)
		if other, taken := frontends[frontend]; taken {
			return invalid("RulesUseSameFrontendPortAndProtocol", "Rules %s and %s use the same frontend, protocol and port.", other, *rule.ID)
		}
		frontends[frontend] = *rule.ID
		if p.BackendAddressPool == nil {
			continue
		}
		backend := fmt.Sprintf("%s %s %d", key(referenced(p.BackendAddressPool)), *p.Protocol, *p.BackendPort)
		if other := backends[backend]; other != nil && !*p.EnableFloatingIP {
			return invalid("RulesUseSameBackendPortProtocolAndPool",
				"Rules %s and %s have floating IP off and use the same protocol, backend port and pool.", *other.ID, *rule.ID)
		}
		if !*p.EnableFloatingIP {
			backends[backend] = rule
		}
	}
	return nil
}

func (s *Sim) admitRule(rule *armnetwork.LoadBalancingRule, sku armnetwork.LoadBalancerSKUName) *refusal {
	p := rule.Properties
	// Azure shows the pool in both fields, whichever was written.
	if p.BackendAddressPool == nil && len(p.BackendAddressPools) > 0 {
		p.BackendAddressPool = p.BackendAddressPools[0]
	}
	if p.BackendAddressPool != nil {
		p.BackendAddressPools = []*armnetwork.SubResource{p.BackendAddressPool}
	}
	orDefault(&p.EnableFloatingIP, false)
	orDefault(&p.DisableOutboundSnat, false)
	orDefault(&p.LoadDistribution, armnetwork.LoadDistributionDefault)
	front := value(p.FrontendPort)
	back, idle := orDefault(&p.BackendPort, front), orDefault(&p.IdleTimeoutInMinutes, 4)
	maxIdle := int32(100)
	if s.behavior.AzureStack {
		maxIdle = 30
	}
	switch {
	case !oneOf(p.Protocol, armnetwork.TransportProtocolTCP, armnetwork.TransportProtocolUDP):
		return malformed("Rule %s has protocol %q. Use Tcp or Udp.", *rule.ID, value(p.Protocol))
	case front < 1 || front > 65534 || back < 1 || back > 65535:
		return invalid("PortValueOutOfRange", "Rule %s needs a frontend port from 1 to 65534 and a backend port from 1 to 65535.", *rule.ID)
	case idle < 4 || idle > maxIdle:
		return invalid("LoadBalancerRuleIdleTimeoutOutOfRange", "The idle timeout of rule %s must be 4 to %d minutes.", *rule.ID, maxIdle)
	case !oneOf(p.LoadDistribution, armnetwork.PossibleLoadDistributionValues()...):
		return malformed("Rule %s has the unknown load distribution %q.", *rule.ID, *p.LoadDistribution)
	case orDefault(&p.EnableTCPReset, false) && sku != armnetwork.LoadBalancerSKUNameStandard:
		return invalid("TcpResetNotSupportedForBasicSku", "Rule %s enables TCP reset, which needs the Standard SKU.", *rule.ID)
	}
	return nil
}

func admitProbe(probe *armnetwork.Probe) *refusal {
	p := probe.Properties
	port, path := value(p.Port), value(p.RequestPath)
	interval := orDefault(&p.IntervalInSeconds, 15)
	count, threshold := orDefault(&p.NumberOfProbes, 2), orDefault(&p.ProbeThreshold, 1)
	switch {
	case !oneOf(p.Protocol, armnetwork.PossibleProbeProtocolValues()...):
		return malformed("Probe %s has protocol %q. Use Tcp, Http or Https.", *probe.ID, value(p.Protocol))
	case port < 1 || port > 65535:
		return invalid("PortValueOutOfRange", "The port of probe %s must be 1 to 65535.", *probe.ID)
	case *p.Protocol == armnetwork.ProbeProtocolTCP && path != "":
		return invalid("ProbeRequestPathMustBeNullForTcp", "Probe %s is a TCP probe and cannot have a request path.", *probe.ID)
	case *p.Protocol != armnetwork.ProbeProtocolTCP && (path == "" || strings.ContainsAny(path, " \t\r\n")):
		return invalid("ProbeRequestPathIsRequired", "Probe %s needs a request path with no spaces.", *probe.ID)
	case interval < 5 || min(count, threshold) < 1 || int64(interval)*int64(max(count, threshold)) > 120:
		return invalid("ProbeIntervalIsOutOfRange",
			"Probe %s needs an interval of at least 5 seconds, and the interval times the count must not exceed 120.", *probe.ID)
	}
	return nil
}
