package backupplan

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	defaultKeep = 7
	// keptFailures is how many backups that failed or are damaged stay to be looked at.
	keptFailures = 3
)

// History holds the backups of one cluster, the newest first.
type History struct {
	cluster *v1alpha1.VirtualCluster
	backups []*v1alpha1.VirtualClusterBackup
}

// HistoryOf leaves out the backups of earlier clusters of the same name: a new, empty cluster must not push those out.
func HistoryOf(cluster *v1alpha1.VirtualCluster, named []v1alpha1.VirtualClusterBackup) History {
	h := History{cluster: cluster}
	for i := range named {
		if backup := &named[i]; backup.Status.ClusterUID == cluster.UID || h.scheduled(backup) {
			h.backups = append(h.backups, backup)
		}
	}
	slices.SortFunc(h.backups, func(a, b *v1alpha1.VirtualClusterBackup) int { return ByAge(b, a) })
	return h
}

// ByAge puts the backup first that was asked for first.
func ByAge(a, b *v1alpha1.VirtualClusterBackup) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

func (h History) scheduled(backup *v1alpha1.VirtualClusterBackup) bool {
	return backup.Labels[v1alpha1.LabelScheduledBy] == string(h.cluster.UID)
}

func (h History) newest(matches func(*v1alpha1.VirtualClusterBackup) bool) *v1alpha1.VirtualClusterBackup {
	if i := slices.IndexFunc(h.backups, matches); i >= 0 {
		return h.backups[i]
	}
	return nil
}

// LastGood returns the newest good backup, or nil.
func (h History) LastGood() *v1alpha1.VirtualClusterBackup {
	return h.newest((*v1alpha1.VirtualClusterBackup).Good)
}

// LastScheduled returns the newest backup that the schedule has asked for, or nil.
func (h History) LastScheduled() *v1alpha1.VirtualClusterBackup { return h.newest(h.scheduled) }

// UnderWay returns a scheduled backup that has not ended, or nil.
func (h History) UnderWay() *v1alpha1.VirtualClusterBackup {
	return h.newest(func(backup *v1alpha1.VirtualClusterBackup) bool {
		return h.scheduled(backup) && !backup.Ended() && !backup.Discarded()
	})
}

// Expired returns the scheduled backups to discard, and how soon another will be too old, or zero.
func (h History) Expired(now time.Time) (expired []*v1alpha1.VirtualClusterBackup, next time.Duration) {
	retention := h.cluster.Spec.Backup.Retention
	var good, bad int32
	for _, backup := range h.backups {
		if !h.scheduled(backup) || !backup.Ended() || backup.Discarded() {
			continue
		}
		var surplus bool
		if backup.Good() {
			if good++; good == 1 {
				continue
			}
			surplus = good > cmp.Or(retention.Keep, defaultKeep)
		} else {
			// A file that has failed a verification, perhaps for want of its key, stays until there is a newer good one.
			if backup.Stored() && good == 0 {
				continue
			}
			bad++
			surplus = bad > keptFailures
		}
		if retention.MaxAge != nil && !surplus && good > 0 {
			left := backup.Status.CompletionTime.Add(retention.MaxAge.Duration).Sub(now)
			if surplus = left <= 0; !surplus && (next == 0 || left < next) {
				next = left
			}
		}
		if surplus {
			expired = append(expired, backup)
		}
	}
	return expired, next
}
