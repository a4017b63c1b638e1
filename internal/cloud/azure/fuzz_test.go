package azure

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/cloudtest"
)

func FuzzAnnotations(f *testing.F) {
	cloudtest.FuzzAnnotations(f, "service.beta.kubernetes.io/", []string{
		"azure-load-balancer-internal=true\nazure-load-balancer-ipv4=10.0.0.4",
		"azure-pip-tags=a=b,c=\nazure-dns-label-name=shop\nazure-additional-public-ips=192.0.2.1,::1",
		"port_80_health-probe_protocol=http\nport_80_health-probe_request-path=/a\nport_80_health-probe_interval=0",
		"azure-allowed-ip-ranges=10.0.0.0/8,::/0\nazure-allowed-service-tags=AzureCloud",
	}, func(service *corev1.Service) error {
		_, _, err := scope{cluster: cloud.Cluster{ID: "c"}}.parse(service)
		return err
	})
}
