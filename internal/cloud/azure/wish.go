package azure

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	defaultIdleMinutes = 4
	maxIdleMinutes     = 100
	maxPort            = 65535
	// lowestNodePort keeps a tenant's security rules off the ports of its machines' own daemons, such as SSH.
	lowestNodePort = 1024
)

// wish is what a Service asks for, checked as far as it can be without the cloud.
type wish struct {
	internal, floating, affinity, tcpReset bool
	idleMinutes                            int32
	// subnet is empty for the account's own.
	subnet     string
	group      string
	dnsLabel   string
	tags       tags
	addresses  []addressWish
	additional []netip.Addr
	ports      []port
	sources    sources
}

// addressWish asks for a frontend of one family. It may name the address, or the public IP that has it.
type addressWish struct {
	family   family
	address  netip.Addr
	publicIP string
	// source is the field or annotation that named either.
	source string
}

type port struct {
	protocol         armnetwork.TransportProtocol
	number, nodePort int32
	probe            probe
}

// backendPort is where packets for p arrive on a node.
func (w *wish) backendPort(p port) int32 {
	if w.floating {
		return p.number
	}
	return p.nodePort
}

func (s scope) parse(service *corev1.Service) (*wish, []cloud.Warning, error) {
	a := &annotations{values: service.Annotations, asked: sets.New[string]()}
	w := &wish{
		internal:    a.flag(annotationInternal),
		floating:    !a.flag(annotationNoFloatingIP),
		affinity:    service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP,
		tcpReset:    !a.flag(annotationNoTCPReset),
		idleMinutes: cmp.Or(a.number(annotationIdleTimeout, defaultIdleMinutes, maxIdleMinutes), defaultIdleMinutes),
		subnet:      a.name(annotationSubnet),
		group:       cmp.Or(a.name(annotationGroup), s.group()),
		dnsLabel:    strings.ToLower(a.matching(annotationDNSLabel, dnsLabel, "a DNS label of 3 to 63 letters, digits and hyphens that starts with a letter")),
		tags:        parseTags(a),
		addresses:   parseAddresses(a, service),
		sources:     parseSources(a, service),
	}
	a.flag(annotationMixed) // TCP and UDP can always share a port.
	if a.flag(annotationSharedRule) {
		a.warn(reasonNoEffect, "%s has no effect: each Service has security rules of its own", annotationSharedRule)
	}
	for _, item := range a.list(annotationAdditionalIPs) {
		if address := a.address(annotationAdditionalIPs, item); !slices.Contains(w.additional, address) {
			w.additional = append(w.additional, address)
		}
	}
	if apiServer := s.cluster.APIServer; apiServer != nil {
		w.internal, w.floating = apiServer.Internal, false
		w.sources.denyRest = w.sources.denyRest || w.internal
	}
	if w.internal && hasFamily(service, ipv6) {
		// A machine's IPv6 address is a secondary one, which an internal balancer cannot reach with floating IP.
		w.floating = false
	}
	w.ports = s.parsePorts(a, service, w.floating)
	w.dropWhatDoesNotApply(a, s)
	s.admit(a, w)
	a.rest()
	return w, a.warnings, a.err
}

func parseAddresses(a *annotations, service *corev1.Service) (wishes []addressWish) {
	const field = "spec.loadBalancerIP"
	pinned := a.address(field, strings.TrimSpace(service.Spec.LoadBalancerIP))
	for _, f := range families {
		addressKey, nameKey := annotationAddress+strings.ToLower(string(f)), annotationPublicIPName+strings.ToLower(f.suffix())
		if f == ipv6 && slices.Equal(service.Spec.IPFamilies, []corev1.IPFamily{corev1.IPv6Protocol}) && a.text(nameKey) == "" {
			nameKey = annotationPublicIPName
		} else if f == ipv4 && !hasFamily(service, ipv4) {
			nameKey = ""
		}
		one := addressWish{family: f, address: a.address(addressKey, a.text(addressKey)), publicIP: a.name(nameKey), source: addressKey}
		if pinned.IsValid() && familyOf(pinned) == f {
			if one.address.IsValid() && one.address != pinned {
				a.refuse("%s and %s differ; keep one of them", field, addressKey)
			}
			one.address, one.source = pinned, field
		}
		if one.address.IsValid() && familyOf(one.address) != f {
			a.invalid(addressKey, one.address.String(), "an "+string(f)+" address")
		}
		if one.publicIP != "" {
			one.source = nameKey
		}
		if hasFamily(service, f) {
			wishes = append(wishes, one)
		} else if one.address.IsValid() || one.publicIP != "" {
			a.refuse("%s is for %s, which spec.ipFamilies does not have", one.source, f)
		}
	}
	if len(service.Spec.IPFamilies) > 0 && service.Spec.IPFamilies[0] == corev1.IPv6Protocol {
		slices.Reverse(wishes)
	}
	return wishes
}

func hasFamily(service *corev1.Service, f family) bool {
	return slices.Contains(service.Spec.IPFamilies, corev1.IPFamily(f)) || f == ipv4 && !slices.Contains(service.Spec.IPFamilies, corev1.IPv6Protocol)
}

func (s scope) parsePorts(a *annotations, service *corev1.Service, floating bool) (ports []port) {
	if count := len(service.Spec.Ports); count == 0 || count > maxListLength {
		a.refuse("the Service has %d ports; it needs from 1 to %d", count, maxListLength)
		return nil
	}
	for _, given := range service.Spec.Ports {
		p := port{protocol: armnetwork.TransportProtocolTCP, number: given.Port, nodePort: given.NodePort}
		switch given.Protocol {
		case "", corev1.ProtocolTCP:
		case corev1.ProtocolUDP:
			p.protocol = armnetwork.TransportProtocolUDP
		default:
			a.refuse("port %d: Azure balances TCP and UDP, and not %s", given.Port, given.Protocol)
		}
		p.probe = parseProbe(a, service, given)
		switch needsNodePort := !floating || p.probe.protocol != "" && p.probe.port == 0; {
		case p.number < 1 || p.number >= maxPort:
			a.refuse("port %d: Azure balances the ports from 1 to %d", p.number, maxPort-1)
		case needsNodePort && p.nodePort <= 0:
			a.refuse("port %d needs a node port; set spec.allocateLoadBalancerNodePorts to true", p.number)
		case !floating && p.nodePort < lowestNodePort && s.cluster.Allowance != nil:
			a.refuse("port %d: without floating IP its node port must be %d or higher", p.number, lowestNodePort)
		}
		ports = append(ports, p)
	}
	return ports
}

// dropWhatDoesNotApply lets a Service switch between public and internal by one annotation.
func (w *wish) dropWhatDoesNotApply(a *annotations, s scope) {
	if !w.internal {
		if w.subnet != "" {
			a.warn(reasonNoEffect, "%s has no effect on a public balancer", annotationSubnet)
		}
		w.subnet = ""
		return
	}
	for _, key := range []string{annotationGroup, annotationDNSLabel, annotationPublicIPTags, annotationPublicIPName, annotationPublicIPName + "-ipv6"} {
		if a.text(key) != "" {
			a.warn(reasonNoEffect, "%s has no effect on an internal balancer", key)
		}
	}
	w.group, w.dnsLabel, w.tags = s.group(), "", nil
	for i := range w.addresses {
		w.addresses[i].publicIP = ""
	}
	if w.sources.restricted() && !w.sources.denyRest {
		a.warn(reasonOpenToNetwork, "Azure admits the whole virtual network beside the source ranges; to shut it out, set %s to \"true\"", annotationDenyRest)
	}
}

func (w *wish) additionalOf(f family) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(w.additional), func(address netip.Addr) bool { return familyOf(address) != f })
}
