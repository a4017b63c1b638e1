package controlplane

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

// The pods of an earlier release name this ConfigMap and its keys, and do not start without them.
func TestOpensEtcdsBootstrapOfFormat1(t *testing.T) {
	config := fixture.Read[corev1.ConfigMap](t, "testdata/format-1/etcd-bootstrap.yaml")
	joiners := EtcdJoiners(config)
	written := Plane{Tenant: tenanttest.New(t, "t1", "")}.EtcdBootstrapConfig(EtcdBootstrap{InitialCluster: joiners})
	if joiners != "t1-etcd-0=https://t1-etcd-0.t1-etcd.team.svc:2380" || *written.Name != config.Name || !maps.Equal(written.Data, config.Data) {
		t.Errorf("got the joiners %q, written again as %s with %v", joiners, *written.Name, written.Data)
	}
}
