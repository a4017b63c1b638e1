package virtualcluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/migration/transfer"
)

// receiverAttempts is how many Jobs may end before they have been sent anything.
const receiverAttempts = 3

// receiver is the state of a migration's Job in the target.
type receiver struct {
	backupjob.Outcome
	// listening is its pod while that waits for the snapshot.
	listening *corev1.Pod
}

// readReceiver is for the target's pass.
func (p *pass) readReceiver(ctx context.Context) (found receiver, _ error) {
	job := &batchv1.Job{ObjectMeta: p.meta(migration.JobName(p.cluster))}
	if err := p.objects.Get(ctx, "Job", job); err != nil {
		return found, err
	}
	pods, err := p.podsOfJob(ctx, job)
	if err != nil {
		return found, err
	}
	found.Outcome = backupjob.OutcomeOf(job, pods)
	for i, pod := range pods {
		if pod.Status.PodIP != "" && pod.DeletionTimestamp == nil && job.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.Name == string(backuptask.Receive) && c.State.Running != nil
		}) {
			found.listening = &pods[i]
		}
	}
	return found, nil
}

func (r receiver) at(target *pass, identity *tls.Config) transfer.Receiver {
	return transfer.Receiver{Address: net.JoinHostPort(r.listening.Status.PodIP, strconv.Itoa(migration.ReceiverPort)), Dial: target.site.Dial.Dial, Identity: identity}
}

// startReceiver returns nil once the target has the images, and its Job answers the operator.
func (p *pass) startReceiver(ctx context.Context, target *pass) error {
	if err := target.removeReceivers(ctx, migration.JobName(p.cluster)); err != nil {
		return err
	}
	found, err := target.readReceiver(ctx)
	record := p.cluster.Status.Migration
	switch {
	case apierrors.IsNotFound(err):
		return target.createReceiver(ctx)
	case err != nil:
		return err
	case found.Result.Failure != "" && record.LostJobs+1 >= receiverAttempts:
		return migration.Fail("%d Jobs in the target have failed before the freeze. %s", receiverAttempts, found.Result.Message)
	case found.Result.Failure != "":
		record.LostJobs++
		return condition.Waiting(reasonMigrating, "Another Job follows: %s", found.Result.Message)
	case found.Waiting == nil && p.plane.Store.Shared():
		return nil
	case found.Waiting == nil:
		return migration.Fail("Job %s has ended before it was sent the data", migration.JobName(p.cluster))
	case found.listening == nil:
		return found.Waiting
	}
	etcd, digest, err := p.etcdServers()
	if err != nil {
		return err
	}
	_, err = p.deliveries.Ensure(p.key, fmt.Sprint("probe ", digest, found.listening.UID), found.at(target, etcd.Identity).Probe())
	return inProgress(err, "Calling pod "+found.listening.Name+" in the target")
}

func (p *pass) createReceiver(ctx context.Context) error {
	if err := backupjob.CheckImage(p.BackupImage); err != nil {
		return err
	}
	if !p.plane.Store.Shared() {
		if err := p.ensureFirstClaim(ctx); err != nil {
			return err
		}
	}
	job, err := migration.Job(p.site.Image(p.BackupImage), p.cluster, p.plane)
	if err != nil {
		return err
	}
	if err := p.host.Create(ctx, job); err != nil {
		return fmt.Errorf("create Job %s: %w", job.Name, err)
	}
	return condition.Waiting(reasonMigrating, "Job %s is starting", job.Name)
}

// removeReceivers waits until the Jobs of migrations, but for one, have gone with their pods.
func (p *pass) removeReceivers(ctx context.Context, but string) error {
	return p.removeJobs(ctx, migration.LabelReceives, but, reasonMigrating)
}
