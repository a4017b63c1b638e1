package alibaba

import (
	"cmp"
	"crypto/tls"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const (
	udpIdleTimeout = 90 * time.Second
	// sourceHashLife makes stickiness stand in for a hash of the client's address.
	sourceHashLife = 1000 * time.Hour
)

// forward makes the data plane follow the stored state.
func (s *Sim) forward() {
	if s.DataPlane().Off() {
		return
	}
	var frontends []cloudsim.Listener
	for id, balancer := range s.balancers {
		for _, l := range s.listeners[id] {
			if balancer.Status == active && l.Status == running {
				frontends = append(frontends, s.frontend(balancer, l))
			}
		}
	}
	s.DataPlane().Update(frontends)
}

func (s *Sim) frontend(balancer *Balancer, l *Listener) cloudsim.Listener {
	frontend := cloudsim.Listener{
		Protocol: l.transport(), Frontend: withPort(balancer.Address, l.Port), Admit: s.admission(l), Check: l.healthCheck(),
		Stickiness: seconds(l.PersistenceTimeout), NoHairpin: l.layer4(),
		IdleTimeout: cmp.Or(seconds(l.EstablishedTimeout), seconds(l.IdleTimeout), udpIdleTimeout),
	}
	if l.Scheduler == "sch" {
		frontend.Stickiness = sourceHashLife
	}
	if l.Protocol == httpsProtocol {
		frontend.TLS = &tls.Config{Certificates: []tls.Certificate{s.certificates[l.CertificateID].pair}, MinVersion: tls.VersionTLS12}
	}
	for _, member := range s.membersBehind(l) {
		if l.Scheduler == "rr" {
			member.Weight = min(member.Weight, 1)
		}
		if address, up := s.addressOf(member); up {
			frontend.Backends = append(frontend.Backends, cloudsim.Backend{Address: address, Weight: member.Weight})
		}
	}
	return frontend
}

func (s *Sim) membersBehind(l *Listener) []Member {
	if group := s.groups[l.GroupID]; group != nil {
		return group.Members
	}
	return nil
}

func (s *Sim) ipOf(member Member) netip.Addr {
	if card := s.interfaceOf(member); card != nil && !member.ServerIP.IsValid() {
		return card.primaryAddress()
	}
	return member.ServerIP
}

func (s *Sim) addressOf(member Member) (address netip.AddrPort, up bool) {
	card := s.interfaceOf(member)
	return withPort(s.ipOf(member), member.Port), card != nil && card.up()
}

func (s *Sim) admission(l *Listener) func(client, backend netip.AddrPort) bool {
	if l.AccessListStatus != on {
		return nil
	}
	entries, white := slices.Clone(s.accessLists[l.AccessListID].Entries), l.AccessListType == "white"
	return func(client, _ netip.AddrPort) bool {
		return slices.ContainsFunc(entries, func(entry AccessEntry) bool { return entry.Range.Contains(client.Addr()) }) == white
	}
}

func (l *Listener) healthCheck() cloudsim.HealthCheck {
	check := cloudsim.HealthCheck{
		Port: uint16(l.HealthCheckConnectPort), Interval: seconds(l.HealthCheckInterval),
		Timeout:          seconds(cmp.Or(l.HealthCheckConnectTimeout, l.HealthCheckTimeout)),
		HealthyThreshold: l.HealthyThreshold, UnhealthyThreshold: l.UnhealthyThreshold,
	}
	switch {
	case l.HealthCheck == off:
		return cloudsim.HealthCheck{}
	case l.Protocol == udp:
		check.Kind = cloudsim.CheckUDP
	case l.HealthCheckType == tcp:
		check.Kind, check.Reset = cloudsim.CheckTCP, true
	default:
		check.Kind, check.Method, check.Path = cloudsim.CheckHTTP, strings.ToUpper(cmp.Or(l.HealthCheckMethod, "head")), l.HealthCheckURI
		check.Host = strings.TrimPrefix(l.HealthCheckDomain, "$_ip")
		for class := range strings.SplitSeq(l.HealthCheckCodes, ",") {
			check.Statuses = append(check.Statuses, int(class[len("http_")]-'0'))
		}
	}
	return check
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func withPort(address netip.Addr, port int) netip.AddrPort {
	return netip.AddrPortFrom(address, uint16(port))
}
