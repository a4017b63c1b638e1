// Package cloudaccount tells in each CloudAccount's status whether it can be used, and keeps one that is in use.
package cloudaccount

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/cloudjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=cloudaccounts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=cloudaccounts/status,verbs=update

type reconciler struct {
	host   client.Client
	clouds cloudjob.Clouds
	checks *observe.Set[cloudjob.Result]
}

// Setup adds the controller to mgr, whose cache must have the indexes of package index.
func Setup(ctx context.Context, mgr manager.Manager, clouds cloudjob.Clouds) error {
	waker := &observe.Waker{}
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.CloudAccount{}).WatchesRawSource(waker).
		Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cluster client.Object) []reconcile.Request {
			if name := cluster.(*v1alpha1.VirtualCluster).Spec.Cloud.Account; name != "" {
				return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
			}
			return nil
		})).
		Complete(reconciler{mgr.GetClient(), clouds, observe.NewSet[cloudjob.Result](ctx, waker.Wake)})
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	account := &v1alpha1.CloudAccount{}
	err := r.host.Get(ctx, request.NamespacedName, account)
	if err == nil {
		err = r.follow(ctx, account)
	}
	switch {
	case apierrors.IsNotFound(err):
		r.checks.Stop(request.NamespacedName)
	case !apierrors.IsConflict(err):
		// After a conflict, the change that caused it brings another pass.
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, nil
}

func (r reconciler) follow(ctx context.Context, account *v1alpha1.CloudAccount) error {
	var clusters v1alpha1.VirtualClusterList
	if err := r.host.List(ctx, &clusters, index.UsingAccount(account.Name), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	// A cluster is pinned only once the account has admitted it, and has nothing there before.
	users := slices.DeleteFunc(clusters.Items, func(cluster v1alpha1.VirtualCluster) bool { return cluster.Status.Pinned == nil })
	if err := apply.Edit(ctx, r.host, account, func() {
		if len(users) == 0 {
			controllerutil.RemoveFinalizer(account, v1alpha1.Finalizer)
		} else if account.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(account, v1alpha1.Finalizer)
		}
	}); err != nil {
		return err
	}

	before, status := account.Status.DeepCopy(), &account.Status
	status.Clusters = int32(len(users))
	job := r.clouds.Check(account.Spec)
	if result, err := r.checks.Ensure(client.ObjectKeyFromObject(account), job.Identity, job.Session); !errors.Is(err, observe.ErrPending) {
		reason, message := "Ready", "The cloud accepts the credentials and has the network"
		if err = errors.Join(err, result.Err); err != nil {
			reason, message = "CheckFailed", err.Error()
		}
		status.ObservedGeneration = account.Generation
		condition.Set(&status.Conditions, account.Generation, v1alpha1.ConditionReady, err == nil, reason, message)
	}
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	return r.host.Status().Update(ctx, account)
}
