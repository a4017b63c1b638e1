package virtualcluster

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;create

const (
	// restoreAttempts is how many may fail before a cluster goes back to its data, or without any asks for a person.
	restoreAttempts = 3
	// restoreInterval is the time from the start of the first attempt to that of the second. It grows from there.
	restoreInterval, maxRestoreInterval = 10 * time.Second, 5 * time.Minute
	maxRestoreFailure                   = 600
	// restoreStartPatience ends an attempt that cannot start. At its deadline a Job loses the pod that shows it harmless.
	restoreStartPatience = 5 * time.Minute
)

// replaceData has one Job at a time, whose name is saved before it is made and dropped before it is deleted. So one that
// is missing may have run, and none is made once the stage is past.
func (p *pass) replaceData(ctx context.Context) error {
	if record := p.cluster.Status.Restore; record.Job != "" {
		if err := p.followRestoreJob(ctx); err != nil {
			return err
		}
	}
	if err := p.removeRestoreJobs(ctx); err != nil || p.cluster.Status.Restore.Stage != v1alpha1.RestoreRestoring {
		return err
	}
	switch wanted, err := p.restoreWanted(ctx); {
	case err != nil:
		return err
	case !wanted:
		return p.callOff(ctx, restoreDeleted)
	}
	if record := p.cluster.Status.Restore; record.Attempts >= restoreAttempts && !record.NoWayBack {
		return p.callOff(ctx, record.Failure)
	}
	return p.startRestoreJob(ctx)
}

func (p *pass) startRestoreJob(ctx context.Context) error {
	if err := backupjob.CheckImage(p.BackupImage); err != nil {
		return err
	}
	record := p.cluster.Status.Restore
	if err := (backupjob.Check{Live: p.live, Namespace: p.names.Namespace, Cluster: p.names.Name}).Read(ctx, record.Source.Location); err != nil {
		return err
	}
	if !p.plane.Store.Shared() {
		if err := p.ensureFirstClaim(ctx); err != nil {
			return err
		}
	}
	job, err := restorejob.Replace(p.site.Image(p.BackupImage), p.cluster, p.plane, time.Now())
	if err != nil {
		return err
	}
	// A Job that the host refuses must not count as one that may have run.
	if err := p.host.Create(ctx, job.DeepCopy(), client.DryRunAll, client.DisableReadYourWritesConsistency); err != nil {
		return fmt.Errorf("create Job %s: %w", job.Name, err)
	}
	record.Job, record.Attempts = job.Name, record.Attempts+1
	if err := p.save(ctx); err != nil {
		return err
	}
	if err := p.host.Create(ctx, job); err != nil {
		return fmt.Errorf("create Job %s: %w", job.Name, err)
	}
	return condition.Waiting("Restoring", "Job %s is starting", job.Name)
}

func (p *pass) ensureFirstClaim(ctx context.Context) error {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: p.meta(controlplane.EtcdClaimName(p.names, 0))}
	switch err := p.objects.Get(ctx, "PersistentVolumeClaim", claim); {
	case apierrors.IsNotFound(err):
		return p.host.Create(ctx, restorejob.FirstClaim(p.plane))
	case err != nil:
		return err
	case claim.DeletionTimestamp == nil && claim.Status.Phase != corev1.ClaimLost:
		return nil
	case claim.DeletionTimestamp == nil:
		if err := p.deleteExactly(ctx, claim); err != nil {
			return err
		}
	}
	return condition.Waiting("Restoring", "Waiting for PersistentVolumeClaim %s to go; a pod on a node that is down keeps it until that pod is deleted with --force", claim.Name)
}

// followRestoreJob returns nil once the record has let go of the Job.
func (p *pass) followRestoreJob(ctx context.Context) error {
	record := p.cluster.Status.Restore
	job := &batchv1.Job{ObjectMeta: p.meta(record.Job)}
	if err := p.objects.Get(ctx, "Job", job); apierrors.IsNotFound(err) {
		record.Job, record.NoWayBack = "", true
		return p.save(ctx)
	} else if err != nil {
		return err
	}
	pods, err := p.podsOfJob(ctx, job)
	if err != nil {
		return err
	}
	wanted, err := p.restoreWanted(ctx)
	if err != nil {
		return err
	}
	outcome, harmless := backupjob.OutcomeOf(job, pods), restorejob.Harmless(job, pods)
	switch {
	case outcome.Waiting != nil && harmless && (!wanted || p.firstClaimGone(ctx)):
	case outcome.Waiting != nil && harmless && p.elapsed(job.CreationTimestamp.Time, restoreStartPatience):
		record.Failure = condition.Clip(fmt.Sprintf("The Job did not start within %s: %s", restoreStartPatience, outcome.Waiting.Message), maxRestoreFailure)
	case outcome.Waiting != nil:
		return p.explainRestoreJob(outcome.Waiting)
	case outcome.Result.Failure == "":
		record.Job, record.Failure, record.NoWayBack = "", "", true
		return p.enterRestoreStage(ctx, v1alpha1.RestoreClearing)
	default:
		record.Failure, record.NoWayBack = condition.Clip(outcome.Result.Message, maxRestoreFailure), record.NoWayBack || !harmless
		// The pod stays meanwhile, with its log.
		if wanted && !p.elapsed(job.CreationTimestamp.Time, min(restoreInterval*time.Duration(record.Attempts), maxRestoreInterval)) {
			obstacle := condition.Waiting("RestoreFailing", "Attempt %d at restoring the data has failed, and another follows: %s", record.Attempts, record.Failure)
			obstacle.Stalled = record.NoWayBack && record.Attempts >= restoreAttempts
			return obstacle
		}
	}
	record.Job = ""
	return p.save(ctx)
}

// firstClaimGone tells that a person has given up the volume that the Job waits for.
func (p *pass) firstClaimGone(ctx context.Context) bool {
	key := client.ObjectKey{Namespace: p.names.Namespace, Name: controlplane.EtcdClaimName(p.names, 0)}
	return !p.plane.Store.Shared() && apierrors.IsNotFound(p.host.Get(ctx, key, &corev1.PersistentVolumeClaim{}))
}

func (p *pass) explainRestoreJob(waiting *condition.Obstacle) error {
	switch {
	case waiting.Reason == "Unschedulable" && !p.plane.Store.Shared():
		return condition.Waiting(waiting.Reason, "%s. Only if its volume is lost for good, delete PersistentVolumeClaim %s and the data in it; the restore then makes a new one",
			condition.Clip(waiting.Message, maxRestoreFailure), controlplane.EtcdClaimName(p.names, 0))
	case waiting.Reason == backupjob.ReasonRunning || waiting.Reason == "Starting":
		return condition.Waiting("Restoring", "%s", waiting.Message)
	}
	return waiting
}

// removeRestoreJobs waits until their pods have ended, since each may write the data, and keeps a volume from going.
func (p *pass) removeRestoreJobs(ctx context.Context) error {
	return p.removeJobs(ctx, restorejob.LabelRestores, "", "Restoring")
}

// clearOldData leaves the restored member as the only one. From there etcd grows as after any resize.
func (p *pass) clearOldData(ctx context.Context) error {
	status := &p.cluster.Status
	if status.Restore.Stage != v1alpha1.RestoreClearing {
		return nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := p.host.List(ctx, &claims, client.InNamespace(p.names.Namespace), client.MatchingLabels(p.names.PartLabels(tenant.PartEtcd))); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		if owner, _ := controlplane.TenantOfClaim(claim.Name); owner == p.names.Name && claim.Name != controlplane.EtcdClaimName(p.names, 0) && claim.DeletionTimestamp == nil {
			if err := p.host.Delete(ctx, &claim, client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete PersistentVolumeClaim %s: %w", claim.Name, err)
			}
		}
	}
	if status.Datastore.Formed = true; !p.plane.Store.Shared() {
		status.Datastore = v1alpha1.DatastoreStatus{Endpoints: status.Datastore.Endpoints, Formed: true, Size: 1}
	}
	status.Restore.NoWayBack = false
	if err := p.enterRestoreStage(ctx, v1alpha1.RestoreStarting); err != nil {
		return err
	}
	// What this pass has worked out is for the former members. The save brings the next one.
	return condition.Waiting("Starting", "The data is restored, and the control plane starts")
}
