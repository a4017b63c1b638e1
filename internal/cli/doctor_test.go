package cli_test

import (
	"testing"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func testDoctorOnAClusterThatIsNotUp(t *testing.T, h testHost) {
	kosmosctl(t, "doctor demo").exits(1, "there is no VirtualCluster demo")
	vc := cluster("default", "demo")
	h.create(t, vc)
	contains(t, kosmosctl(t, "doctor demo").exits(1, "has faults in: address, certificates, etcd, control plane, status"),
		"There is no Secret demo-admin-config", "demo-etcd has no pod", "- tunnel", "has not seen the latest spec")

	observe(t, h, vc, "no port\x1b[2J is free")
	report := kosmosctl(t, "doctor demo").exits(1)
	contains(t, report, "no port [2J is free")
	lacks(t, report, "✓", "\x1b")
	contains(t, kosmosctl(t, "doctor demo -o yaml").exits(1), "checks:", "name: address", "level: Fault", "level: Skipped", "cure:")
}

func TestLongDoctorLooksForNoPodsInTheRootIfAMemberHasThem(t *testing.T) {
	h := startHost(t)
	vc := cluster("default", "demo")
	h.create(t, vc)
	vc.Status.Host = "east"
	condition.Set(&vc.Status.Conditions, vc.Generation, v1alpha1.ConditionEtcdReady, true, "Ready", "")
	condition.Set(&vc.Status.Conditions, vc.Generation, v1alpha1.ConditionControlPlaneReady, false, "Crashing", "The scheduler exits")
	must(t, h.Status().Update(t.Context(), vc))
	report := kosmosctl(t, "doctor demo").exits(1, "has faults in: address, certificates, control plane, status")
	contains(t, report, "✓ etcd", "The scheduler exits", "in Cluster east")
	lacks(t, report, "has no pod")
}
