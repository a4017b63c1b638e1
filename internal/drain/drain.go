// Package drain empties a Node one pass at a time, choosing pods as `kubectl drain` does.
package drain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	kubectldrain "k8s.io/kubectl/pkg/drain"
)

// Progress says which pods are still on the Node.
type Progress struct {
	// Stopping are pods that were evicted and have not ended.
	Stopping []string
	// Blocked are pods whose eviction was refused, each with the reason.
	Blocked []string
}

// Remover asks for the end of a pod.
type Remover func(ctx context.Context, cluster kubernetes.Interface, pod *corev1.Pod) error

// Evict respects the pod's disruption budget.
func Evict(ctx context.Context, cluster kubernetes.Interface, pod *corev1.Pod) error {
	// The client would obey the server's Retry-After, and hold the caller for a long time.
	return cluster.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").Body(eviction(pod)).MaxRetries(0).Do(ctx).Error()
}

// Delete is for a cluster that keeps no machine, where no budget could ever be met. The pod still gets its grace period.
func Delete(ctx context.Context, cluster kubernetes.Interface, pod *corev1.Pod) error {
	return cluster.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
}

// Pass removes what it can from a cordoned Node, and returns without waiting. DaemonSet and static pods stay.
// So do pods that tolerate the cordon and came after start, the time of the first pass: evicting one only brings the next.
func Pass(ctx context.Context, cluster kubernetes.Interface, node string, start time.Time, remove Remover) (Progress, error) {
	helper := &kubectldrain.Helper{
		Ctx: ctx, Client: cluster, Out: io.Discard, ErrOut: io.Discard,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		// A pod that is this far past its grace period is held by a finalizer, or by a kubelet that is down.
		SkipWaitForDeleteTimeoutSeconds: 30,
	}
	pods, problems := helper.GetPodsForDeletion(node)
	if len(problems) > 0 {
		return Progress{}, fmt.Errorf("list the pods on %s: %w", node, errors.Join(problems...))
	}
	var progress Progress
	for _, pod := range pods.Pods() {
		name := pod.Namespace + "/" + pod.Name
		if !pod.CreationTimestamp.Time.Before(start) && toleratesCordon(&pod) {
			continue
		}
		var err error
		if pod.DeletionTimestamp == nil {
			err = remove(ctx, cluster, &pod)
		}
		switch {
		case err == nil:
			progress.Stopping = append(progress.Stopping, name)
		case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		case ctx.Err() != nil:
			return Progress{}, ctx.Err()
		default:
			if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
				err = errors.New(cause.Message)
			}
			progress.Blocked = append(progress.Blocked, fmt.Sprintf("%s (%v)", name, err))
		}
	}
	return progress, nil
}

func toleratesCordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

func eviction(pod *corev1.Pod) *policyv1.Eviction {
	return &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
}
