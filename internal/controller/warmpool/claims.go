package warmpool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/allow"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type claims struct {
	host client.Client
	live client.Reader
}

func (r claims) Reconcile(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) (reconcile.Result, error) {
	before, status := claim.Status.DeepCopy(), &claim.Status
	var outcome error
	switch expiry := expiryOf(claim); {
	case claim.DeletionTimestamp != nil:
		if outcome = r.release(ctx, claim); outcome == nil {
			return reconcile.Result{}, nil
		}
	case expiry != nil && !time.Now().Before(expiry.Time):
		// The version tells that nobody has given it longer meanwhile.
		return result(nil, r.host.Delete(ctx, claim, client.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion}), 0)
	default:
		outcome = r.serve(ctx, claim)
	}
	if lostRace(outcome) {
		return result(outcome, nil, 0)
	}
	var wake time.Duration
	if status.ExpiryTime = expiryOf(claim); status.ExpiryTime != nil && claim.DeletionTimestamp == nil {
		wake = max(time.Until(status.ExpiryTime.Time), time.Millisecond)
	}
	status.ObservedGeneration = claim.Generation
	condition.SumUp(&status.Conditions, claim.Generation, outcome, "Secret "+claim.SecretKey().Name+" has the cluster's kubeconfig")
	if equality.Semantic.DeepEqual(before, status) {
		return result(outcome, nil, wake)
	}
	return result(outcome, r.host.Status().Update(ctx, claim), wake)
}

func expiryOf(claim *v1alpha1.VirtualClusterClaim) *metav1.Time {
	if claim.Spec.Lifetime == nil || claim.Status.BoundTime == nil {
		return nil
	}
	return new(metav1.NewTime(claim.Status.BoundTime.Add(claim.Spec.Lifetime.Duration)).Rfc3339Copy())
}

// clustersOf passes over those that are being deleted. There are several only after a write whose answer was lost.
func (r claims) clustersOf(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) ([]v1alpha1.VirtualCluster, error) {
	var clusters v1alpha1.VirtualClusterList
	err := r.host.List(ctx, &clusters, client.InNamespace(claim.PoolKey().Namespace), client.MatchingLabels{v1alpha1.LabelClaimUID: string(claim.UID)})
	return slices.DeleteFunc(clusters.Items, func(cluster v1alpha1.VirtualCluster) bool { return cluster.DeletionTimestamp != nil }), err
}

// clusterOf takes one for a claim that has never had any. It returns nil for a claim that has lost its own.
func (r claims) clusterOf(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) (*v1alpha1.VirtualCluster, error) {
	clusters, err := r.clustersOf(ctx, claim)
	if err != nil {
		return nil, err
	}
	known := claim.Status.VirtualCluster
	if i := slices.IndexFunc(clusters, func(cluster v1alpha1.VirtualCluster) bool { return known == "" || cluster.Name == known }); i >= 0 {
		return &clusters[i], r.hold(ctx, claim)
	}
	if known == "" {
		return r.take(ctx, claim)
	}
	return nil, nil
}

// hold also puts back a finalizer that `kubectl replace` has dropped.
func (r claims) hold(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) error {
	return apply.Edit(ctx, r.host, claim, func() { controllerutil.AddFinalizer(claim, v1alpha1.Finalizer) })
}

func (r claims) serve(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) error {
	status := &claim.Status
	cluster, err := r.clusterOf(ctx, claim)
	if err != nil {
		return err
	}
	if cluster == nil {
		return condition.Stalled("ClusterGone", "Its VirtualCluster %s has been deleted. Make a new claim for another", status.VirtualCluster)
	}
	if status.VirtualCluster, status.Endpoint = cluster.Name, cluster.Status.Endpoint; status.BoundTime == nil {
		status.BoundTime = new(metav1.Now().Rfc3339Copy())
	}
	if err := r.copyKubeconfig(ctx, claim, cluster); err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionReady) {
		return condition.Waiting("ClusterNotReady", "%s", cluster.Status.Reason)
	}
	return nil
}

// take checks all that it can first, since a cluster cannot be put back.
func (r claims) take(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) (*v1alpha1.VirtualCluster, error) {
	pool, err := r.poolFor(ctx, claim)
	if err != nil {
		return nil, err
	}
	found, err := takeStock(ctx, r.host, pool)
	if err != nil {
		return nil, err
	}
	cluster := found.due(claim)
	if cluster == nil {
		why := "The pool has not been looked at yet"
		if ready := meta.FindStatusCondition(pool.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
			why = ready.Message
		} else if ready != nil {
			why = "It is about to make one"
		}
		return nil, condition.Waiting(reasonQueued, "The pool has no ready cluster for it. %s", why)
	}
	key := claim.SecretKey()
	if err := r.secrets(claim).Get(ctx, "Secret", &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}); client.IgnoreNotFound(err) != nil {
		return nil, nameTaken(err)
	}
	if err := r.hold(ctx, claim); err != nil {
		return nil, err
	}
	return cluster, apply.Edit(ctx, r.host, cluster, func() {
		cluster.Labels[v1alpha1.LabelClaimUID], cluster.OwnerReferences = string(claim.UID), nil
		cluster.Annotations[v1alpha1.AnnotationClaim] = client.ObjectKeyFromObject(claim).String()
	})
}

// poolFor says the same of a pool that is missing and of one that is closed to the claim.
func (r claims) poolFor(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) (*v1alpha1.VirtualClusterPool, error) {
	pool, namespace := &v1alpha1.VirtualClusterPool{}, &corev1.Namespace{}
	if err := errors.Join(client.IgnoreNotFound(r.host.Get(ctx, claim.PoolKey(), pool)), r.host.Get(ctx, client.ObjectKey{Name: claim.Namespace}, namespace)); err != nil {
		return nil, err
	}
	if pool.UID == "" || pool.DeletionTimestamp != nil || pool.Namespace != claim.Namespace && !allow.Admits(pool.Spec.Allow, namespace) {
		return nil, condition.Stalled("NoSuchPool", "There is no VirtualClusterPool %s, or its spec.allow does not admit the namespace %s", claim.PoolKey(), claim.Namespace).RetryIn(lookAgain)
	}
	return pool, nil
}

func (r claims) secrets(claim *v1alpha1.VirtualClusterClaim) *apply.Applier {
	return &apply.Applier{
		Client: r.host, Live: r.live, Owner: metav1.NewControllerRef(claim, v1alpha1.GroupVersion.WithKind("VirtualClusterClaim")),
		Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelClaimUID: string(claim.UID)},
	}
}

func nameTaken(err error) error {
	if foreign, taken := errors.AsType[*apply.ForeignError](err); taken {
		return condition.Waiting("NameTaken", "Secret %s exists, and is not this claim's. Delete it, or give the claim another name", foreign.Name).RetryIn(5 * time.Second)
	}
	return err
}

func (r claims) copyKubeconfig(ctx context.Context, claim *v1alpha1.VirtualClusterClaim, cluster *v1alpha1.VirtualCluster) error {
	var original corev1.Secret
	switch err := r.host.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: v1alpha1.AdminConfigSecret(cluster.Name)}, &original); {
	case apierrors.IsNotFound(err) || err == nil && !metav1.IsControlledBy(&original, cluster):
		return condition.Waiting("ClusterNotReady", "The cluster has no kubeconfig yet")
	case err != nil:
		return err
	}
	key := claim.SecretKey()
	return nameTaken(apply.All(ctx, r.secrets(claim), coreac.Secret(key.Name, key.Namespace).WithData(map[string][]byte{v1alpha1.KubeconfigKey: original.Data[v1alpha1.KubeconfigKey]})))
}

// release does not wait for the cluster to be gone: its own finalizer sees to that.
func (r claims) release(ctx context.Context, claim *v1alpha1.VirtualClusterClaim) error {
	clusters, err := r.clustersOf(ctx, claim)
	for i := range clusters {
		err = cmp.Or(err, client.IgnoreNotFound(r.host.Delete(ctx, &clusters[i], client.Preconditions{UID: &clusters[i].UID})))
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return condition.Stalled("DeletionRefused", "Its cluster cannot be deleted: %v", err).RetryIn(lookAgain)
	}
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(apply.Edit(ctx, r.host, claim, func() { controllerutil.RemoveFinalizer(claim, v1alpha1.Finalizer) }))
}
