package virtualcluster

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
)

func (p *pass) podsOfJob(ctx context.Context, job *batchv1.Job) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := p.host.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	return pods.Items, err
}

// removeJobs deletes the Jobs whose label names the cluster, but for one. It waits, with this reason, until they have
// gone with their pods.
func (p *pass) removeJobs(ctx context.Context, label, but, reason string) error {
	var jobs batchv1.JobList
	if err := p.host.List(ctx, &jobs, client.InNamespace(p.names.Namespace), client.MatchingLabels{label: p.names.Name}); err != nil {
		return err
	}
	var waiting error
	for i := range jobs.Items {
		if job := &jobs.Items[i]; job.Name != but && metav1.IsControlledBy(job, p.cluster) {
			if err := backupjob.Delete(ctx, p.host, job); err != nil {
				return err
			}
			waiting = condition.Waiting(reason, "Waiting for Job %s to go; if its node is down, delete its pod with --force", job.Name)
		}
	}
	return waiting
}
