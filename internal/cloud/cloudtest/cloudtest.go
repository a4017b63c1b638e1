// Package cloudtest holds what the tests of all drivers do alike.
package cloudtest

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// FuzzAnnotations gives parse a Service with an annotation for each line NAME=VALUE of an input, under prefix.
// A tenant writes these. Whatever is wrong with them must be a refusal, which is shown and not retried.
func FuzzAnnotations(f *testing.F, prefix string, seeds []string, parse func(*corev1.Service) error) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
			{Port: 80, NodePort: 30080, Protocol: corev1.ProtocolTCP}, {Port: 443, NodePort: 30443, Protocol: corev1.ProtocolTCP},
		}}}
		service.UID, service.Annotations = "3f1b2c4d-0000-4000-8000-000000000000", map[string]string{}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, "=")
			service.Annotations[prefix+name] = value
		}
		if err := parse(service); err != nil && !cloud.IsRefused(err) {
			t.Fatalf("not a refusal: %v", err)
		}
	})
}
