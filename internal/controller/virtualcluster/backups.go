package virtualcluster

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterbackups,verbs=get;list;watch;create;patch

func (r *reconciler) setupBackup(b *builder.Builder) {
	b.Watches(&batchv1.Job{}, handler.EnqueueRequestsFromMapFunc(backupjob.ToCluster)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(backupjob.ToCluster)).
		Watches(&v1alpha1.VirtualClusterBackup{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, backup client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: backup.GetNamespace(), Name: backup.(*v1alpha1.VirtualClusterBackup).Spec.VirtualCluster}}}
		}))
}

// keepBackups follows the schedule and the retention. It runs also while the cluster sleeps or is stalled, and nothing
// that it finds touches Ready.
func (p *pass) keepBackups(ctx context.Context) {
	if p.cluster.DeletionTimestamp != nil {
		return
	}
	history, err := p.readBackups(ctx)
	if err != nil {
		p.retryFor(err)
		return
	}
	status := &p.cluster.Status
	status.Backups.NextScheduleTime = nil
	if p.cluster.Spec.Backup.Schedule == "" {
		status.Backups.LastScheduleTime = nil
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionBackedUp)
		return
	}
	now := time.Now()
	health := history.Health(now)
	if late := history.UnderWay(); late != nil {
		p.elapsed(late.CreationTimestamp.Time, backupplan.OverdueAfter)
	}
	switch schedule, err := backupplan.ParseSchedule(p.cluster.Spec.Backup.Schedule, p.key.String()); {
	case err != nil:
		health = backupplan.Unhealthy("InvalidSchedule", "spec.backup.schedule: %v", err)
	case p.cluster.Spec.Paused:
		health = backupplan.Unhealthy("Paused", "No backup is scheduled, and none is deleted, while spec.paused is set")
	default:
		if err := p.followSchedule(ctx, schedule, history, now); err != nil {
			p.retryFor(err)
			health = backupplan.Unhealthy("CannotSchedule", "%v", err)
		}
		p.retryFor(p.discardExpired(ctx, history, now))
	}
	p.showBackedUp(health)
}

// readBackups also notes the last success. The History shares its objects with the cache.
func (p *pass) readBackups(ctx context.Context) (backupplan.History, error) {
	var backups v1alpha1.VirtualClusterBackupList
	if err := p.host.List(ctx, &backups, index.BackupsOf(p.key), client.UnsafeDisableDeepCopy); err != nil {
		return backupplan.History{}, err
	}
	history, status := backupplan.HistoryOf(p.cluster, backups.Items), &p.cluster.Status.Backups
	status.LastSuccess, status.LastSuccessTime = "", nil
	if last := history.LastGood(); last != nil {
		status.LastSuccess, status.LastSuccessTime = last.Name, last.Status.CompletionTime.DeepCopy()
	}
	return history, nil
}

func (p *pass) followSchedule(ctx context.Context, schedule backupplan.Schedule, history backupplan.History, now time.Time) error {
	if backupplan.Asleep(p.cluster) || !backupplan.Started(p.cluster) {
		return nil
	}
	status := &p.cluster.Status.Backups
	// The operator may have stopped between asking for a backup and noting that.
	if last := history.LastScheduled(); last != nil && (status.LastScheduleTime == nil || status.LastScheduleTime.Add(time.Minute/2).Before(last.CreationTimestamp.Time)) {
		status.LastScheduleTime = last.CreationTimestamp.DeepCopy()
	}
	due := status.LastScheduleTime == nil || !now.Before(schedule.After(status.LastScheduleTime.Time))
	if due && history.UnderWay() == nil {
		backup := &v1alpha1.VirtualClusterBackup{ObjectMeta: p.meta(p.names.Name + now.UTC().Format("-scheduled-20060102-150405"))}
		backup.Labels = map[string]string{v1alpha1.LabelScheduledBy: string(p.cluster.UID)}
		if err := p.askForBackup(ctx, backup); err != nil {
			return err
		}
		status.LastScheduleTime = new(metav1.NewTime(now).Rfc3339Copy())
	}
	if status.LastScheduleTime != nil {
		status.NextScheduleTime = new(metav1.NewTime(schedule.After(status.LastScheduleTime.Time)))
		// A backup that is due waits for the end of the one under way, which brings a pass. A timer may drift from the clock.
		if left := status.NextScheduleTime.Sub(now); left > 0 {
			p.retry = condition.Soonest(p.retry, min(left, time.Hour))
		}
	}
	return nil
}

func (p *pass) askForBackup(ctx context.Context, backup *v1alpha1.VirtualClusterBackup) error {
	backup.Spec.VirtualCluster = p.names.Name
	if err := p.host.Create(ctx, backup); err != nil {
		return fmt.Errorf("create VirtualClusterBackup %s: %w", backup.Name, err)
	}
	return nil
}

func (p *pass) discardExpired(ctx context.Context, history backupplan.History, now time.Time) error {
	expired, next := history.Expired(now)
	p.retry = condition.Soonest(p.retry, next)
	for _, shared := range expired {
		backup := shared.DeepCopy()
		if err := apply.Edit(ctx, p.host, backup, func() { metav1.SetMetaDataAnnotation(&backup.ObjectMeta, v1alpha1.AnnotationDiscard, "true") }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (p *pass) showBackedUp(health backupplan.Health) {
	message := condition.Clip(health.Message, 1000)
	before := meta.FindStatusCondition(p.saved.Conditions, v1alpha1.ConditionBackedUp)
	// Each failed backup is news. A wait that changes its words is not.
	if health.Status == metav1.ConditionFalse && (before == nil || before.Reason != health.Reason || health.Reason == v1alpha1.ReasonBackupFailed && before.Message != message) {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "NotBackedUp", "Backup", "%s", message)
	}
	meta.SetStatusCondition(&p.cluster.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionBackedUp, Status: health.Status, Reason: health.Reason, Message: message, ObservedGeneration: p.cluster.Generation,
	})
}
