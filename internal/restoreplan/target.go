// Package restoreplan decides whether a backup may go into a cluster, and what a new cluster takes from it. It does no
// I/O, and does not trust a backup: whoever has a key can write one.
package restoreplan

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Refusal is an obstacle that ends a restore. One that went on waiting could strike long after it was forgotten.
type Refusal struct{ *condition.Obstacle } //nolint:errname // Like an Obstacle, it is no failure.

func (r Refusal) Unwrap() error { return r.Obstacle }

// Refuse returns a Refusal.
func Refuse(reason, format string, args ...any) error {
	return Refusal{condition.Stalled(reason, format, args...)}
}

// Target is what a restore finds under its cluster's name.
type Target struct {
	// Cluster is nil if there is none.
	Cluster *v1alpha1.VirtualCluster
	// Leftover names a volume or the Secret with the roots of an earlier cluster, if this one has not started.
	Leftover string
	// Retained names the Secret that an earlier cluster has left for this one to adopt, if this one has not started.
	Retained string
	// Busy tells that the VirtualClusterRestore in the cluster's status exists and has not ended.
	Busy bool
}

// Started tells that the cluster's defaults are pinned, after which it may hold data.
func (t Target) Started() bool { return t.Cluster != nil && t.Cluster.Status.Pinned != nil }

// DataID returns what a restore must name to overwrite cluster.
func DataID(cluster *v1alpha1.VirtualCluster) string {
	return cmp.Or(cluster.Status.DataID, string(cluster.UID))
}

// Consent tells whether spec may have the target, whatever is in the backup.
func (t Target) Consent(spec v1alpha1.VirtualClusterRestoreSpec) error {
	name, cluster := spec.VirtualCluster, t.Cluster
	switch {
	case cluster != nil && cluster.DeletionTimestamp != nil && spec.Overwrite == "":
		return condition.Waiting("ClusterBeingDeleted", "Waiting for the VirtualCluster %s to be gone", name)
	case (cluster == nil || cluster.DeletionTimestamp != nil) && spec.Overwrite != "":
		return Refuse("DataChanged", "The VirtualCluster %s, which spec.overwrite is for, has been deleted; to create it, leave that field out", name)
	case cluster == nil && t.Leftover != "":
		return Refuse("DataRetained", "%s is left of an earlier cluster %s; create that VirtualCluster again and overwrite it, or delete what is left", t.Leftover, name)
	case cluster == nil:
		return nil
	case t.Retained != "":
		return Refuse("DataRetained", "The VirtualCluster %s has not taken over the data of an earlier one, and its status says why; overwrite it once it has, "+
			"or delete Secret %s and the claims with the label %s=%s", name, t.Retained, v1alpha1.LabelVirtualCluster, name)
	}
	return t.consentOfCluster(spec)
}

func (t Target) consentOfCluster(spec v1alpha1.VirtualClusterRestoreSpec) error {
	cluster, id := t.Cluster, DataID(t.Cluster)
	holdsData := t.Started() || t.Leftover != "" || cluster.Status.Restore != nil
	switch {
	case holdsData && spec.Overwrite == "":
		return Refuse("ClusterExists", "The VirtualCluster %s exists; to replace all that it holds, create a restore with spec.overwrite: %s", cluster.Name, id)
	case spec.Overwrite != "" && spec.Overwrite != id:
		return Refuse("DataChanged", "spec.overwrite is not the status.dataID of %s, which is %s: the cluster has been restored or made anew since", cluster.Name, id)
	case t.Started() && cluster.Spec.DeletionProtection:
		return Refuse("Protected", "The VirtualCluster %s has spec.deletionProtection, which also keeps its data from being replaced; lift it, and restore again", cluster.Name)
	case cluster.Spec.Paused:
		return condition.Stalled("Paused", "The VirtualCluster %s is paused; the restore goes on once spec.paused is false", cluster.Name)
	case t.Busy:
		return condition.Waiting("Queued", "Waiting for the end of the VirtualClusterRestore %s; delete that to let this one take over", cluster.Status.Restore.Name)
	}
	return nil
}

// Record returns what gives the cluster over to restore, whose source must be verified.
func (t Target) Record(restore *v1alpha1.VirtualClusterRestore, as v1alpha1.RestoreAs, now metav1.Time) *v1alpha1.RestoreRecord {
	record := &v1alpha1.RestoreRecord{
		Name: restore.Name, UID: restore.UID, Stage: v1alpha1.RestorePreparing, Source: *restore.Status.Source, As: as, StartTime: now,
		NoWayBack: !t.Started(),
	}
	if before := t.Cluster.Status.Restore; before != nil && (before.NoWayBack || before.Job != "") {
		record.NoWayBack = true
	}
	return record
}

// Holds tells that a restore has the cluster's data, so that its control plane must not run.
func Holds(record *v1alpha1.RestoreRecord) bool {
	return record != nil && (record.NoWayBack || !record.Stage.Ended() && record.Stage != v1alpha1.RestoreStarting)
}
