package backup

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dormancy"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// startWithin is how long after a backup was asked for an attempt may still begin.
	startWithin = time.Hour
	// applyGrace lets what is applied together with a backup arrive after it.
	applyGrace = 20 * time.Second
	// etcdPatience is how long a backup waits for a healthy etcd. One that is not is then all the more worth a try.
	etcdPatience = 2 * time.Minute
)

// lost says why the attempt under way, and any other, is of no use. cluster may be nil.
func lost(backup *v1alpha1.VirtualClusterBackup, cluster *v1alpha1.VirtualCluster) *condition.Obstacle {
	name, uid := backup.Spec.VirtualCluster, backup.Status.ClusterUID
	switch {
	case cluster == nil && uid == "":
		return condition.Stalled("ClusterNotFound", "There is no VirtualCluster %s in this namespace", name).RetryIn(applyGrace)
	case cluster == nil, uid != "" && uid != cluster.UID,
		cluster.DeletionTimestamp != nil && cluster.Spec.DeletionPolicy != v1alpha1.DeletionBackup && !cluster.Spec.Paused:
		return condition.Stalled("ClusterDeleted", "VirtualCluster %s was deleted before the backup was stored", name)
	case backup.Status.StartTime != nil && backup.Status.Site.Host != cluster.Status.Host:
		return condition.Stalled("ClusterMoved", "VirtualCluster %s moved to another host before the backup was stored; ask for another backup", name)
	case overtaken(backup, cluster.Status.Restore):
		return restored(cluster)
	}
	return nil
}

// overtaken tells that the data which a backup set out to save is going or gone. A restore that is preparing waits for its Job.
func overtaken(backup *v1alpha1.VirtualClusterBackup, restore *v1alpha1.RestoreRecord) bool {
	if backup.Status.StartTime == nil || restore == nil || restore.Stage == v1alpha1.RestorePreparing {
		return false
	}
	return restoreplan.Holds(restore) || restore.Stage != v1alpha1.RestoreFailed && !restore.StartTime.Before(backup.Status.StartTime)
}

func restored(cluster *v1alpha1.VirtualCluster) *condition.Obstacle {
	return condition.Stalled("ClusterRestored", "The restore %s took over VirtualCluster %s before the backup was stored; ask for another backup once it has ended",
		cluster.Status.Restore.Name, cluster.Name)
}

// notItsData are the reasons of EtcdReady for which a shared DataStore may well answer, though not with the cluster's data.
var notItsData = []string{"DataLost", "PrefixTaken", "DataWithoutRoots"}

// admit says why no attempt may begin now. all are the backups that name the cluster.
func admit(backup *v1alpha1.VirtualClusterBackup, cluster *v1alpha1.VirtualCluster, all []v1alpha1.VirtualClusterBackup, now time.Time) *condition.Obstacle {
	etcdPatienceLeft := backup.CreationTimestamp.Add(etcdPatience).Sub(now)
	begun, etcd := backup.Status.StartTime != nil, meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionEtcdReady)
	switch {
	case backupplan.Asleep(cluster) && (!begun || dormancy.Stopped(&cluster.Status)):
		return condition.Stalled("ClusterAsleep", "VirtualCluster %s sleeps, so its data cannot be read; wake it with `kosmosctl wake`, and ask for another backup", cluster.Name)
	case begun && restoreplan.Holds(cluster.Status.Restore):
		return restored(cluster)
	case cluster.Status.Operation(v1alpha1.OperationRestore) != nil || restoreplan.Holds(cluster.Status.Restore):
		return condition.Waiting("Restoring", "Waiting for the end of the restore of %s", cluster.Name)
	case migration.Frozen(cluster.Status.Migration):
		return condition.Waiting("Migrating", "Waiting for the end of the freeze in which %s changes its host", cluster.Name)
	case !backupplan.Started(cluster):
		return condition.Waiting("ClusterNotStarted", "Waiting for VirtualCluster %s to start; its status says how far it is", cluster.Name)
	case cluster.Status.Datastore.Prefix != "" && etcd != nil && slices.Contains(notItsData, etcd.Reason):
		return condition.Stalled("NoData", "VirtualCluster %s has no data to back up: %s", cluster.Name, etcd.Message)
	case etcdPatienceLeft > 0 && cluster.DeletionTimestamp == nil && !cluster.Spec.Paused && !backupplan.Asleep(cluster) &&
		meta.IsStatusConditionFalse(cluster.Status.Conditions, v1alpha1.ConditionEtcdReady):
		return condition.Waiting("WaitingForEtcd", "Waiting up to %.0f minutes for the condition EtcdReady of %s", etcdPatience.Minutes(), cluster.Name).RetryIn(etcdPatienceLeft)
	}
	if begun {
		return nil
	}
	return turnOf(backup, all)
}

// turnOf lets the backups of one cluster begin one at a time, oldest first.
func turnOf(backup *v1alpha1.VirtualClusterBackup, all []v1alpha1.VirtualClusterBackup) *condition.Obstacle {
	for i := range all {
		other := &all[i]
		if other.UID != backup.UID && !other.Ended() && !other.Discarded() && other.DeletionTimestamp == nil &&
			(other.Status.StartTime != nil || backupplan.ByAge(other, backup) < 0) {
			return condition.Waiting("Queued", "Waiting for the end of an earlier backup of %s", backup.Spec.VirtualCluster)
		}
	}
	return nil
}
