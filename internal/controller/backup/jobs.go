package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// labelBackup holds the UID of the backup that a Job or its Secret is for, and labelVerb what it does.
	labelBackup = "kosmos.io/backup"
	labelVerb   = "kosmos.io/backup-verb"

	jobDeadline = time.Hour
	// podPatience is how long a pod may take to start.
	podPatience = 10 * time.Minute
	// endPatience is how long a deleted Job is waited for. One on a node that is down stays for as long as the Node does.
	endPatience = time.Minute
)

// jobName is the same for the same round of the same work.
func (p *pass) jobName(verb backuptask.Verb, round string) string {
	return fmt.Sprintf("%s-%s-%.8s", p.backup.Spec.VirtualCluster, verb, checksum.Of([]byte(p.backup.UID), []byte(round)))
}

func (p *pass) owned(name string, verb backuptask.Verb) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: p.backup.Namespace, Name: name,
		Labels:          map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, labelBackup: string(p.backup.UID), labelVerb: string(verb)},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.backup, v1alpha1.GroupVersion.WithKind("VirtualClusterBackup"))},
	}
}

// find returns nil if there is no such Job.
func (p *pass) find(ctx context.Context, name string) (*batchv1.Job, error) {
	job := &batchv1.Job{}
	if err := p.host.Get(ctx, p.named(name), job); err != nil {
		// A Job that may exist must not be tidied away.
		if err = client.IgnoreNotFound(err); err != nil {
			p.job = name
		}
		return nil, err
	}
	p.job = name
	return job, nil
}

func (p *pass) newPod(ctx context.Context) (*backupjob.Pod, error) {
	if err := backupjob.CheckImage(p.image); err != nil {
		return nil, err
	}
	return backupjob.NewPod(p.site.Image(p.image), p.jobSite), p.site.Prepare(ctx)
}

// start returns what to wait for.
func (p *pass) start(ctx context.Context, pod *backupjob.Pod, meta metav1.ObjectMeta) error {
	job, err := pod.Job(meta, p.backup.Spec.VirtualCluster, jobDeadline)
	if err != nil {
		return err
	}
	if err := p.host.Create(ctx, job); err != nil {
		return fmt.Errorf("create Job %s: %w", job.Name, err)
	}
	p.job = job.Name
	return backupjob.OutcomeOf(job, nil).Waiting
}

// startOnFile starts a Job that needs nothing but the stored file.
func (p *pass) startOnFile(ctx context.Context, name string, task backuptask.Task) error {
	pod, err := p.newPod(ctx)
	if err != nil {
		return err
	}
	pod.Spec.WithContainers(pod.Container(backupjob.Step{Task: task, Location: p.status.Location}))
	return p.start(ctx, pod, p.owned(name, task.Verb))
}

// follow returns a Job's result, or what to wait for.
func (p *pass) follow(ctx context.Context, job *batchv1.Job) (backuptask.Result, error) {
	outcome, err := backupjob.Read(ctx, p.host, job)
	switch waiting := outcome.Waiting; {
	case err != nil || waiting == nil:
		return outcome.Result, err
	case waiting.Reason != backupjob.ReasonRunning && p.elapsed(job.CreationTimestamp, podPatience):
		return backuptask.Result{Failure: backuptask.HostFailed, Message: fmt.Sprintf("No start within %.0f minutes: %s", podPatience.Minutes(), waiting.Message)}, nil
	case p.elapsed(job.CreationTimestamp, jobDeadline+endPatience):
		// The Job does not say so while its pod is on a node that is down.
		return backuptask.Result{Failure: backuptask.HostFailed, Message: "Job " + job.Name + " did not end within its deadline"}, nil
	default:
		return backuptask.Result{}, waiting
	}
}

func (p *pass) listOwn(ctx context.Context, list client.ObjectList) error {
	return p.host.List(ctx, list, client.InNamespace(p.backup.Namespace), client.MatchingLabels{labelBackup: string(p.backup.UID)})
}

// earlierJobsEnded keeps two Jobs from writing the same file.
func (p *pass) earlierJobsEnded(ctx context.Context) error {
	var jobs batchv1.JobList
	if err := p.listOwn(ctx, &jobs); err != nil {
		return err
	}
	for _, job := range jobs.Items {
		if job.DeletionTimestamp == nil || !p.elapsed(*job.DeletionTimestamp, endPatience) {
			return condition.Waiting("Stopping", "Waiting for the end of Job %s", job.Name)
		}
	}
	return nil
}

// tidy deletes the Jobs that are no longer needed, and their Secrets.
func (p *pass) tidy(ctx context.Context) error {
	var jobs batchv1.JobList
	var secrets corev1.SecretList
	if err := errors.Join(p.listOwn(ctx, &jobs), p.listOwn(ctx, &secrets)); err != nil {
		return err
	}
	var failures []error
	for i := range jobs.Items {
		if jobs.Items[i].Name != p.job {
			failures = append(failures, backupjob.Delete(ctx, p.host, &jobs.Items[i]))
		}
	}
	for i := range secrets.Items {
		if secret := &secrets.Items[i]; secret.Name != p.job && secret.DeletionTimestamp == nil && metav1.IsControlledBy(secret, p.backup) {
			failures = append(failures, client.IgnoreNotFound(p.host.Delete(ctx, secret)))
		}
	}
	return errors.Join(failures...)
}
