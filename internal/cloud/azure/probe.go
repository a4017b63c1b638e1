package azure

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"
)

const (
	defaultProbeSeconds  = 5
	defaultProbeFailures = 2
	// maxProbeSeconds is Azure's bound on the interval times the number of failures.
	maxProbeSeconds = 119
	healthPath      = "/healthz"
)

var (
	probeProtocol  = regexp.MustCompile(`(?i)^(tcp|https?)$`)
	probePath      = regexp.MustCompile(`^/[!-~]{0,255}$`)
	probeProtocols = map[string]armnetwork.ProbeProtocol{
		"tcp": armnetwork.ProbeProtocolTCP, "http": armnetwork.ProbeProtocolHTTP, "https": armnetwork.ProbeProtocolHTTPS,
	}
)

// probe is a health check. The zero value is none.
type probe struct {
	protocol                armnetwork.ProbeProtocol
	port, seconds, failures int32
	path                    string
}

// parseProbe never takes appProtocol as a wish for an HTTP probe, which an application's routing could fail.
func parseProbe(a *annotations, service *corev1.Service, given corev1.ServicePort) probe {
	key := func(setting string) string {
		general, own := annotationProbe+setting, fmt.Sprintf("%s%d_health-probe_%s", portPrefix, given.Port, setting)
		if a.asked.Insert(general); a.text(own) != "" {
			return own
		}
		return general
	}
	p := probe{
		protocol: probeProtocols[strings.ToLower(a.matching(key("protocol"), probeProtocol, "tcp, http or https"))],
		path:     a.matching(key("request-path"), probePath, "a path of at most 256 characters that starts with / and has no spaces"),
		port:     given.NodePort,
		seconds:  cmp.Or(a.number(key("interval"), defaultProbeSeconds, maxProbeSeconds), defaultProbeSeconds),
		failures: cmp.Or(a.number(key("num-of-probe"), 1, maxProbeSeconds), defaultProbeFailures),
	}
	if p.seconds*p.failures > maxProbeSeconds {
		a.refuse("%s times %s must be less than %d seconds", key("interval"), key("num-of-probe"), maxProbeSeconds+1)
	}
	local := service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal && service.Spec.HealthCheckNodePort != 0
	udp := given.Protocol == corev1.ProtocolUDP
	switch {
	case local && (udp || p.suitsKubeProxy()):
		p.protocol, p.port, p.path = armnetwork.ProbeProtocolHTTP, service.Spec.HealthCheckNodePort, healthPath
	case udp:
		return probe{}
	case p.protocol == armnetwork.ProbeProtocolTCP && p.path != "":
		a.warn(reasonNoEffect, "%s has no effect on a TCP probe", key("request-path"))
		p.path = ""
	default:
		p.complete(lower(given.AppProtocol))
	}
	return p
}

// suitsKubeProxy tells that the annotations ask for nothing that a health check node port does not answer.
func (p *probe) suitsKubeProxy() bool {
	return (p.protocol == "" || p.protocol == armnetwork.ProbeProtocolHTTP) && (p.path == "" || p.path == healthPath)
}

// complete derives the protocol from the path, or the path from the protocol.
func (p *probe) complete(appProtocol string) {
	switch {
	case p.protocol == "" && p.path == "":
		p.protocol = armnetwork.ProbeProtocolTCP
	case p.protocol == "" && appProtocol == "https":
		p.protocol = armnetwork.ProbeProtocolHTTPS
	case p.protocol == "":
		p.protocol = armnetwork.ProbeProtocolHTTP
	case p.protocol != armnetwork.ProbeProtocolTCP:
		p.path = cmp.Or(p.path, "/")
	}
}
