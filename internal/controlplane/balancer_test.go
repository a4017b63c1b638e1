package controlplane

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestTheBalancersNameComesBeforeItsAddresses(t *testing.T) {
	service := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "2001:DB8::1"}, {IP: "203.0.113.2", Hostname: "lb.example"}, {IP: "203.0.113.1", Hostname: "lb.example"}}
	for network, want := range map[string]string{
		"{}": "lb.example 203.0.113.1 203.0.113.2 2001:db8::1",
		`{serviceCIDRs: ["fd00:1::/108"], podCIDRs: ["fd00:2::/56"]}`: "lb.example 2001:db8::1 203.0.113.1 203.0.113.2",
	} {
		if got := strings.Join(balancerAddresses(tenanttest.New(t, "t1", "network: "+network), service), " "); got != want {
			t.Errorf("%s: got %s, want %s", network, got, want)
		}
	}
}

func TestAClassThatTheHostDefaultsIsNoChange(t *testing.T) {
	service := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new("default.example/lb")}}
	if ChangesClass(tenanttest.New(t, "t1", ""), service) {
		t.Error("the balancer would be replaced on every pass")
	}
	if !ChangesClass(tenanttest.New(t, "t1", "exposure: {loadBalancer: {class: other.example/lb}}"), service) {
		t.Error("a new class is missed")
	}
}
