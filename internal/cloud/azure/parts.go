package azure

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// parts are what one Service has in a balancer. It may share the frontends with others.
type parts struct {
	frontends []*armnetwork.FrontendIPConfiguration
	rules     []*armnetwork.LoadBalancingRule
	probes    []*armnetwork.Probe
}

// partsIn returns the parts that exist, by the mark of their Service.
func (at site) partsIn(b *armnetwork.LoadBalancer) map[mark]parts {
	all, layout := map[mark]parts{}, layoutOf(b)
	frontends := map[string]*armnetwork.FrontendIPConfiguration{}
	add := func(name *string, to func(*parts)) {
		if m, ours := at.markIn(name); ours {
			p := all[m]
			to(&p)
			all[m] = p
		}
	}
	for _, frontend := range layout.FrontendIPConfigurations {
		frontends[lower(frontend.Name)] = frontend
		add(frontend.Name, func(p *parts) { p.frontends = append(p.frontends, frontend) })
	}
	for _, rule := range layout.LoadBalancingRules {
		add(rule.Name, func(p *parts) {
			p.rules = append(p.rules, rule)
			if frontend := frontends[viewRule(rule).frontend]; frontend != nil && !slices.Contains(p.frontends, frontend) {
				p.frontends = append(p.frontends, frontend)
			}
		})
	}
	for _, probe := range layout.Probes {
		add(probe.Name, func(p *parts) { p.probes = append(p.probes, probe) })
	}
	return all
}

// partsFor returns the parts that a Service should have.
func (at site) partsFor(m mark, w *wish, fronts []front) (all parts) {
	for _, front := range fronts {
		all.frontends = append(all.frontends, front.frontend)
		for _, p := range w.ports {
			rule := newRule(w, p)
			rule.Name = new(at.childName(m, w.subnet, fmt.Sprintf("-%s-%d%s", strings.ToUpper(string(p.protocol)), p.number, front.family.suffix())))
			rule.Properties.FrontendIPConfiguration = at.reference("frontendIPConfigurations", *front.frontend.Name)
			rule.Properties.BackendAddressPool = at.reference("backendAddressPools", at.poolName(front.family))
			all.rules = append(all.rules, rule)
			if p.probe == (probe{}) {
				continue
			}
			name := *rule.Name
			if p.probe.port != p.nodePort {
				name = at.childName(m, w.subnet, fmt.Sprintf("-health-%d%s", p.probe.port, front.family.suffix()))
			}
			rule.Properties.Probe = at.reference("probes", name)
			if !slices.ContainsFunc(all.probes, func(other *armnetwork.Probe) bool { return *other.Name == name }) {
				all.probes = append(all.probes, newProbe(name, p.probe))
			}
		}
	}
	return all
}

func (at site) childName(m mark, subnet, suffix string) string {
	if subnet != "" {
		subnet = "-" + subnet
	}
	return fit(at.prefix + string(m) + subnet + suffix)
}

func newRule(w *wish, p port) *armnetwork.LoadBalancingRule {
	rule := &armnetwork.LoadBalancingRulePropertiesFormat{
		Protocol: &p.protocol, FrontendPort: &p.number, BackendPort: new(w.backendPort(p)),
		EnableFloatingIP: new(w.floating), LoadDistribution: new(armnetwork.LoadDistributionDefault),
	}
	if w.affinity {
		rule.LoadDistribution = new(armnetwork.LoadDistributionSourceIP)
	}
	if p.protocol == armnetwork.TransportProtocolTCP {
		rule.IdleTimeoutInMinutes, rule.EnableTCPReset = new(w.idleMinutes), new(w.tcpReset)
	}
	return &armnetwork.LoadBalancingRule{Properties: rule}
}

func newProbe(name string, p probe) *armnetwork.Probe {
	properties := &armnetwork.ProbePropertiesFormat{
		Protocol: &p.protocol, Port: &p.port, IntervalInSeconds: &p.seconds, NumberOfProbes: &p.failures, ProbeThreshold: &p.failures,
	}
	if p.path != "" {
		properties.RequestPath = &p.path
	}
	return &armnetwork.Probe{Name: &name, Properties: properties}
}

// A view holds every setting of a child that matters, with Azure's defaults filled in. Children are compared by it.

type frontendView struct {
	publicIP, subnet string
	// family and static are those of a private frontend. static is invalid if Azure chooses the address.
	family family
	static netip.Addr
}

func viewFrontend(frontend *armnetwork.FrontendIPConfiguration) frontendView {
	p := valueOf(valueOf(frontend).Properties)
	view := frontendView{publicIP: lower(valueOf(p.PublicIPAddress).ID), subnet: lower(valueOf(p.Subnet).ID)}
	if view.subnet != "" {
		view.family = familyOfVersion(p.PrivateIPAddressVersion)
		if lower(p.PrivateIPAllocationMethod) == "static" {
			view.static = addressIn(p.PrivateIPAddress)
		}
	}
	return view
}

func privateAddress(frontend *armnetwork.FrontendIPConfiguration) netip.Addr {
	return addressIn(valueOf(valueOf(frontend).Properties).PrivateIPAddress)
}

// flow is the way that a rule leads traffic, which is all that security rules see of it.
type flow struct {
	frontend, protocol string
	port, backendPort  int32
	floating           bool
}

type ruleView struct {
	flow
	pool, probe, distribution string
	idleMinutes               int32
	tcpReset                  bool
}

func viewRule(rule *armnetwork.LoadBalancingRule) ruleView {
	p := valueOf(rule.Properties)
	view := ruleView{
		flow: flow{referenced(p.FrontendIPConfiguration), lower(p.Protocol), valueOf(p.FrontendPort), valueOf(p.BackendPort), valueOf(p.EnableFloatingIP)},
		pool: referenced(p.BackendAddressPool), probe: referenced(p.Probe), distribution: cmp.Or(lower(p.LoadDistribution), "default"),
	}
	if view.protocol == "tcp" {
		view.idleMinutes, view.tcpReset = cmp.Or(valueOf(p.IdleTimeoutInMinutes), defaultIdleMinutes), valueOf(p.EnableTCPReset)
	}
	return view
}

func viewProbe(given *armnetwork.Probe) probe {
	p := valueOf(given.Properties)
	return probe{
		protocol: probeProtocols[lower(p.Protocol)], port: valueOf(p.Port), path: valueOf(p.RequestPath),
		seconds: valueOf(p.IntervalInSeconds), failures: cmp.Or(valueOf(p.ProbeThreshold), valueOf(p.NumberOfProbes)),
	}
}
