package addons

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

// toHost makes a Service of the tenant lead to ports on the host's entry nodes.
func toHost(namespace, service string, access tenant.Access, ports ...*discoveryac.EndpointPortApplyConfiguration) *discoveryac.EndpointSliceApplyConfiguration {
	family := discoveryv1.AddressTypeIPv6
	if access.Entries[0].Address.Is4() {
		family = discoveryv1.AddressTypeIPv4
	}
	slice := discoveryac.EndpointSlice(service, namespace).WithAddressType(family).WithPorts(ports...).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: service, discoveryv1.LabelManagedBy: v1alpha1.ManagedBy})
	for _, address := range access.Addresses() {
		slice.WithEndpoints(discoveryac.Endpoint().WithAddresses(address).WithConditions(discoveryac.EndpointConditions().WithReady(true)))
	}
	return slice
}

func endpointPort(name string, protocol corev1.Protocol, number int32) *discoveryac.EndpointPortApplyConfiguration {
	return discoveryac.EndpointPort().WithName(name).WithProtocol(protocol).WithPort(number)
}

// apiServerEndpoints points the kubernetes Service at the node port. On the host's network, API servers publish themselves.
func apiServerEndpoints(t *tenant.Tenant, access tenant.Access) []runtime.ApplyConfiguration {
	if t.Exposure == v1alpha1.ExposureHostNetwork {
		return nil
	}
	const service, port = "kubernetes", "https"
	// Monitoring tools still find the API server through Endpoints.
	subset := coreac.EndpointSubset().WithPorts(coreac.EndpointPort().WithName(port).WithProtocol(corev1.ProtocolTCP).WithPort(access.Ports.APIServer))
	for _, address := range access.Addresses() {
		subset.WithAddresses(coreac.EndpointAddress().WithIP(address))
	}
	return []runtime.ApplyConfiguration{
		toHost(metav1.NamespaceDefault, service, access, endpointPort(port, corev1.ProtocolTCP, access.Ports.APIServer)),
		coreac.Endpoints(service, metav1.NamespaceDefault).WithLabels(map[string]string{discoveryv1.LabelSkipMirror: "true"}).WithSubsets(subset),
	}
}
