package azure

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// A tenant writes these. Whatever is wrong with them must be a refusal, which is shown and not retried.
func FuzzAnnotations(f *testing.F) {
	for _, seed := range []string{"azure-load-balancer-internal=true\nazure-load-balancer-ipv4=10.0.0.4", "azure-pip-tags=a=b,c=\nazure-dns-label-name=shop\nazure-additional-public-ips=192.0.2.1,::1", "port_80_health-probe_protocol=http\nport_80_health-probe_request-path=/a\nport_80_health-probe_interval=0", "azure-allowed-ip-ranges=10.0.0.0/8,::/0\nazure-allowed-service-tags=AzureCloud"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
			{Port: 80, NodePort: 30080, Protocol: corev1.ProtocolTCP}, {Port: 443, NodePort: 30443, Protocol: corev1.ProtocolTCP},
		}}}
		service.UID, service.Annotations = "3f1b2c4d-0000-4000-8000-000000000000", map[string]string{}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, "=")
			service.Annotations["service.beta.kubernetes.io/"+name] = value
		}
		_, _, err := scope{cluster: cloud.Cluster{ID: "c"}}.parse(service)
		if err != nil && !cloud.IsRefused(err) {
			t.Fatalf("not a refusal: %v", err)
		}
	})
}
