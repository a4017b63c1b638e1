package addons

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/coredns"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const (
	// DNSService names the Service, in kube-system, that pods send their queries to.
	DNSService = "kube-dns"
	// DNSWorkload names the Deployment, in kube-system, of a CoreDNS that runs in the tenant.
	DNSWorkload = "coredns"
	dnsRole     = "system:coredns"
)

func dns(t *tenant.Tenant, access tenant.Access) []runtime.ApplyConfiguration {
	role := rbacac.ClusterRole(dnsRole).WithRules(
		rbacac.PolicyRule().WithAPIGroups(corev1.GroupName).WithResources("endpoints", "services", "pods", "namespaces").WithVerbs("list", "watch"),
		rbacac.PolicyRule().WithAPIGroups(discoveryv1.GroupName).WithResources("endpointslices").WithVerbs("list", "watch"))
	labels := appLabels(DNSService)
	service := coreac.Service(DNSService, namespace).WithLabels(labels).
		WithSpec(coreac.ServiceSpec().WithClusterIP(t.Network.DNSIP().String()).WithPorts(coredns.ServicePorts()...))
	if !t.DNSOnHost && t.Supplied.TenantDNS {
		return nil
	}
	binding := grant(dnsRole, dnsRole)
	objects := []runtime.ApplyConfiguration{role, binding}
	if t.DNSOnHost || t.DNSMoving {
		binding.WithSubjects(named(rbacv1.UserKind, pki.DNSUser))
	}
	if !t.DNSOnHost || t.DNSMoving {
		binding.WithSubjects(serviceAccount(DNSWorkload))
		objects = append(objects, dnsInTenant(t)...)
	}
	switch {
	case !t.DNSOnHost:
		service.Spec.WithSelector(labels)
		return append(objects, service)
	case t.Supplied.HostDNSService:
		return objects
	}
	return append(objects, dnsOnHost(service, access)...)
}

func dnsInTenant(t *tenant.Tenant) []runtime.ApplyConfiguration {
	labels, config := appLabels(DNSService), coredns.Config(t, "")
	pod := coredns.Into(podspec.Restricted(), t, DNSWorkload).WithServiceAccountName(DNSWorkload).WithPriorityClassName("system-cluster-critical").
		WithAffinity(coreac.Affinity().WithPodAntiAffinity(podspec.Apart(labels)))
	return []runtime.ApplyConfiguration{
		coreac.ServiceAccount(DNSWorkload, namespace), coreac.ConfigMap(DNSWorkload, namespace).WithData(config),
		appsac.Deployment(DNSWorkload, namespace).WithLabels(labels).WithSpec(appsac.DeploymentSpec().
			WithReplicas(2).WithRevisionHistoryLimit(2).WithSelector(podspec.Selector(labels)).
			WithTemplate(podspec.Template(labels, checksum.OfFiles(config), pod))),
	}
}

// dnsOnHost points service at the node ports of the host's.
func dnsOnHost(service *coreac.ServiceApplyConfiguration, access tenant.Access) []runtime.ApplyConfiguration {
	nodePorts := map[string]int32{coredns.PortUDP: access.DNS.UDP, coredns.PortTCP: access.DNS.TCP}
	var targets []target
	for i, port := range service.Spec.Ports {
		// A supplied CoreDNS may not have its Service yet.
		if number := nodePorts[*port.Name]; number != 0 {
			service.Spec.Ports[i].WithTargetPort(intstr.FromInt32(number))
			targets = append(targets, target{*port.Name, *port.Protocol, number})
		}
	}
	objects := []runtime.ApplyConfiguration{service}
	if len(targets) == 0 {
		return objects
	}
	route := access.Without(func(entry tenant.Entry) bool { return entry.Down }).EntryRoute(0)
	return append(objects, toHost(namespace, DNSService, route.Addresses, targets...)...)
}
