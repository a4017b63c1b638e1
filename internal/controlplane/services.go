package controlplane

import (
	"fmt"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/coredns"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// The names of ports, in Services and containers alike.
const (
	portClient       = "client"
	portPeer         = "peer"
	portTunnelAgent  = "agentport"
	portTunnelServer = "serverport"
	portTunnelHealth = "healthport"
	portTunnelAdmin  = "adminport"
	portTunnel       = "proxy-server"
)

// podPorts are where an API server pod listens when it has a network of its own.
var podPorts = tenant.Ports{APIServer: 6443, TunnelServer: 8131, TunnelAgent: tenant.ServiceTunnelPort, TunnelAdmin: 8133, TunnelHealth: 8134}

// Services returns the tenant's Services. They come before all else, because certificates and kubeconfigs hold
// the addresses and ports that the host gives them.
func Services(t *tenant.Tenant) []*coreac.ServiceApplyConfiguration {
	service := func(name string, part tenant.Part, kind corev1.ServiceType, ports ...*coreac.ServicePortApplyConfiguration) *coreac.ServiceApplyConfiguration {
		return coreac.Service(name, t.Namespace).WithLabels(t.PartLabels(part)).
			WithSpec(coreac.ServiceSpec().WithType(kind).WithSelector(t.PartLabels(part)).WithPorts(ports...))
	}
	members := service(t.Workload(tenant.PartEtcd), tenant.PartEtcd, corev1.ServiceTypeClusterIP,
		podspec.ServicePort(portClient, EtcdClientPort), podspec.ServicePort(portPeer, etcdPeerPort))
	// Members must find each other before any of them is ready.
	members.Spec.WithClusterIP(corev1.ClusterIPNone).WithPublishNotReadyAddresses(true)
	etcd := service(t.EtcdClientService(), tenant.PartEtcd, corev1.ServiceTypeClusterIP, podspec.ServicePort(portClient, EtcdClientPort))
	if t.Etcd.FirstOnly {
		// There is no better member to steer clients to, so waiting for a probe would only cost time.
		etcd.Spec.WithPublishNotReadyAddresses(true).WithSelector(map[string]string{appsv1.StatefulSetPodNameLabel: t.EtcdMember(0)})
	}
	agentPort := func(name string) *coreac.ServicePortApplyConfiguration {
		return podspec.ServicePort(portTunnelAgent, tenant.ServiceTunnelPort).WithName(name)
	}
	tunnel := service(t.TunnelEndpointsService(), tenant.PartAPIServer, corev1.ServiceTypeClusterIP, agentPort(portTunnel))
	// Agents must reach a new replica before it is ready, or its first requests would find no tunnel.
	tunnel.Spec.WithClusterIP(corev1.ClusterIPNone).WithPublishNotReadyAddresses(true)
	apiServer := service(t.Workload(tenant.PartAPIServer), tenant.PartAPIServer, corev1.ServiceTypeClusterIP, podspec.ServicePort(portClient, tenant.ServicePort))
	if t.FirstStart {
		// There is no better server yet, and the way to this one is then open the moment that it answers.
		apiServer.Spec.WithPublishNotReadyAddresses(true)
	}

	exposed := []*coreac.ServiceApplyConfiguration{apiServer}
	if t.Exposure != v1alpha1.ExposureHostNetwork {
		apiServer.Spec.WithType(corev1.ServiceTypeNodePort)
		nodePorts := service(t.TunnelService(), tenant.PartAPIServer, corev1.ServiceTypeNodePort,
			podspec.ServicePort(portTunnelServer, podPorts.TunnelServer), agentPort(portTunnelAgent),
			podspec.ServicePort(portTunnelHealth, podPorts.TunnelHealth), podspec.ServicePort(portTunnelAdmin, podPorts.TunnelAdmin))
		nodePorts.Spec.WithPublishNotReadyAddresses(true)
		exposed = append(exposed, nodePorts)
	}
	if t.Exposure == v1alpha1.ExposureLoadBalancer {
		balance(apiServer, t.LoadBalancer)
		apiServer.Spec.WithPorts(agentPort(portTunnelAgent))
	}
	if t.RunsHostDNS() {
		exposed = append(exposed, service(t.Workload(tenant.PartDNS), tenant.PartDNS, corev1.ServiceTypeNodePort, coredns.ServicePorts()...))
	}
	for _, one := range exposed {
		// A node port answers only in its Service's families, and the tenant's may not be the host's first.
		one.Spec.WithIPFamilyPolicy(corev1.IPFamilyPolicyPreferDualStack)
	}
	if t.Store.Shared() {
		return append([]*coreac.ServiceApplyConfiguration{tunnel}, exposed...)
	}
	return append([]*coreac.ServiceApplyConfiguration{members, etcd, tunnel}, exposed...)
}

// DualStackAPIServerService returns the API server's Service with both IP families, in the tenant's order.
func DualStackAPIServerService(t *tenant.Tenant) *coreac.ServiceApplyConfiguration {
	families := []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	if t.Network.APIServerIP().Is6() {
		slices.Reverse(families)
	}
	services := Services(t)
	service := services[slices.IndexFunc(services, func(s *coreac.ServiceApplyConfiguration) bool { return *s.Name == t.Workload(tenant.PartAPIServer) })]
	service.Spec.WithIPFamilies(families...)
	return service
}

// AccessFrom reads what the host assigned to the applied Services: the cluster IP, the node ports and the load
// balancer's addresses.
func AccessFrom(t *tenant.Tenant, applied []*corev1.Service) (tenant.Access, error) {
	var access tenant.Access
	for _, service := range applied {
		nodePorts := map[string]int32{}
		for _, port := range service.Spec.Ports {
			nodePorts[port.Name] = port.NodePort
		}
		switch service.Name {
		case t.Workload(tenant.PartAPIServer):
			var err error
			if access.ServiceIP, err = netip.ParseAddr(service.Spec.ClusterIP); err != nil {
				return access, fmt.Errorf("the cluster IP of Service %s: %w", service.Name, err)
			}
			access.Ports.APIServer, access.Balancer = nodePorts[portClient], balancerAddresses(t, service)
		case t.TunnelService():
			access.Ports.TunnelAgent, access.Ports.TunnelServer = nodePorts[portTunnelAgent], nodePorts[portTunnelServer]
			access.Ports.TunnelHealth, access.Ports.TunnelAdmin = nodePorts[portTunnelHealth], nodePorts[portTunnelAdmin]
		case t.Workload(tenant.PartDNS):
			access.DNS = tenant.DNSPorts{UDP: nodePorts[coredns.PortUDP], TCP: nodePorts[coredns.PortTCP]}
		}
	}
	return access, nil
}
