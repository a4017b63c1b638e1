// Package coredns describes a tenant's CoreDNS, whether it runs on the host or on the tenant's machines.
package coredns

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// The names of the two ports.
const (
	PortUDP = "dns"
	PortTCP = "dns-tcp"
)

// Port is where CoreDNS answers queries. It needs no privilege.
const Port = 1053

const (
	healthPort  = 8080
	readyPort   = 8181
	metricsPort = 9153
	configDir   = "/etc/coredns"
)

// Config returns the data of CoreDNS's ConfigMap. With no kubeconfig, CoreDNS uses its service account.
func Config(t *tenant.Tenant, kubeconfig string) map[string]string {
	if kubeconfig != "" {
		kubeconfig = "\n        kubeconfig " + kubeconfig
	}
	upstreams := "/etc/resolv.conf"
	if len(t.Forwarding.Upstreams) > 0 {
		upstreams = join(t.Forwarding.Upstreams)
	}
	// The first forward that matches is used, and all come after the cluster's own names, which a zone may enclose.
	var zones strings.Builder
	for _, zone := range slices.SortedStableFunc(slices.Values(t.Forwarding.Zones), func(a, b tenant.Zone) int { return len(b.Name) - len(a.Name) }) {
		fmt.Fprintf(&zones, "    forward %s %s\n", zone.Name, join(zone.Servers))
	}
	// The cluster's own names are in memory already, and a cached denial would hide a new Service.
	return map[string]string{"Corefile": fmt.Sprintf(`.:%[1]d {
    errors
    health :%[2]d {
        lameduck 5s
    }
    ready :%[3]d
    prometheus :%[4]d
    kubernetes %[5]s in-addr.arpa ip6.arpa {%[6]s
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
%[8]s    forward . %[7]s {
        max_concurrent 1000
    }
    cache 30 {
        disable success %[5]s
        disable denial %[5]s
    }
    loadbalance
}
`, Port, healthPort, readyPort, metricsPort, t.Network.DNSDomain, kubeconfig, upstreams, zones.String())}
}

func join(servers []netip.AddrPort) string {
	texts := make([]string, len(servers))
	for i, server := range servers {
		texts[i] = server.String()
	}
	return strings.Join(texts, " ")
}

// Into adds CoreDNS, reading configMap, to pod. Names outside the tenant go to the node's resolver, so that
// the host's own Services do not resolve.
func Into(pod *coreac.PodSpecApplyConfiguration, t *tenant.Tenant, configMap string, mounts ...*coreac.VolumeMountApplyConfiguration) *coreac.PodSpecApplyConfiguration {
	server := container(t).WithVolumeMounts(mounts...).
		WithPorts(podspec.Port(PortUDP, Port).WithProtocol(corev1.ProtocolUDP), podspec.Port(PortTCP, Port), podspec.Port("metrics", metricsPort))
	podspec.Probed(server, podspec.Get(corev1.URISchemeHTTP, readyPort, "/ready"), podspec.Get(corev1.URISchemeHTTP, healthPort, "/health"))
	return reading(pod, server, configMap)
}

func container(t *tenant.Tenant) *coreac.ContainerApplyConfiguration {
	return podspec.Container("coredns", t.Images.CoreDNS, "/coredns", podspec.BindService).
		WithArgs("-conf", configDir+"/Corefile").WithResources(podspec.Requests("10m", "32Mi")).WithVolumeMounts(podspec.Mount("config", configDir))
}

func reading(pod *coreac.PodSpecApplyConfiguration, server *coreac.ContainerApplyConfiguration, configMap string) *coreac.PodSpecApplyConfiguration {
	return pod.WithDNSPolicy(corev1.DNSDefault).WithContainers(server).WithVolumes(podspec.ConfigMapVolume("config", configMap))
}

// ServicePorts returns the ports of a Service in front of CoreDNS.
func ServicePorts() []*coreac.ServicePortApplyConfiguration {
	return []*coreac.ServicePortApplyConfiguration{
		podspec.ServicePort(PortUDP, 53).WithProtocol(corev1.ProtocolUDP),
		podspec.ServicePort(PortTCP, 53),
	}
}
