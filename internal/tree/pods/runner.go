package pods

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// lookAgain is for obstacles whose end no watch tells of, such as a member's own Secret.
const lookAgain = 10 * time.Second

// runner is the kubelet of one Cluster's leaf Nodes. The member's admin can write anything on a copy, so only the root
// says which pods are the Cluster's, and what they are given.
type runner struct {
	*Part
	leaf    *leaf.Leaf
	configs *configs
}

// Reconcile handles the pods of one name in the root and in the member.
func (r *runner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	return leaf.Outcome(r.reconcile(ctx, request.NamespacedName))
}

func (r *runner) reconcile(ctx context.Context, key client.ObjectKey) error {
	original, err := cachedPod(ctx, r.tree.Root.GetCache(), key)
	if err != nil {
		return err
	}
	present, err := cachedPod(ctx, r.leaf.Manager.GetCache(), key)
	if err != nil {
		return err
	}
	if err := errors.Join(r.removeOrphan(ctx, original, present), r.removeStaleTokens(ctx, key, original, present)); err != nil || original == nil {
		return err
	}
	node := &corev1.Node{}
	if err := r.tree.Root.GetCache().Get(ctx, client.ObjectKey{Name: original.Spec.NodeName}, node, client.UnsafeDisableDeepCopy); err != nil || leaf.ClusterOf(node) != r.leaf.Cluster.Name {
		return client.IgnoreNotFound(err)
	}
	switch {
	case r.isCopy(present, original):
		return r.follow(ctx, original, present)
	case original.DeletionTimestamp != nil || original.Status.StartTime != nil && !condition.PodEnded(original):
		return r.finish(ctx, original)
	case condition.PodEnded(original):
		return nil
	}
	return r.explain(ctx, original, r.start(ctx, node, original, present))
}

func (r *runner) isCopy(pod, original *corev1.Pod) bool {
	return pod != nil && original != nil && r.leaf.OriginalUID(pod) == original.UID
}

// removeOrphan ends a copy whose original is gone as quickly as a kubelet would: its successor may run already.
func (r *runner) removeOrphan(ctx context.Context, original, present *corev1.Pod) error {
	if present == nil || ptr.Deref(present.DeletionGracePeriodSeconds, math.MaxInt64) <= 1 || r.leaf.OriginalUID(present) == "" || r.isCopy(present, original) {
		return nil
	}
	// After a restart the cache may have been filled by an API server that is behind.
	original = &corev1.Pod{}
	if err := r.tree.Root.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(present), original); client.IgnoreNotFound(err) != nil || r.isCopy(present, original) {
		return err
	}
	return remove(ctx, r.leaf.Manager.GetClient(), present, client.GracePeriodSeconds(1))
}

// start makes the copy. present is whatever has its name in the member.
func (r *runner) start(ctx context.Context, node *corev1.Node, original, present *corev1.Pod) error {
	model, wanted := r.leaf.Models[node.Name]
	if !wanted {
		return condition.Stalled("LeafNodeRetired", "The Cluster %s has no valid entry for the Node %s in its leafModels", r.leaf.Cluster.Name, node.Name)
	}
	if refusal := refusalOf(r.leaf, original); refusal != nil {
		return refusal
	}
	switch {
	case present == nil:
	case r.leaf.OriginalUID(present) != "":
		return condition.Waiting("EarlierPodEnding", "An earlier pod of this name is still ending in the cluster %s", r.leaf.Cluster.Name)
	default:
		return nameTaken(r.leaf, "pod", present)
	}
	copied, err := r.copyOf(ctx, model, original)
	if err != nil {
		return err
	}
	if err := r.keepFromAdoption(ctx, copied); err != nil {
		return fmt.Errorf("make the namespace in the cluster %s: %w", r.leaf.Cluster.Name, err)
	}
	for _, reference := range referencesOf(original) {
		if err := r.configs.provide(ctx, reference); err != nil {
			return err
		}
	}
	for _, step := range r.steps {
		if err := step(ctx, r.leaf, node, original, copied); err != nil {
			return err
		}
	}
	if model.Mode == leaf.PerGroup {
		leaf.Confine(&copied.Spec, model.Terms())
	}
	if _, err := r.provideTokens(ctx, original); err != nil {
		return err
	}
	if err := create(ctx, r.leaf.Manager.GetClient(), copied); err != nil {
		return fmt.Errorf("the cluster %s does not take the pod: %w", r.leaf.Cluster.Name, err)
	}
	return nil
}

// keepFromAdoption makes the copy's namespace, and names that as its controller. A pod without one would be taken, and
// perhaps deleted, by any of the member's ReplicaSets whose selector it matches.
func (r *runner) keepFromAdoption(ctx context.Context, copied *corev1.Pod) error {
	namespace, err := r.leaf.EnsureNamespace(ctx, copied.Namespace)
	if err == nil {
		copied.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID, Controller: new(true)}}
	}
	return err
}

func nameTaken(l *leaf.Leaf, kind string, object client.Object) *condition.Obstacle {
	return condition.Stalled("NameTakenInMember", "The cluster %s has a %s %s/%s of its own, which is left alone. Delete it there, or use another name or namespace",
		l.Cluster.Name, kind, object.GetNamespace(), object.GetName())
}

// explain shows on a pod why it has no copy, and returns what says when to try again.
func (r *runner) explain(ctx context.Context, original *corev1.Pod, cause error) error {
	if cause == nil || apierrors.IsConflict(cause) || ctx.Err() != nil {
		return cause
	}
	obstacle, known := condition.Of(cause)
	status := original.Status.DeepCopy()
	status.Reason, status.Message = obstacle.Reason, condition.Clip(obstacle.Message, 1000)
	if status.Reason != original.Status.Reason || status.Message != original.Status.Message {
		if err := r.setStatus(ctx, original, status); err != nil {
			return err
		}
		r.events.Eventf(original, nil, corev1.EventTypeWarning, status.Reason, "RunInMember", "%s", status.Message)
	}
	if known && obstacle.Retry == 0 {
		return condition.Waiting(obstacle.Reason, "%s", obstacle.Message).RetryIn(lookAgain)
	}
	return cause
}

// follow keeps a pod and its copy in step. No failure keeps the status from flowing.
func (r *runner) follow(ctx context.Context, original, copied *corev1.Pod) error {
	var failure error
	var renewIn time.Duration
	switch {
	case original.DeletionTimestamp != nil:
		// With no grace at all, the copy would be gone while its containers run.
		if grace := max(*original.DeletionGracePeriodSeconds, 1); copied.DeletionTimestamp == nil || grace < *copied.DeletionGracePeriodSeconds {
			failure = remove(ctx, r.leaf.Manager.GetClient(), copied, client.GracePeriodSeconds(grace))
		}
	case condition.PodEnded(original) && !condition.PodEnded(copied) && copied.DeletionTimestamp == nil:
		failure = remove(ctx, r.leaf.Manager.GetClient(), copied)
	case copied.DeletionTimestamp == nil:
		failure = r.update(ctx, original, copied)
	}
	if !condition.PodEnded(original) {
		var err error
		renewIn, err = r.provideTokens(ctx, original)
		failure = errors.Join(failure, err)
	}
	if failure != nil && !apierrors.IsConflict(failure) {
		r.events.Eventf(original, nil, corev1.EventTypeWarning, "NotInStep", "RunInMember", "%s", condition.Clip(failure.Error(), 1000))
	}
	if !condition.PodEnded(original) {
		failure = errors.Join(failure, r.setStatus(ctx, original, mirroredStatus(r.leaf, original, copied)))
	}
	if failure == nil && renewIn > 0 {
		return condition.Waiting("Running", "Its tokens are to be renewed").RetryIn(renewIn)
	}
	return failure
}

// finish is for a pod without a copy that is being deleted, or has run. As on any node, a pod is not started twice.
func (r *runner) finish(ctx context.Context, original *corev1.Pod) error {
	present := &corev1.Pod{}
	if err := r.leaf.Manager.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(original), present); client.IgnoreNotFound(err) != nil || r.isCopy(present, original) {
		return err // The cache is behind, and an event will follow.
	}
	deleted := original.DeletionTimestamp != nil
	// Whoever holds a finalizer, such as a Job, waits for a last phase.
	if !condition.PodEnded(original) && (!deleted || len(original.Finalizers) > 0) {
		if err := r.setStatus(ctx, original, lostStatus(r.leaf.Cluster.Name, original)); err != nil {
			return err
		}
	}
	if deleted && *original.DeletionGracePeriodSeconds > 0 {
		return remove(ctx, r.tree.Root.GetClient(), original, client.GracePeriodSeconds(0))
	}
	return nil
}

func (r *runner) setStatus(ctx context.Context, original *corev1.Pod, status *corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(&original.Status, status) {
		return nil
	}
	changed := original.DeepCopy()
	changed.Status = *status
	return client.IgnoreNotFound(r.tree.Root.GetClient().Status().Update(ctx, changed))
}

// remove deletes that very object, and not a later one of its name.
func remove(ctx context.Context, from client.Writer, object client.Object, options ...client.DeleteOption) error {
	return client.IgnoreNotFound(from.Delete(ctx, object, append(options, client.Preconditions{UID: new(object.GetUID())})...))
}
