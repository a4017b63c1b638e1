package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	maxAttempts = 3
	// attemptInterval is the least time from the start of one attempt to that of the next.
	attemptInterval = 10 * time.Second
)

// verify has a Job read the whole backup, and sets the source in the status once one has.
func (p *pass) verify(ctx context.Context) error {
	next, err := p.locate(ctx)
	if err != nil {
		return err
	}
	jobs, err := p.jobs(ctx)
	if err != nil {
		return err
	}
	if len(jobs) == 0 {
		if err := p.chooseHost(ctx, next); err != nil {
			return err
		}
		return p.startVerifying(ctx, next)
	}
	last := &jobs[len(jobs)-1]
	outcome, err := backupjob.Read(ctx, p.host, last)
	switch result, pause := outcome.Result, attemptInterval-time.Since(last.CreationTimestamp.Time); {
	case err != nil:
		return err
	case outcome.Waiting != nil:
		return outcome.Waiting
	case result.Failure == "":
		return p.verified(ctx, next.Location, result.SHA256)
	case result.Failure.Lasting() || len(jobs) >= maxAttempts:
		return restoreplan.Refuse(string(result.Failure), "The backup cannot be read, and nothing was changed: %s", result.Message)
	case pause > 0:
		return condition.Waiting(string(result.Failure), "The backup could not be read, and is tried again: %s", result.Message).RetryIn(pause)
	}
	next.Attempt += len(jobs)
	return p.startVerifying(ctx, next)
}

// locate returns the first attempt.
func (p *pass) locate(ctx context.Context) (restorejob.Verification, error) {
	spec, first := p.restore.Spec, restorejob.Verification{Image: p.BackupImage, Attempt: 1}
	if spec.Location != nil {
		first.Location = *spec.Location
		return first, nil
	}
	var backup v1alpha1.VirtualClusterBackup
	switch err := p.live.Get(ctx, client.ObjectKey{Namespace: p.restore.Namespace, Name: spec.Backup}, &backup); {
	case apierrors.IsNotFound(err):
		return first, restoreplan.Refuse("NoSuchBackup", "There is no VirtualClusterBackup %s in this namespace; spec.location names a backup by its file", spec.Backup)
	case err != nil:
		return first, err
	case backup.Stored() && backup.Status.Location != nil:
		// It need not be Ready: one that is to be discarded keeps its file until this restore has ended.
	case backup.Ended() || meta.IsStatusConditionTrue(backup.Status.Conditions, v1alpha1.ConditionStalled):
		return first, restoreplan.Refuse("BackupFailed", "The VirtualClusterBackup %s holds no backup; its status says why", spec.Backup)
	default:
		return first, condition.Waiting("WaitingForBackup", "Waiting for the VirtualClusterBackup %s to be stored", spec.Backup)
	}
	first.Location, first.SHA256, first.Site = *backup.Status.Location, backup.Status.SHA256, backup.Status.Site
	return first, nil
}

// jobs returns the attempts in order.
func (p *pass) jobs(ctx context.Context) ([]batchv1.Job, error) {
	var jobs batchv1.JobList
	err := p.host.List(ctx, &jobs, client.InNamespace(p.restore.Namespace), client.MatchingLabels{restorejob.LabelVerifies: restorejob.HandoverName(p.restore.UID)})
	slices.SortFunc(jobs.Items, func(a, b batchv1.Job) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return !metav1.IsControlledBy(&job, p.restore) }), err
}

func (p *pass) startVerifying(ctx context.Context, attempt restorejob.Verification) (err error) {
	if err := backupjob.CheckImage(attempt.Image); err != nil {
		return err
	}
	if err := (backupjob.Check{Live: p.live, Namespace: p.restore.Namespace, Cluster: p.restore.Spec.VirtualCluster}).Read(ctx, attempt.Location); err != nil {
		return err
	}
	attempt.Image = p.jobHost.Image(attempt.Image)
	if attempt.Site, err = p.site(ctx, attempt.Site); err != nil {
		return err
	}
	job, err := attempt.Job(p.restore)
	if err != nil {
		return err
	}
	if err := p.grant(ctx); err != nil {
		return err
	}
	if err := p.host.Create(ctx, job); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create Job %s: %w", job.Name, err)
	}
	return condition.Waiting("Starting", "Job %s is starting", job.Name)
}

// site is where the cluster's control plane runs, or else where the backup was taken, or where that of a new one would run.
func (p *pass) site(ctx context.Context, site v1alpha1.JobSite) (v1alpha1.JobSite, error) {
	elsewhere := site.Host != p.jobHost.Name
	if elsewhere {
		site = v1alpha1.JobSite{Host: p.jobHost.Name, ImagePullSecrets: site.ImagePullSecrets}
	}
	switch cluster := p.target.Cluster; {
	case p.target.Started():
		return backupjob.SiteOf(cluster), nil
	case cluster != nil:
		site.ImagePullSecrets = cluster.Spec.ImagePullSecrets
	}
	if p.restore.Spec.Backup != "" && !elsewhere || p.Defaults.NodeLabel == "" {
		return site, nil
	}
	var nodes corev1.NodeList
	err := p.host.List(ctx, &nodes, client.HasLabels{p.Defaults.NodeLabel}, client.UnsafeDisableDeepCopy)
	if len(nodes.Items) > 0 {
		site.NodeLabel = p.Defaults.NodeLabel
	}
	return site, err
}

// verified takes the Job's rights away before it reads the manifest, so that what is judged is what will be used.
func (p *pass) verified(ctx context.Context, location v1alpha1.BackupLocation, sha256 string) error {
	if err := p.revoke(ctx); err != nil {
		return err
	}
	if err := p.bringManifestHome(ctx); err != nil {
		return err
	}
	backup, err := p.manifest(ctx)
	if err != nil {
		return err
	}
	const maxText = 300
	p.restore.Status.Source = &v1alpha1.RestoreSource{
		Location: location, SHA256: sha256, Time: metav1.NewTime(backup.Time).Rfc3339Copy(), Revision: backup.Revision,
		Cluster: condition.Clip(backup.Namespace+"/"+backup.Name, maxText), Endpoint: condition.Clip(backup.Cluster.Status.Endpoint, maxText),
	}
	return p.save(ctx)
}
