package cloudcontract

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudcontract/standin"
)

const (
	alibabaPrefix = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-"
	azurePrefix   = "service.beta.kubernetes.io/azure-"
	podPort       = 8080
)

// option changes a Service. One that needs an annotation sets that of each cloud, as a portable manifest does.
type option func(*cloud.Service)

// service has a UID that follows from its name, and so is the same in every cluster.
func service(name string, options ...option) cloud.Service {
	sum := sha256.Sum256([]byte(name))
	return edited(cloud.Service{Service: &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, Annotations: map[string]string{},
			UID: types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])),
		},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
			ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyCluster, SessionAffinity: corev1.ServiceAffinityNone,
		},
	}}, options...)
}

func edited(s cloud.Service, options ...option) cloud.Service {
	s.Service = s.DeepCopy()
	for _, option := range options {
		option(&s)
	}
	return s
}

func tcp(port, nodePort int32) corev1.ServicePort {
	return corev1.ServicePort{Name: fmt.Sprint("tcp-", port), Protocol: corev1.ProtocolTCP, Port: port, NodePort: nodePort, TargetPort: intstr.FromInt32(podPort)}
}

func udp(port, nodePort int32) corev1.ServicePort {
	return corev1.ServicePort{Name: fmt.Sprint("udp-", port), Protocol: corev1.ProtocolUDP, Port: port, NodePort: nodePort, TargetPort: intstr.FromInt32(podPort)}
}

func ports(all ...corev1.ServicePort) option { return func(s *cloud.Service) { s.Spec.Ports = all } }

func annotated(key, value string) option {
	return func(s *cloud.Service) { s.Annotations[key] = value }
}

func internal(s *cloud.Service) {
	s.Annotations[alibabaPrefix+"address-type"] = "intranet"
	s.Annotations[azurePrefix+"load-balancer-internal"] = "true"
}

// toNodePorts is for machines without kube-proxy, which drop packets that are still addressed to the balancer.
func toNodePorts(s *cloud.Service) {
	s.Annotations[azurePrefix+"disable-load-balancer-floating-ip"] = "true"
}

func removed(s *cloud.Service) { s.Remove = true }

func onlyFrom(ranges ...string) option {
	return func(s *cloud.Service) {
		s.Spec.LoadBalancerSourceRanges = ranges
		s.Annotations[azurePrefix+"deny-all-except-load-balancer-source-ranges"] = fmt.Sprint(len(ranges) > 0)
	}
}

// localPods gives a Service the Local policy, and a pod on each of these machines.
func localPods(machines ...cloud.Machine) option {
	return func(s *cloud.Service) {
		s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, standin.HealthPort
		s.Endpoints = nil
		for i, machine := range machines {
			pod := cloud.Endpoint{Node: machine.Name, Address: netip.AddrFrom4([4]byte{198, 19, 0, byte(i + 1)}), Ports: map[string]int32{}}
			for _, port := range s.Spec.Ports {
				pod.Ports[port.Name] = podPort
			}
			s.Endpoints = append(s.Endpoints, pod)
		}
	}
}

func clusterPolicy(s *cloud.Service) {
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyCluster, 0
}
