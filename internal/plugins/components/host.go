package components

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const dnsPort = 53

// hostKinds are those that stay inside a namespace, and grant nothing.
var hostKinds = map[string]func() runtime.ApplyConfiguration{
	"v1 ConfigMap":       func() runtime.ApplyConfiguration { return &coreac.ConfigMapApplyConfiguration{} },
	"v1 Service":         func() runtime.ApplyConfiguration { return &coreac.ServiceApplyConfiguration{} },
	"v1 ServiceAccount":  func() runtime.ApplyConfiguration { return &coreac.ServiceAccountApplyConfiguration{} },
	"apps/v1 Deployment": func() runtime.ApplyConfiguration { return &appsac.DeploymentApplyConfiguration{} },
}

// HostObjects renders the components of the list HostDNS, and confines them to the tenant's namespace. The
// templates are the admin's, so they need no sandbox.
func HostObjects(components []Component, names tenant.Names, variables manifest.Variables) ([]runtime.ApplyConfiguration, error) {
	var configurations []runtime.ApplyConfiguration
	for _, component := range components {
		if len(component.Files) == 0 {
			return nil, errors.New(component.NoFiles())
		}
		objects, err := manifest.Render(component.Files, variables)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			configuration, err := confine(object, names)
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
			}
			configurations = append(configurations, configuration)
		}
	}
	return configurations, nil
}

func confine(object *manifest.Object, names tenant.Names) (runtime.ApplyConfiguration, error) {
	blank, allowed := hostKinds[object.GetAPIVersion()+" "+object.GetKind()]
	switch namespace := object.GetNamespace(); {
	case !allowed:
		return nil, fmt.Errorf("the host takes only %s; CoreDNS gets its rights in the tenant", strings.Join(slices.Sorted(maps.Keys(hostKinds)), ", "))
	case namespace != "" && namespace != names.Namespace:
		return nil, fmt.Errorf("it must be in the cluster's namespace, not in %s; write {{ .Namespace }}", namespace)
	case object.GetName() == names.Workload(tenant.PartDNS):
		return nil, errors.New("the built-in CoreDNS has this name; choose another, such as {{ .Name }}-dns")
	}
	object.SetNamespace(names.Namespace)
	content, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	configuration := blank()
	return configuration, yaml.UnmarshalStrict(content, configuration)
}

// DNSPorts returns the node ports of the first Service that has them for port 53, both UDP and TCP.
func DNSPorts(services []corev1.Service) (tenant.DNSPorts, bool) {
	for _, service := range services {
		nodePorts := map[corev1.Protocol]int32{}
		for _, port := range service.Spec.Ports {
			if port.Port == dnsPort {
				nodePorts[port.Protocol] = port.NodePort
			}
		}
		if ports := (tenant.DNSPorts{UDP: nodePorts[corev1.ProtocolUDP], TCP: nodePorts[corev1.ProtocolTCP]}); ports.UDP != 0 && ports.TCP != 0 {
			return ports, true
		}
	}
	return tenant.DNSPorts{}, false
}

// MetricsPort returns the node port named metrics, or 0.
func MetricsPort(services []corev1.Service) int32 {
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			if port.Name == "metrics" {
				return port.NodePort
			}
		}
	}
	return 0
}
