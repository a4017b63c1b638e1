// Package dormancy says when a cluster that is asked to sleep may do so.
package dormancy

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ReturningMachines is the first stage of a sleep, through which the control plane runs.
const ReturningMachines = "ReturningMachines"

// Stopped tells that a sleep has stopped the control plane, or is stopping it.
func Stopped(status *v1alpha1.VirtualClusterStatus) bool {
	if sleep := status.Operation(v1alpha1.OperationSleep); sleep != nil {
		return sleep.Stage != ReturningMachines
	}
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionAsleep)
}

// Due tells that the cluster is to sleep now.
func Due(cluster *v1alpha1.VirtualCluster) bool {
	return cluster.Spec.Sleep && WaitsFor(&cluster.Status) == ""
}

// WaitsFor returns the kind of the operation that must end before a sleep, if there is one. An upgrade that has moved
// nothing begins again on waking, and one that has only kubelets left loses them with the machines.
func WaitsFor(status *v1alpha1.VirtualClusterStatus) v1alpha1.OperationKind {
	switch {
	case status.Operation(v1alpha1.OperationRotation) != nil:
		return v1alpha1.OperationRotation
	case migration.Busy(status.Migration):
		return v1alpha1.OperationMigration
	case upgrade.MovesControlPlane(status):
		return v1alpha1.OperationUpgrade
	}
	return ""
}
