package backup

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// pass is what one reconciliation has read and found.
type pass struct {
	*reconciler
	backup *v1alpha1.VirtualClusterBackup
	status *v1alpha1.VirtualClusterBackupStatus
	// saved is the status as the host has it.
	saved v1alpha1.VirtualClusterBackupStatus
	// cluster is nil if there is none of that name.
	cluster *v1alpha1.VirtualCluster
	check   backupjob.Check
	// site runs the Jobs, on the nodes that jobSite says. host and live are its clients, which hide the reconciler's.
	site    *hosts.Site
	jobSite v1alpha1.JobSite
	host    client.Client
	live    client.Reader

	// job names the Job that is still needed, if one is.
	job   string
	retry time.Duration
	// gone tells that this pass has deleted the object.
	gone bool
}

func (r *reconciler) newPass(ctx context.Context, backup *v1alpha1.VirtualClusterBackup) (*pass, error) {
	p := &pass{
		reconciler: r, backup: backup, status: &backup.Status, saved: *backup.Status.DeepCopy(), cluster: &v1alpha1.VirtualCluster{},
	}
	err := r.host.Get(ctx, p.named(backup.Spec.VirtualCluster), p.cluster)
	if err != nil {
		p.cluster = nil
	}
	p.chooseSite(ctx)
	p.check = backupjob.Check{Live: p.live, Namespace: backup.Namespace, Cluster: backup.Spec.VirtualCluster}
	return p, client.IgnoreNotFound(err)
}

func (p *pass) named(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.backup.Namespace, Name: name}
}

// elapsed tells whether d has passed since start, and if not, sees to a pass when it has.
func (p *pass) elapsed(start metav1.Time, d time.Duration) bool {
	left := start.Add(d).Sub(p.now())
	if left > 0 {
		p.retry = condition.Soonest(p.retry, left)
	}
	return left <= 0
}

func (p *pass) stamp() *metav1.Time { return new(metav1.NewTime(p.now()).Rfc3339Copy()) }

// report sets the conditions from the outcome of take, and returns an error that was not expected.
func (p *pass) report(err error) error {
	if err == nil {
		p.status.CompletionTime, p.job = p.stamp(), ""
		p.show(v1alpha1.BackupCompleted, "Stored", "The backup is stored in "+describe(*p.status.Location, p.status.Site.Host))
		return nil
	}
	obstacle, expected := condition.Of(err)
	switch {
	case obstacle.Stalled:
	case p.job == "" && p.elapsed(p.backup.CreationTimestamp, startWithin):
		obstacle = condition.Stalled("DeadlineExceeded", "No attempt could begin within %.0f minutes: %s", startWithin.Minutes(), obstacle.Message)
	default:
		phase := v1alpha1.BackupPending
		if p.status.StartTime != nil {
			phase = v1alpha1.BackupRunning
		}
		p.show(phase, obstacle.Reason, obstacle.Message)
		if p.retry = condition.Soonest(p.retry, obstacle.Retry); expected {
			return nil
		}
		return err
	}
	p.status.CompletionTime, p.job = p.stamp(), ""
	p.show(v1alpha1.BackupFailed, obstacle.Reason, obstacle.Message)
	return nil
}

// show sets the phase, Ready and the kstatus conditions.
func (p *pass) show(phase v1alpha1.BackupPhase, reason, message string) {
	conditions, generation := &p.status.Conditions, p.backup.Generation
	p.status.Phase, p.status.ObservedGeneration = phase, generation
	condition.Set(conditions, generation, v1alpha1.ConditionReady, phase == v1alpha1.BackupCompleted, reason, message)
	for _, c := range []struct {
		kind    string
		present bool
	}{
		{v1alpha1.ConditionReconciling, phase != v1alpha1.BackupCompleted && phase != v1alpha1.BackupFailed},
		{v1alpha1.ConditionStalled, phase == v1alpha1.BackupFailed},
	} {
		if c.present {
			condition.Set(conditions, generation, c.kind, true, reason, message)
		} else {
			meta.RemoveStatusCondition(conditions, c.kind)
		}
	}
}

func describe(location v1alpha1.BackupLocation, host string) string {
	if s3 := location.Storage.S3; s3 != nil {
		return fmt.Sprintf("bucket %s as %s", s3.Bucket, path.Join(s3.Prefix, location.File))
	}
	claim := location.Storage.Volume.ClaimName
	if host != hosts.Root {
		claim += " of " + hosts.Describe(host)
	}
	return fmt.Sprintf("PersistentVolumeClaim %s as %s", claim, location.File)
}

// save writes the status if it has changed.
func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.saved, *p.status) {
		return nil
	}
	if err := p.host.Status().Update(ctx, p.backup); err != nil {
		return fmt.Errorf("update the status: %w", err)
	}
	p.announce()
	p.saved = *p.status.DeepCopy()
	return nil
}

// announce tells of what has ended since the last save.
func (p *pass) announce() {
	tell := func(kind, reason string) {
		c, severity := meta.FindStatusCondition(p.status.Conditions, kind), corev1.EventTypeWarning
		if c.Status == metav1.ConditionTrue {
			severity = corev1.EventTypeNormal
		}
		p.events.Eventf(p.backup, nil, severity, cmp.Or(reason, c.Reason), "Reconcile", "%s", condition.Clip(c.Message, 1000))
	}
	if p.backup.Ended() && p.saved.CompletionTime == nil {
		tell(v1alpha1.ConditionReady, "Backup"+string(p.status.Phase))
	}
	if p.status.Verification.Request != p.saved.Verification.Request {
		tell(v1alpha1.ConditionVerified, "")
	}
}
