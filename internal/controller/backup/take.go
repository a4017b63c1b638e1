package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// annotationRoots holds a digest of the cluster's roots as they were before a Job began.
const annotationRoots = "kosmos.io/roots"

// pauses come after each failed attempt but the last.
var pauses = []time.Duration{10 * time.Second, time.Minute}

// take returns nil once the backup is stored, and a stalled Obstacle once it has failed for good.
func (p *pass) take(ctx context.Context) error {
	if obstacle := lost(p.backup, p.cluster); obstacle != nil {
		return p.afterGrace(obstacle)
	}
	p.status.ClusterUID = p.cluster.UID
	job, err := p.find(ctx, p.attemptName())
	switch {
	case err != nil:
		return err
	case job == nil:
		return p.afterGrace(p.begin(ctx))
	}
	result, err := p.follow(ctx, job)
	if err != nil {
		return err
	}
	return p.conclude(ctx, job, result)
}

func (p *pass) attemptName() string {
	return p.jobName(backuptask.Take, strconv.Itoa(int(p.status.Attempt)))
}

// afterGrace turns a refusal that may pass, which is one with a retry, into a wait while the backup is new.
func (p *pass) afterGrace(err error) error {
	if refusal, ok := errors.AsType[*condition.Obstacle](err); ok && refusal.Stalled && refusal.Retry > 0 && !p.elapsed(p.backup.CreationTimestamp, applyGrace) {
		return condition.Waiting(refusal.Reason, "%s", refusal.Message).RetryIn(2 * time.Second)
	}
	return err
}

func (p *pass) begin(ctx context.Context) error {
	if err := p.mayBegin(ctx); err != nil {
		return err
	}
	roots, err := p.rootsDigest(ctx)
	if err != nil {
		return err
	}
	pod, err := p.newPod(ctx)
	if err != nil {
		return err
	}
	location := p.status.Location
	if location == nil {
		if location, err = p.chooseLocation(ctx); err != nil {
			return err
		}
	}
	if err := p.checkLocation(ctx, *location); err != nil {
		return err
	}
	if p.status.Location == nil {
		p.status.Location, p.status.Site, p.status.StartTime, p.status.Attempt = location, backupjob.SiteOf(p.cluster), p.stamp(), 1
		p.show(v1alpha1.BackupRunning, "Starting", "Starting the Job")
		// No file is ever written that the object does not name.
		if err := p.save(ctx); err != nil {
			return err
		}
	}
	meta := p.owned(p.attemptName(), backuptask.Take)
	if err := p.describeCluster(ctx, &corev1.Secret{ObjectMeta: *meta.DeepCopy()}); err != nil {
		return err
	}
	meta.Annotations = map[string]string{annotationRoots: roots}
	pod.Spec.WithContainers(pod.Take(p.cluster, *location, meta.Name))
	return p.start(ctx, pod, meta)
}

func (p *pass) mayBegin(ctx context.Context) error {
	var all v1alpha1.VirtualClusterBackupList
	if err := p.host.List(ctx, &all, index.BackupsOf(client.ObjectKeyFromObject(p.cluster)), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if obstacle := admit(p.backup, p.cluster, all.Items, p.now()); obstacle != nil {
		return obstacle
	}
	if n := len(p.status.Failures); n > 0 {
		if !p.elapsed(p.status.Failures[n-1].Time, pauses[min(n, len(pauses))-1]) || p.elapsed(p.backup.CreationTimestamp, startWithin) {
			return p.retrying()
		}
	}
	if p.status.StartTime != nil && p.elapsed(p.backup.CreationTimestamp, startWithin) {
		return condition.Waiting("Interrupted", "The last attempt was interrupted")
	}
	return p.earlierJobsEnded(ctx)
}

// describeCluster hands the VirtualCluster to the Job. Its spec may hold what readers of pods should not see.
func (p *pass) describeCluster(ctx context.Context, secret *corev1.Secret) error {
	cluster := p.cluster.DeepCopy()
	cluster.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VirtualCluster"))
	cluster.Spec.Kubeconfig, cluster.ManagedFields = "", nil
	// During an upgrade, the data may be of a later version than every API server has run.
	cluster.Status.KubernetesVersion = cluster.Status.DataVersion()
	cluster.DeletionTimestamp, cluster.DeletionGracePeriodSeconds = nil, nil
	content, err := json.Marshal(cluster)
	if err != nil {
		return err
	}
	secret.Data = map[string][]byte{backupjob.ClusterKey: content}
	if err := client.IgnoreAlreadyExists(p.host.Create(ctx, secret)); err != nil {
		return fmt.Errorf("create Secret %s: %w", secret.Name, err)
	}
	return nil
}

// rootsDigest reads past the cache, which may not have seen a rotation's last step.
func (p *pass) rootsDigest(ctx context.Context) (string, error) {
	name := tenant.NamesOf(p.cluster).RootSecret()
	var roots corev1.Secret
	err := p.live.Get(ctx, p.named(name), &roots)
	if apierrors.IsNotFound(err) {
		return "", condition.Stalled("RootsLost", "Secret %s, which holds the cluster's CAs and encryption key, is missing, and the data is of no use without it", name)
	}
	return checksum.OfFiles(roots.Data), err
}

func (p *pass) conclude(ctx context.Context, job *batchv1.Job, result backuptask.Result) error {
	if result.Failure == "" && result.SHA256 == "" {
		result = backuptask.Result{Failure: backuptask.HostFailed, Message: "Job " + job.Name + " ended without a result"}
	}
	if result.Failure != "" {
		failure := v1alpha1.BackupFailure{Time: *p.stamp(), Reason: string(result.Failure), Message: condition.Clip(result.Message, 900)}
		if p.status.Failures = append(p.status.Failures, failure); result.Failure.Lasting() || len(p.status.Failures) > len(pauses) {
			return condition.Stalled(failure.Reason, "%s", failure.Message)
		}
		p.status.Attempt, p.job = p.status.Attempt+1, ""
		return p.retrying()
	}
	roots, err := p.rootsDigest(ctx)
	if err != nil {
		return err
	}
	if roots != job.Annotations[annotationRoots] {
		// The data may hold Secrets that are encrypted with a key which the backup lacks.
		return p.again("KeysChanged", "The backup is taken again, since the cluster's keys changed while it ran")
	}
	summary := result.Summary
	p.status.SHA256, p.status.Bytes, p.status.Size = result.SHA256, result.Bytes, backupplan.Size(result.Bytes)
	p.status.Format, p.status.KubernetesVersion, p.status.EtcdVersion = int32(summary.Format), summary.KubernetesVersion, summary.EtcdVersion
	return nil
}

func (p *pass) retrying() error {
	n := len(p.status.Failures)
	return condition.Waiting("Retrying", "Failure %d of at most %d: %s", n, len(pauses)+1, p.status.Failures[n-1].Message)
}

// again gives up an attempt that is not to blame.
func (p *pass) again(reason, message string) error {
	p.status.Attempt, p.job = p.status.Attempt+1, ""
	return condition.Waiting(reason, "%s", message)
}
