package alibaba

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// A tenant writes these. Whatever is wrong with them must be a refusal, which is shown and not retried.
func FuzzAnnotations(f *testing.F) {
	for _, seed := range []string{"protocol-port=http:80,https:443\ncert-id=c\nhealth-check-flag=on\nhealth-check-uri=/a", "additional-resource-tags=a=b,c=\nbackend-label=x=y\nhostname=a.example", "port-range=1-100:80\nvgroup-port=rsp-1:80\nacl-status=on\nacl-id=a\nacl-type=white", "id=lb-1\nbandwidth=-1\naddress-type=intranet\nip-version=ipv6"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
			{Port: 80, NodePort: 30080, Protocol: corev1.ProtocolTCP}, {Port: 443, NodePort: 30443, Protocol: corev1.ProtocolTCP},
		}}}
		service.UID, service.Annotations = "3f1b2c4d-0000-4000-8000-000000000000", map[string]string{}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, "=")
			service.Annotations[annotationPrefix+name] = value
		}
		_, err := scope{cluster: cloud.Cluster{ID: "c"}}.parse(cloud.Service{Service: service})
		if err != nil && !cloud.IsRefused(err) {
			t.Fatalf("not a refusal: %v", err)
		}
	})
}
