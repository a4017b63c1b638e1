package coredns

import (
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// cacheHealthPort is on the machine's own network, next to the konnectivity agent's.
const cacheHealthPort = 8095

// CacheConfig returns the data of the ConfigMap of the cache on each machine. It asks the tenant's CoreDNS for
// everything, so that zones are set in one place, and over TCP, which loses no query to connection tracking.
func CacheConfig(t *tenant.Tenant) map[string]string {
	return map[string]string{"Corefile": fmt.Sprintf(`.:%d {
    errors
    bind %s
    health :%d
    cache 30 {
        disable denial %s
    }
    forward . %s {
        force_tcp
    }
}
`, tenant.DNSPort, t.Network.LocalDNSIP(), cacheHealthPort, t.Network.DNSDomain, netip.AddrPortFrom(t.Network.DNSIP(), tenant.DNSPort))}
}

// CacheInto adds the cache, reading configMap, to pod.
func CacheInto(pod *coreac.PodSpecApplyConfiguration, t *tenant.Tenant, configMap string) *coreac.PodSpecApplyConfiguration {
	healthy := podspec.Get(corev1.URISchemeHTTP, cacheHealthPort, "/health")
	return reading(pod, podspec.Probed(container(t), healthy, healthy), configMap)
}
