package controlplane

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// classAnnotation holds the class that was asked for. The Service's own field may be a webhook's default.
const classAnnotation = "kosmos.io/load-balancer-class"

// maxBalancerAddresses bounds what goes into the certificate.
const maxBalancerAddresses = 16

func balance(service *coreac.ServiceApplyConfiguration, balancer tenant.LoadBalancer) {
	service.WithAnnotations(balancer.Annotations).WithAnnotations(map[string]string{classAnnotation: balancer.Class})
	service.Spec.WithType(corev1.ServiceTypeLoadBalancer).WithLoadBalancerSourceRanges(balancer.SourceRanges...)
	if balancer.Class != "" {
		service.Spec.WithLoadBalancerClass(balancer.Class)
	}
}

// ChangesClass tells that the tenant wants another class than its load balancer has. Kubernetes allows that only
// by way of another type of Service.
func ChangesClass(t *tenant.Tenant, live *corev1.Service) bool {
	return live.Spec.Type == corev1.ServiceTypeLoadBalancer && live.Annotations[classAnnotation] != t.LoadBalancer.Class
}

// balancerAddresses puts host names first, since they outlast addresses, and then the tenant's first IP family.
func balancerAddresses(t *tenant.Tenant, service *corev1.Service) []string {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return nil
	}
	var names []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.Hostname != "" {
			names = append(names, ingress.Hostname)
		}
		if address, err := netip.ParseAddr(ingress.IP); err == nil {
			names = append(names, address.Unmap().String())
		}
	}
	rank := func(name string) int {
		switch address, err := netip.ParseAddr(name); {
		case err != nil:
			return 0
		case address.Is4() == t.Network.APIServerIP().Is4():
			return 1
		}
		return 2
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
	names = slices.Compact(names)
	return names[:min(len(names), maxBalancerAddresses)]
}
