package backup

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// maxRemovals bounds the Jobs that delete one cluster's files at once, as after a cut in its retention.
	maxRemovals = 2
	// removalRetry is the least time between two Jobs that fail to delete a file. The first stays until then.
	removalRetry = 10 * time.Minute
	// restoreRecheck is how often a backup that a restore needs looks again.
	restoreRecheck = 15 * time.Second
)

// discard deletes the file, and then the object. No finalizer does that, so that no deletion by accident reaches a file.
func (p *pass) discard(ctx context.Context) error {
	err := p.removeFile(ctx)
	obstacle, expected := &condition.Obstacle{}, true
	if err != nil {
		obstacle, expected = condition.Of(err)
	}
	// A backup that was never stored has most likely left no file, and failed for the reason that its removal does.
	if err == nil || obstacle.Stalled && !p.backup.Stored() {
		p.gone = true
		return client.IgnoreNotFound(p.host.Delete(ctx, p.backup, client.Preconditions{UID: &p.backup.UID}))
	}
	switch {
	case obstacle.Stalled:
		p.show(v1alpha1.BackupDiscarding, v1alpha1.ReasonDiscardFailed, obstacle.Message+"; the operator keeps trying, and deleting this object would leave the file")
	case backupplan.Ready(p.backup).Reason != v1alpha1.ReasonDiscardFailed:
		p.show(v1alpha1.BackupDiscarding, v1alpha1.ReasonDiscarding, obstacle.Message)
	}
	if p.retry = condition.Soonest(p.retry, obstacle.Retry); expected {
		return nil
	}
	return err
}

func (p *pass) removeFile(ctx context.Context) error {
	if p.status.Location == nil {
		return nil
	}
	name := p.jobName(backuptask.Remove, "")
	job, err := p.find(ctx, name)
	switch {
	case err != nil:
		return err
	case job == nil:
		if err := p.mayRemove(ctx); err != nil {
			return err
		}
		return p.startOnFile(ctx, name, backuptask.Task{Verb: backuptask.Remove})
	}
	result, err := p.follow(ctx, job)
	if err != nil || result.Failure == "" {
		return err
	}
	if p.elapsed(job.CreationTimestamp, removalRetry) {
		p.job = ""
	}
	return condition.Stalled(string(result.Failure), "%s", condition.Clip(result.Message, 800))
}

func (p *pass) mayRemove(ctx context.Context) error {
	if err := p.earlierJobsEnded(ctx); err != nil {
		return err
	}
	var restores v1alpha1.VirtualClusterRestoreList
	if err := p.host.List(ctx, &restores, client.InNamespace(p.backup.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range restores.Items {
		if restore := &restores.Items[i]; needs(restore, p.backup) {
			return condition.Waiting("InUse", "The file stays until VirtualClusterRestore %s has ended or is deleted", restore.Name).RetryIn(restoreRecheck)
		}
	}
	if err := p.check.Remove(ctx, *p.status.Location); err != nil {
		return err
	}
	var others batchv1.JobList
	if err := p.host.List(ctx, &others, client.InNamespace(p.backup.Namespace),
		client.MatchingLabels{backupjob.LabelJobFor: p.backup.Spec.VirtualCluster, labelVerb: string(backuptask.Remove)}); err != nil {
		return err
	}
	ended := func(job batchv1.Job) bool {
		return job.DeletionTimestamp != nil || job.Status.Failed+job.Status.Succeeded > 0
	}
	if len(slices.DeleteFunc(others.Items, ended)) >= maxRemovals {
		return condition.Waiting("Queued", "Waiting for other files to be deleted first")
	}
	return nil
}

// needs tells that a restore may still read a backup's file.
func needs(restore *v1alpha1.VirtualClusterRestore, backup *v1alpha1.VirtualClusterBackup) bool {
	named, own := restore.Spec.Location, backup.Status.Location
	return !restore.Status.Stage.Ended() && (restore.Spec.Backup == backup.Name || named != nil && own != nil && named.File == own.File)
}
