package alibaba

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

type protocol string

const (
	protocolTCP   protocol = "tcp"
	protocolUDP   protocol = "udp"
	protocolHTTP  protocol = "http"
	protocolHTTPS protocol = "https"

	maxListeners = 50
)

func (p protocol) layer7() bool { return p == protocolHTTP || p == protocolHTTPS }

// frontend is where a listener listens.
type frontend struct {
	number   int
	protocol protocol
}

// clashes tells whether only one of the two can exist on a balancer.
func (f frontend) clashes(other frontend) bool {
	return f.number == other.number && (f.protocol == protocolUDP) == (other.protocol == protocolUDP)
}

func (f frontend) String() string { return string(f.protocol) + ":" + strconv.Itoa(f.number) }

// port is a port of a Service.
type port struct {
	frontend
	spec     corev1.ServicePort
	settings settings
	// joins is the id of a group of the user's, which takes the place of one of our own.
	joins string
}

func (w *wish) parsePorts(a *annotations) {
	specs := w.service.Spec.Ports
	if len(specs) == 0 || len(specs) > maxListeners {
		a.fail(cloud.Refuse("spec.ports: there are %d, and a load balancer takes 1 to %d", len(specs), maxListeners))
		specs = nil
	}
	for _, spec := range specs {
		p := port{spec: spec, frontend: frontend{int(spec.Port), protocol(strings.ToLower(string(cmp.Or(spec.Protocol, corev1.ProtocolTCP))))}}
		switch {
		case p.protocol != protocolTCP && p.protocol != protocolUDP:
			a.fail(cloud.Refuse("spec.ports: port %d is %.10s, and a Classic Load Balancer carries only TCP and UDP", spec.Port, spec.Protocol))
		case spec.NodePort == 0 && !w.backends.pods:
			a.fail(cloud.Refuse("spec.ports: port %d has no node port; set allocateLoadBalancerNodePorts to true, or %s to eni", spec.Port, annotationBackendType))
		case slices.ContainsFunc(w.ports, func(other port) bool { return other.clashes(p.frontend) }):
			a.fail(cloud.Refuse("spec.ports: %s is there twice", p.frontend))
		}
		w.ports = append(w.ports, p)
	}
	w.parseProtocols(a)
	w.parseJoinedGroups(a)
	w.parseSettings(a)
}

// portsNumbered returns the one port with the number, or the two that differ in protocol.
func (w *wish) portsNumbered(a *annotations, name, number string) (found []*port) {
	for i := range w.ports {
		if strconv.Itoa(w.ports[i].number) == number {
			found = append(found, &w.ports[i])
		}
	}
	if len(found) == 0 {
		a.refuse(name, "the Service has no port %.20q", number)
	}
	return found
}

func (w *wish) parseProtocols(a *annotations) {
	const name = "protocol-port"
	chosen := map[frontend]bool{}
	for _, pair := range a.pairs(name, ":", "https:443") {
		wanted := protocol(strings.ToLower(pair[0]))
		if wanted != protocolTCP && wanted != protocolUDP && !wanted.layer7() {
			a.refuse(name, "%.20q is not one of http, https, tcp, udp", pair[0])
			return
		}
		ports := w.portsNumbered(a, name, pair[1])
		i := slices.IndexFunc(ports, func(p *port) bool { return p.clashes(frontend{p.number, wanted}) })
		switch {
		case i < 0:
			a.refuse(name, "the Service's port %.20s cannot carry %s", pair[1], wanted)
		case chosen[ports[i].frontend] && ports[i].protocol != wanted:
			a.refuse(name, "port %s has two protocols", pair[1])
		default:
			ports[i].protocol = wanted
			chosen[ports[i].frontend] = true
		}
	}
}

func (w *wish) parseJoinedGroups(a *annotations) {
	const name = "vgroup-port"
	for _, pair := range a.pairs(name, ":", "rsp-abc:80") {
		if w.reuse == "" {
			a.refuse(name, "a group can be joined only on a reused load balancer; set %s", w.reuseSource)
		}
		id := a.admit(a.key(name), pair[0], cloudkit.ServerGroups)
		if slices.ContainsFunc(w.ports, func(p port) bool { return p.joins == id && strconv.Itoa(p.number) != pair[1] }) {
			a.refuse(name, "the group %s is named for two ports, whose traffic it would mix", id)
		}
		for _, p := range w.portsNumbered(a, name, pair[1]) {
			if p.joins != "" && p.joins != id {
				a.refuse(name, "port %d has two groups", p.number)
			}
			p.joins = id
		}
	}
}

// parseSettings gives each port those that apply to it, and refuses an annotation that applies to none.
func (w *wish) parseSettings(a *annotations) {
	for i := range w.ports {
		w.ports[i].settings = settings{}
	}
	for _, s := range listenerSettings {
		given, used := s.read(a, s.annotation), false
		for _, p := range w.ports {
			if !s.needs.met(p) {
				continue
			}
			used = true
			value := cmp.Or(given, w.affinity(p.protocol)[s.parameter], s.fallback)
			if value == "" {
				a.refuse(s.annotation, "it must be set for %s", s.needs.description)
			}
			p.settings[s.parameter] = value
		}
		// On layer 4 the health check is on anyway, and the vendor's examples say so with this flag.
		if given != "" && !used && (s.parameter != parameterHealthCheck || given != on) {
			a.refuse(s.annotation, "it applies only to %s", s.needs.description)
		}
		if given != "" {
			w.needListeners(a, a.key(s.annotation))
		}
	}
	if a.text("protocol-port") != "" {
		w.needListeners(a, a.key("protocol-port"))
	}
	w.checkSettings(a)
}

func (w *wish) checkSettings(a *annotations) {
	for _, p := range w.ports {
		if p.protocol.layer7() && p.settings.hashes() {
			a.refuse("scheduler", "%s applies only to TCP and UDP, and the Service has %s", p.settings[parameterScheduler], p.frontend)
		}
		if p.protocol.layer7() && p.settings[parameterSticky] == off && w.service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
			w.warn(reasonPartlyApplied, "spec.sessionAffinity has no effect on %s; use %s", p.frontend, a.key("sticky-session"))
		}
	}
	if w.ipMode() == corev1.LoadBalancerIPModeProxy && !w.backends.pods && !w.backends.everyNode &&
		slices.ContainsFunc(w.ports, func(p port) bool { return !p.protocol.layer7() }) {
		w.warn(reasonPartlyApplied, "With HTTPS on the same load balancer, nodes cannot reliably reach its TCP and UDP ports at its address; use the cluster IP, or two Services")
	}
}

func (w *wish) needListeners(a *annotations, source string) {
	if !w.managesListeners {
		a.fail(cloud.Refuse("%s: the listeners of a reused load balancer are left alone unless %s is true", source, a.key("force-override-listeners")))
	}
}

// affinity returns the defaults that stand for sessionAffinity: ClientIP.
func (w *wish) affinity(p protocol) settings {
	spec := w.service.Spec
	switch {
	case spec.SessionAffinity != corev1.ServiceAffinityClientIP || p.layer7():
		return nil
	case p == protocolUDP:
		return settings{parameterScheduler: "sch"}
	}
	seconds := int32(maxPersistence)
	if config := spec.SessionAffinityConfig; config != nil && config.ClientIP != nil && config.ClientIP.TimeoutSeconds != nil {
		seconds = min(seconds, *config.ClientIP.TimeoutSeconds)
	}
	return settings{parameterPersistence: strconv.Itoa(int(seconds))}
}

// ipMode is VIP where nodes are backends on layer 4. They cannot reach such a listener, so kube-proxy has to take
// their traffic to the pods itself. It must not where that would bypass the end of TLS.
func (w *wish) ipMode() corev1.LoadBalancerIPMode {
	layer4 := slices.ContainsFunc(w.ports, func(p port) bool { return !p.protocol.layer7() })
	endsTLS := slices.ContainsFunc(w.ports, func(p port) bool { return p.protocol == protocolHTTPS })
	if layer4 && !endsTLS && !w.backends.pods && !w.backends.everyNode {
		return corev1.LoadBalancerIPModeVIP
	}
	return corev1.LoadBalancerIPModeProxy
}
