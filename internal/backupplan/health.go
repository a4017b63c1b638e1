package backupplan

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/dormancy"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// OverdueAfter is how long a scheduled backup may take before that is reported.
const OverdueAfter = 30 * time.Minute

// Health is the content of the condition BackedUp.
type Health struct {
	Status          metav1.ConditionStatus
	Reason, Message string
}

// Unhealthy returns a Health that somebody should look into.
func Unhealthy(reason, format string, args ...any) Health {
	return Health{metav1.ConditionFalse, reason, fmt.Sprintf(format, args...)}
}

// Health tells whether the schedule works. A good backup that was asked for by hand makes up for a failure.
func (h History) Health(now time.Time) Health {
	if late := h.UnderWay(); late != nil && now.Sub(late.CreationTimestamp.Time) >= OverdueAfter {
		return Unhealthy("Overdue", "Backup %s has not ended within %.0f minutes: %s", late.Name, OverdueAfter.Minutes(), Message(late))
	}
	last := h.newest(func(backup *v1alpha1.VirtualClusterBackup) bool {
		return backup.Good() || h.scheduled(backup) && backup.Ended() && !backup.Discarded()
	})
	switch {
	case last == nil:
		return Health{metav1.ConditionUnknown, "NoBackupYet", "No backup of the cluster has ended yet"}
	case !last.Stored():
		return Unhealthy(v1alpha1.ReasonBackupFailed, "Backup %s failed: %s", last.Name, Message(last))
	case !last.Good():
		return Unhealthy("BackupUnusable", "Backup %s failed its verification; take another: %s", last.Name,
			meta.FindStatusCondition(last.Status.Conditions, v1alpha1.ConditionVerified).Message)
	}
	if stuck := h.newest(func(backup *v1alpha1.VirtualClusterBackup) bool {
		return h.scheduled(backup) && Ready(backup).Reason == v1alpha1.ReasonDiscardFailed
	}); stuck != nil {
		return Unhealthy("RetentionFailed", "Backups succeed, but %s cannot be deleted: %s", stuck.Name, Message(stuck))
	}
	return Health{metav1.ConditionTrue, "BackedUp", "The last backup is stored"}
}

// Ready returns a backup's condition Ready, or a stand-in until it has one.
func Ready(backup *v1alpha1.VirtualClusterBackup) metav1.Condition {
	if ready := meta.FindStatusCondition(backup.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Message: "The operator has not seen it yet"}
}

// Message says where a backup stands.
func Message(backup *v1alpha1.VirtualClusterBackup) string { return Ready(backup).Message }

// Started tells that a cluster has had a datastore to back up.
func Started(cluster *v1alpha1.VirtualCluster) bool {
	status := &cluster.Status
	return status.Pinned != nil && status.CACertHash != "" && len(status.Datastore.Endpoints) > 0 && status.DataVersion() != ""
}

// Size writes a length as people read it.
func Size(bytes int64) string {
	size, units := float64(bytes)/1024, []string{"KiB", "MiB", "GiB"}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return fmt.Sprintf("%.1f%s", size, units[0])
}

// Asleep tells that a cluster's control plane has stopped for its sleep, or is about to. An upgrade or a rotation
// puts that off.
func Asleep(cluster *v1alpha1.VirtualCluster) bool {
	return dormancy.Due(cluster)
}
