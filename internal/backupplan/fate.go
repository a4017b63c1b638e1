package backupplan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Fate is what to do now with a deleted cluster's data.
type Fate struct {
	Policy v1alpha1.DeletionPolicy
	// Because says why the data is retained although the spec does not ask for that.
	Because string
	// Doomed tells that the namespace takes with it what was to be kept.
	Doomed bool
}

// Surroundings are what the host has, beside the deleted cluster.
type Surroundings struct {
	// Retained tells that the Secret of a retained cluster of this name exists.
	Retained      bool
	NamespaceEnds bool
	// EtcdStopped tells that the cluster's own etcd has no StatefulSet, which a deletion will not make.
	EtcdStopped bool
}

// FateOf retains the data wherever a last backup is wanted and cannot even be tried.
func FateOf(cluster *v1alpha1.VirtualCluster, host Surroundings) Fate {
	status, policy := &cluster.Status, cluster.Spec.DeletionPolicy
	keep := func(because string) Fate { return Fate{Policy: v1alpha1.DeletionRetain, Because: because} }
	wanted := policy == v1alpha1.DeletionRetain || policy == v1alpha1.DeletionBackup && status.Backups.Final == ""
	// An etcd gets its size when its claims are first looked for. Until then, a cluster that has lost its status may have data.
	empty := status.Datastore.Size > 0 && !status.Datastore.Formed && status.DataVersion() == ""
	switch {
	case !host.Retained && (!wanted || empty):
		return Fate{Policy: v1alpha1.DeletionDelete}
	case host.NamespaceEnds:
		return Fate{Policy: v1alpha1.DeletionRetain, Doomed: true}
	case policy == v1alpha1.DeletionRetain:
		return keep("")
	case host.Retained:
		return keep("it is the retained data of a cluster of this name")
	case slices.Contains(cluster.Finalizers, metav1.FinalizerDeleteDependents):
		return keep("a deletion in the foreground stops the control plane before a backup can be taken")
	case Asleep(cluster):
		return keep("a sleeping cluster cannot be backed up")
	case migration.Frozen(status.Migration):
		return keep("a cluster that a migration has frozen cannot be backed up")
	case !Started(cluster) || host.EtcdStopped || status.Operation(v1alpha1.OperationRestore) != nil || restoreplan.Holds(status.Restore):
		return keep("a cluster that is starting or being restored cannot be backed up")
	}
	return Fate{Policy: v1alpha1.DeletionBackup}
}
