package alibaba

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/cloudtest"
)

func FuzzAnnotations(f *testing.F) {
	cloudtest.FuzzAnnotations(f, annotationPrefix, []string{
		"protocol-port=http:80,https:443\ncert-id=c\nhealth-check-flag=on\nhealth-check-uri=/a",
		"additional-resource-tags=a=b,c=\nbackend-label=x=y\nhostname=a.example",
		"port-range=1-100:80\nvgroup-port=rsp-1:80\nacl-status=on\nacl-id=a\nacl-type=white",
		"id=lb-1\nbandwidth=-1\naddress-type=intranet\nip-version=ipv6",
	}, func(service *corev1.Service) error {
		_, err := scope{cluster: cloud.Cluster{ID: "c"}}.parse(cloud.Service{Service: service})
		return err
	})
}
