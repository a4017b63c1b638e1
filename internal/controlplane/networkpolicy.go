package controlplane

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	networkingac "k8s.io/client-go/applyconfigurations/networking/v1"

	"github.com/kubenest-io/kubenest/internal/coredns"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// operatorLabels are on the pods of the chart, and on none that serve a tenant.
var operatorLabels = map[string]string{"app.kubernetes.io/part-of": "kubenest"}

// EtcdCallers are those who use a tenant's etcd from outside its control plane.
type EtcdCallers struct {
	OperatorNamespace string
	// JobLabels are on the pods that back the tenant up.
	JobLabels map[string]string
	// Pods are the control plane's as they are. During a change of exposure, some may still use a node's network.
	Pods []corev1.Pod
}

// NetworkPolicyName names a tenant's NetworkPolicy.
func NetworkPolicyName(names tenant.Names) string { return names.Name + "-control-plane" }

// NetworkPolicy closes the control plane's pods to all but each other, apart from the ports that machines and people use.
func (p Plane) NetworkPolicy(callers EtcdCallers) *networkingac.NetworkPolicyApplyConfiguration {
	pods := func(labels map[string]string) *networkingac.NetworkPolicyPeerApplyConfiguration {
		return networkingac.NetworkPolicyPeer().WithPodSelector(podspec.Selector(labels))
	}
	operator := pods(operatorLabels).WithNamespaceSelector(podspec.Selector(map[string]string{corev1.LabelMetadataName: callers.OperatorNamespace}))
	public := networkingac.NetworkPolicyIngressRule().WithPorts(policyPort(corev1.ProtocolUDP, coredns.Port))
	for _, port := range p.publicPorts(callers.Pods) {
		public.WithPorts(policyPort(corev1.ProtocolTCP, port))
	}
	return networkingac.NetworkPolicy(NetworkPolicyName(p.Names), p.Namespace).WithSpec(networkingac.NetworkPolicySpec().
		WithPodSelector(podspec.Selector(p.Labels())).WithPolicyTypes(networkingv1.PolicyTypeIngress).
		WithIngress(
			networkingac.NetworkPolicyIngressRule().WithFrom(pods(p.Labels())),
			networkingac.NetworkPolicyIngressRule().WithFrom(pods(callers.JobLabels), operator).WithPorts(policyPort(corev1.ProtocolTCP, EtcdClientPort)),
			public))
}

func (p Plane) publicPorts(pods []corev1.Pod) []int32 {
	ports := []int32{coredns.Port}
	for _, served := range []tenant.Ports{podPorts, p.listenPorts()} {
		ports = append(ports, served.APIServer, served.TunnelAgent, served.TunnelHealth)
	}
	// No selector matches a pod on a node's network, and network plugins differ in the address that it seems to come from.
	if p.onHostNetwork() || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.HostNetwork }) {
		ports = append(ports, EtcdClientPort)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func policyPort(protocol corev1.Protocol, port int32) *networkingac.NetworkPolicyPortApplyConfiguration {
	return networkingac.NetworkPolicyPort().WithProtocol(protocol).WithPort(intstr.FromInt32(port))
}
