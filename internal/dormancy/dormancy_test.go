package dormancy

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestWhatSleepWaitsFor(t *testing.T) {
	const old, next = "v1.33.4", "v1.34.3"
	upgrading := func(apiServer, controllers, addons, kubelets string) v1alpha1.VirtualClusterStatus {
		return v1alpha1.VirtualClusterStatus{
			Operations: []v1alpha1.Operation{{Kind: v1alpha1.OperationUpgrade}},
			Upgrade:    v1alpha1.UpgradeStatus{From: old, To: next, APIServer: apiServer, Controllers: controllers, Addons: addons, Kubelets: kubelets},
		}
	}
	moving := func(stage v1alpha1.MigrationStage, frozen *metav1.MicroTime) v1alpha1.VirtualClusterStatus {
		return v1alpha1.VirtualClusterStatus{Migration: &v1alpha1.MigrationRecord{Stage: stage, FreezeStart: frozen}}
	}
	for name, c := range map[string]struct {
		status v1alpha1.VirtualClusterStatus
		want   v1alpha1.OperationKind
	}{
		"at rest":                   {},
		"a rotation":                {v1alpha1.VirtualClusterStatus{Operations: []v1alpha1.Operation{{Kind: v1alpha1.OperationRotation}}}, v1alpha1.OperationRotation},
		"a migration":               {moving(v1alpha1.MigrationPreparing, nil), v1alpha1.OperationMigration},
		"the way back from one":     {moving(v1alpha1.MigrationFailed, &metav1.MicroTime{}), v1alpha1.OperationMigration},
		"one that has failed":       {moving(v1alpha1.MigrationFailed, nil), ""},
		"an upgrade's checks":       {upgrading(old, old, old, ""), ""},
		"an upgrade of API servers": {upgrading(next, old, old, ""), v1alpha1.OperationUpgrade},
		"an upgrade of add-ons":     {upgrading(next, next, next, ""), v1alpha1.OperationUpgrade},
		"an upgrade of kubelets":    {upgrading(next, next, next, next), ""},
	} {
		cluster := &v1alpha1.VirtualCluster{Spec: v1alpha1.VirtualClusterSpec{Sleep: true}, Status: c.status}
		if got := WaitsFor(&c.status); got != c.want || Due(cluster) != (c.want == "") {
			t.Errorf("%s: it waits for %q, want %q", name, got, c.want)
		}
	}
}
