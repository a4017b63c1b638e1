package azure

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// affinityTime stands for Azure's hash of the client's address, which never expires.
const affinityTime = 365 * 24 * time.Hour

// applyState makes traffic flow as the resources say whose operations have succeeded.
func (s *Sim) applyState() error {
	if !s.DataPlane().Off() {
		guard := guard{firewall: s.firewall(), inside: s.virtualNetworkTag()}
		var listeners []cloudsim.Listener
		for _, rec := range s.balancers.records {
			for _, rule := range value(value(rec.live).Properties).LoadBalancingRules {
				listeners = append(listeners, s.listener(rec.live.Properties, rule.Properties, guard))
			}
		}
		s.DataPlane().Update(listeners)
	}
	return errors.Join(s.releaseAddresses(), s.Network().SetRoutes(s.routes()))
}

// guard is what decides who may pass.
type guard struct {
	firewall firewall
	inside   []netip.Prefix
}

// target finds the child that a reference names.
func target[C any](list []*C, ref *armnetwork.SubResource, idOf func(*C) *string) *C {
	if i := slices.IndexFunc(list, func(c *C) bool { return key(*idOf(c)) == key(referenced(ref)) }); i >= 0 {
		return list[i]
	}
	return nil
}

func (s *Sim) listener(lb *armnetwork.LoadBalancerPropertiesFormat, rule *armnetwork.LoadBalancingRulePropertiesFormat, g guard) cloudsim.Listener {
	frontend := target(lb.FrontendIPConfigurations, rule.FrontendIPConfiguration, func(c *armnetwork.FrontendIPConfiguration) *string { return c.ID }).Properties
	addr, public := address(frontend.PrivateIPAddress), frontend.PublicIPAddress != nil
	if public {
		addr = address(s.publicIPs.find(*frontend.PublicIPAddress.ID).shown.Properties.IPAddress)
	}
	protocol, front, floating := key(string(*rule.Protocol)), netip.AddrPortFrom(addr, uint16(*rule.FrontendPort)), *rule.EnableFloatingIP
	l := cloudsim.Listener{
		Protocol: cloudsim.Protocol(protocol), Frontend: front, Floating: floating, NoHairpin: !public,
		IdleTimeout: time.Duration(*rule.IdleTimeoutInMinutes) * time.Minute,
		Check:       healthCheck(target(lb.Probes, rule.Probe, func(c *armnetwork.Probe) *string { return c.ID })),
		Admit: func(client, destination netip.AddrPort) bool {
			if floating {
				destination = front
			}
			return (public || within(g.inside, client.Addr())) && g.firewall.admits(protocol, client, destination, public)
		},
	}
	if *rule.LoadDistribution != armnetwork.LoadDistributionDefault {
		l.Stickiness = affinityTime
	}
	port := uint16(*rule.BackendPort)
	if floating {
		port = front.Port()
	}
	pool := target(lb.BackendAddressPools, rule.BackendAddressPool, func(c *armnetwork.BackendAddressPool) *string { return c.ID })
	for _, member := range value(value(pool).Properties).LoadBalancerBackendAddresses {
		host := address(member.Properties.IPAddress)
		probed := l.Check.Kind == cloudsim.CheckNone ||
			g.firewall.admits("tcp", netip.AddrPortFrom(probeSource, 49152), netip.AddrPortFrom(host, l.Check.Port), false)
		drained := value(member.Properties.AdminState) == armnetwork.LoadBalancerBackendAddressAdminStateDown
		if host.Is6() == addr.Is6() && probed && !drained && !s.isDown(host) {
			l.Backends = append(l.Backends, cloudsim.Backend{Address: netip.AddrPortFrom(host, port), Weight: 1})
		}
	}
	return l
}

func healthCheck(probe *armnetwork.Probe) cloudsim.HealthCheck {
	if probe == nil {
		return cloudsim.HealthCheck{}
	}
	// Azure stores numberOfProbes, and heeds only probeThreshold.
	p := probe.Properties
	return cloudsim.HealthCheck{
		Kind: cloudsim.CheckKind(key(string(*p.Protocol))), Port: uint16(*p.Port), Path: value(p.RequestPath),
		Interval:         time.Duration(*p.IntervalInSeconds) * time.Second,
		HealthyThreshold: int(*p.ProbeThreshold), UnhealthyThreshold: int(*p.ProbeThreshold),
	}
}

// routes are those of the subnets' table that lead into the network. Azure stores any other next hop, and drops its packets.
func (s *Sim) routes() []cloudsim.Route {
	var routes []cloudsim.Route
	for _, route := range value(value(value(s.routeTables.find(routeTableID)).live).Properties).Routes {
		if p := route.Properties; s.inVirtualNetwork(address(p.NextHopIPAddress)) {
			routes = append(routes, cloudsim.Route{Destination: netip.MustParsePrefix(*p.AddressPrefix), NextHop: address(p.NextHopIPAddress)})
		}
	}
	return routes
}
