// Package warmpool fills VirtualClusterPools, and gives their clusters to VirtualClusterClaims.
//
// A cluster is handed out by one compare-and-swap on it, which names the claim and drops the pool as its owner. Nothing
// undoes that, so no cluster serves twice.
package warmpool

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterpools,verbs=list;watch
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterclaims,verbs=list;watch;patch;delete
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterpools/status;virtualclusterpools/finalizers;virtualclusterclaims/status;virtualclusterclaims/finalizers,verbs=update
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusters,verbs=list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch

// lookAgain is for obstacles whose end no watch tells of.
const lookAgain = 15 * time.Second

// Setup adds both controllers to mgr, whose client must see its own writes.
func Setup(mgr manager.Manager) error {
	host := mgr.GetClient()
	r := claims{host: host, live: mgr.GetAPIReader()}
	return errors.Join(
		builder.ControllerManagedBy(mgr).For(&v1alpha1.VirtualClusterPool{}).
			Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(poolOf)).
			Watches(&v1alpha1.VirtualClusterClaim{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, claim client.Object) []reconcile.Request {
				return []reconcile.Request{{NamespacedName: claim.(*v1alpha1.VirtualClusterClaim).PoolKey()}}
			})).
			Complete(reconcile.AsReconciler(host, pools{host})),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.VirtualClusterClaim{}).Owns(&corev1.Secret{}).
			Watches(&v1alpha1.VirtualClusterPool{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, pool client.Object) []reconcile.Request {
				return r.unbound(ctx, client.ObjectKeyFromObject(pool))
			})).
			Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(r.concernedBy)).
			Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.copying)).
			WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
			WithLogConstructor(logging.ForPasses(mgr, &v1alpha1.VirtualClusterClaim{})).
			Complete(reconcile.AsReconciler(host, r)))
}

func poolOf(_ context.Context, cluster client.Object) []reconcile.Request {
	if name := cluster.GetLabels()[v1alpha1.LabelPool]; name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: cluster.GetNamespace(), Name: name}}}
	}
	return nil
}

func (r claims) unbound(ctx context.Context, pool client.ObjectKey) []reconcile.Request {
	return index.Requests(ctx, r.host, &v1alpha1.VirtualClusterClaimList{}, index.UnboundIn(pool))
}

// concernedBy returns a cluster's claim, or those that might take it.
func (r claims) concernedBy(ctx context.Context, cluster client.Object) []reconcile.Request {
	if namespace, name, claimed := strings.Cut(cluster.GetAnnotations()[v1alpha1.AnnotationClaim], "/"); claimed {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
	}
	if pool := poolOf(ctx, cluster); pool != nil {
		return r.unbound(ctx, pool[0].NamespacedName)
	}
	return nil
}

// copying returns the claim that has a copy of a Secret.
func (r claims) copying(ctx context.Context, secret client.Object) []reconcile.Request {
	cluster, name := &v1alpha1.VirtualCluster{}, secret.GetLabels()[v1alpha1.LabelVirtualCluster]
	if secret.GetName() != v1alpha1.AdminConfigSecret(name) ||
		r.host.Get(ctx, client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}, cluster, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency) != nil {
		return nil
	}
	return r.concernedBy(ctx, cluster)
}

// lostRace tells that a pass has acted on something that has changed since. That is no news for a status.
func lostRace(err error) bool { return apierrors.IsConflict(err) }

// result ends a pass whose outcome has been saved with the error saving.
func result(outcome, saving error, wake time.Duration) (reconcile.Result, error) {
	obstacle, expected := errors.AsType[*condition.Obstacle](outcome)
	switch {
	case lostRace(outcome) || lostRace(saving):
		return reconcile.Result{RequeueAfter: 20 * time.Millisecond}, nil
	case client.IgnoreNotFound(saving) != nil:
		return reconcile.Result{}, saving
	case expected:
		return reconcile.Result{RequeueAfter: condition.Soonest(wake, obstacle.Retry)}, nil
	case outcome != nil:
		return reconcile.Result{}, outcome
	}
	return reconcile.Result{RequeueAfter: wake}, nil
}
