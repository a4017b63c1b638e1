package addons

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// target is the port on the host to which a Service's port of this name leads.
type target struct {
	name     string
	protocol corev1.Protocol
	port     int32
}

func tcp(name string, port int32) target { return target{name, corev1.ProtocolTCP, port} }

// toHost makes a Service of the tenant lead to the host, at addresses of the tenant's first IP family.
func toHost(namespace, service string, addresses []netip.Addr, targets ...target) []runtime.ApplyConfiguration {
	subset := coreac.EndpointSubset()
	for _, t := range targets {
		subset.WithPorts(coreac.EndpointPort().WithName(t.name).WithProtocol(t.protocol).WithPort(t.port))
	}
	for _, address := range addresses {
		subset.WithAddresses(coreac.EndpointAddress().WithIP(address.String()))
	}
	return []runtime.ApplyConfiguration{
		slice(namespace, service, service, addresses, targets),
		// Monitoring tools, and scripts written for Kosmos, still read Endpoints.
		coreac.Endpoints(service, namespace).WithLabels(map[string]string{discoveryv1.LabelSkipMirror: "true"}).WithSubsets(subset),
	}
}

// toHostInBothFamilies is toHost for a dual-stack Service.
func toHostInBothFamilies(namespace, service string, route tenant.Route, targets ...target) []runtime.ApplyConfiguration {
	objects := toHost(namespace, service, route.Addresses, targets...)
	if len(route.Second) > 0 {
		name := service + "-" + strings.ToLower(string(familyOf(route.Second[0])))
		objects = append(objects, slice(namespace, name, service, route.Second, targets))
	}
	return objects
}

func slice(namespace, name, service string, addresses []netip.Addr, targets []target) *discoveryac.EndpointSliceApplyConfiguration {
	slice := discoveryac.EndpointSlice(name, namespace).WithAddressType(familyOf(addresses[0])).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: service, discoveryv1.LabelManagedBy: v1alpha1.ManagedBy})
	for _, t := range targets {
		slice.WithPorts(discoveryac.EndpointPort().WithName(t.name).WithProtocol(t.protocol).WithPort(t.port))
	}
	for _, address := range addresses {
		slice.WithEndpoints(discoveryac.Endpoint().WithAddresses(address.String()).WithConditions(discoveryac.EndpointConditions().WithReady(true)))
	}
	return slice
}

func familyOf(address netip.Addr) discoveryv1.AddressType {
	if address.Is4() {
		return discoveryv1.AddressTypeIPv4
	}
	return discoveryv1.AddressTypeIPv6
}
