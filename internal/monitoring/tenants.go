package monitoring

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/dormancy"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// The label tenant is NAMESPACE/NAME, as in the log. One called namespace would clash with that of the scraped pod.
var (
	tenantInfo  = newGauge("tenant_info", "Always 1. The labels describe a VirtualCluster.", "tenant", "phase", "kubernetes_version", "host", "shard")
	tenantReady = newGauge("tenant_ready", "Whether a VirtualCluster is Ready.", "tenant")
	tenantUnmet = newGauge("tenant_unmet_condition", "1 for each condition of a VirtualCluster that is false.", "tenant", "condition", "reason")

	certificateExpiry   = newGauge("tenant_certificate_expiration_timestamp_seconds", "When the first of a VirtualCluster's certificates expires.", "tenant")
	certificateValidity = newGauge("tenant_certificate_validity_seconds", "How long a new certificate of a VirtualCluster lasts.", "tenant")
	caExpiry            = newGauge("tenant_ca_expiration_timestamp_seconds", "When the first of a VirtualCluster's CAs expires.", "tenant")

	lastBackup = newGauge("tenant_backup_last_success_timestamp_seconds", "When a VirtualCluster's newest good backup was completed.", "tenant")
	backupDue  = newGauge("tenant_backup_due_timestamp_seconds", "When the schedule wants the backup after the newest good one.", "tenant")
)

func (s scrape) tenant(cluster *v1alpha1.VirtualCluster) {
	name, status := client.ObjectKeyFromObject(cluster).String(), &cluster.Status
	s.number(tenantInfo, 1, name, string(status.Phase), status.KubernetesVersion, hostLabel(status.Host), status.Shard)
	s.truth(tenantReady, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady), name)
	for _, condition := range status.Conditions {
		if condition.Status == metav1.ConditionFalse && telling(cluster, condition) {
			s.number(tenantUnmet, 1, name, condition.Type, condition.Reason)
		}
	}

	s.timestamp(certificateExpiry, status.Certificates.ExpiryTime, name)
	if status.Pinned != nil {
		s.number(certificateValidity, cmp.Or(cluster.Spec.Certificates.Validity, &status.Pinned.CertificateValidity).Seconds(), name)
	}
	s.timestamp(caExpiry, firstExpiry(status.Certificates.Keys), name)

	s.timestamp(lastBackup, status.Backups.LastSuccessTime, name)
	s.timestamp(backupDue, nextBackupDue(cluster, name), name)
}

// telling is false for the conditions of parts that are meant to be down, or that nobody has looked at.
func telling(cluster *v1alpha1.VirtualCluster, condition metav1.Condition) bool {
	idle := cluster.Spec.Paused || cluster.DeletionTimestamp != nil || dormancy.Due(cluster)
	return condition.Type == v1alpha1.ConditionReady || condition.Type == v1alpha1.ConditionBackedUp || !idle && condition.Reason != v1alpha1.ReasonNotChecked
}

func firstExpiry(keys []v1alpha1.KeyStatus) (first *metav1.Time) {
	for _, key := range keys {
		if key.ExpiryTime != nil && (first == nil || key.ExpiryTime.Before(first)) {
			first = key.ExpiryTime
		}
	}
	return first
}

// nextBackupDue stays in the past while backups fail or none is tried, whereas status.backups.nextScheduleTime moves on.
func nextBackupDue(cluster *v1alpha1.VirtualCluster, name string) *metav1.Time {
	if cluster.Spec.Backup.Schedule == "" || cluster.DeletionTimestamp != nil || backupplan.Asleep(cluster) || !backupplan.Started(cluster) {
		return nil
	}
	schedule, err := backupplan.ParseSchedule(cluster.Spec.Backup.Schedule, name)
	last := cluster.Status.Backups.LastSuccessTime
	switch {
	case err != nil:
		// The condition BackedUp tells of that.
		return nil
	case last == nil:
		return &cluster.CreationTimestamp
	}
	return new(metav1.NewTime(schedule.After(last.Time)))
}
