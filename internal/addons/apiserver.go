package addons

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const (
	externalService  = "api-server-external-service"
	externalNodePort = 30443
	vipService       = "api-server-virtual-ip"
	portHTTPS        = "https"
)

// apiServerServices lead to the API server from the tenant's pods, from a port of each machine, and from the virtual IP.
func apiServerServices(t *tenant.Tenant, access tenant.Access) []runtime.ApplyConfiguration {
	route := access.Without(func(entry tenant.Entry) bool { return entry.Down || entry.NoAPIServer }).APIServerRoute()
	var objects []runtime.ApplyConfiguration
	if !t.PublishesItself(access) {
		objects = toHost(metav1.NamespaceDefault, "kubernetes", route.Addresses, tcp(portHTTPS, route.Port))
	}

	port := podspec.ServicePort(portHTTPS, access.Ports.APIServer)
	if allowsNodePort(t, externalNodePort) {
		port.WithNodePort(externalNodePort)
	}
	objects = append(objects, coreac.Namespace(tenant.TreeNamespace), coreac.Service(externalService, tenant.TreeNamespace).WithSpec(coreac.ServiceSpec().
		WithType(corev1.ServiceTypeNodePort).WithIPFamilyPolicy(corev1.IPFamilyPolicyPreferDualStack).WithPorts(port)))
	objects = append(objects, toHostInBothFamilies(tenant.TreeNamespace, externalService, route, tcp(portHTTPS, route.Port))...)
	if !access.VIP.IsValid() {
		return objects
	}

	// kube-proxy's nftables mode serves node ports on a machine's own addresses only, so this Service has that port too.
	spec := coreac.ServiceSpec().WithExternalIPs(access.VIP.String())
	var targets []target
	for i, number := range slices.Compact([]int32{access.Ports.APIServer, externalNodePort}) {
		name := []string{portHTTPS, "node-port"}[i]
		spec.WithPorts(podspec.ServicePort(name, number))
		targets = append(targets, tcp(name, route.Port))
	}
	objects = append(objects, coreac.Service(vipService, tenant.TreeNamespace).WithSpec(spec))
	return append(objects, toHost(tenant.TreeNamespace, vipService, route.Addresses, targets...)...)
}

func allowsNodePort(t *tenant.Tenant, port int) bool {
	allowed := true
	for _, text := range podspec.FlagValues(t.Settings.APIServer.ExtraArgs, "service-node-port-range") {
		ports, err := utilnet.ParsePortRange(text)
		allowed = err != nil || ports.Contains(port)
	}
	return allowed
}
