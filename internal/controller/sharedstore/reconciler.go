// Package sharedstore watches and maintains the etcd of each DataStore, and tells in its status how it is.
package sharedstore

import (
	"cmp"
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

	"github.com/kubenest-io/kubenest/internal/allow"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=datastores,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=datastores/status,verbs=update

type reconciler struct {
	host   client.Client
	stores *Stores
}

// Setup adds the controller to mgr, whose cache must have the indexes of package index. namespace is the operator's.
func Setup(ctx context.Context, mgr manager.Manager, namespace string) (*Stores, error) {
	return setup(ctx, mgr, &Stores{secrets: mgr.GetAPIReader(), namespace: namespace})
}

// SetupOnlooker is Setup for an operator that has tenants in the stores, and leaves their upkeep and status to another.
func SetupOnlooker(ctx context.Context, mgr manager.Manager, namespace string) (*Stores, error) {
	return setup(ctx, mgr, &Stores{secrets: mgr.GetAPIReader(), namespace: namespace, onlooker: true})
}

func setup(ctx context.Context, mgr manager.Manager, stores *Stores) (*Stores, error) {
	waker := &observe.Waker{}
	stores.views = observe.NewSet[View](ctx, func(store client.ObjectKey) {
		waker.Wake(store)
		for _, changed := range stores.listeners {
			changed(store.Name)
		}
	})
	return stores, builder.ControllerManagedBy(mgr).For(&v1alpha1.DataStore{}).WatchesRawSource(waker).
		Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cluster client.Object) []reconcile.Request {
			if store := tenant.StoreOf(cluster.(*v1alpha1.VirtualCluster)); store.Shared() {
				return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: store.Name}}}
			}
			return nil
		})).
		Complete(reconciler{mgr.GetClient(), stores})
}

// Clusters returns the namespaces and names of the VirtualClusters that a store has admitted, in order.
func Clusters(ctx context.Context, cache client.Reader, store string) ([]string, error) {
	var list v1alpha1.VirtualClusterList
	if err := cache.List(ctx, &list, index.UsingStore(store), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var names []string
	for i := range list.Items {
		if cluster := &list.Items[i]; tenant.StoreOf(cluster).Shared() {
			names = append(names, client.ObjectKeyFromObject(cluster).String())
		}
	}
	slices.Sort(names)
	return names, nil
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	store := &v1alpha1.DataStore{}
	err := r.host.Get(ctx, request.NamespacedName, store)
	if err == nil {
		err = r.follow(ctx, store)
	}
	switch {
	case apierrors.IsNotFound(err):
		r.stores.views.Stop(request.NamespacedName)
	case !apierrors.IsConflict(err):
		// After a conflict, the change that caused it brings another pass.
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, nil
}

func (r reconciler) follow(ctx context.Context, store *v1alpha1.DataStore) error {
	if r.stores.onlooker {
		_, _ = r.stores.watch(store) // The tenants report what it finds.
		return nil
	}
	clusters, err := Clusters(ctx, r.host, store.Name)
	if err != nil {
		return err
	}
	// No cluster joins before it sees the finalizer.
	if err := apply.Edit(ctx, r.host, store, func() {
		if len(clusters) == 0 {
			controllerutil.RemoveFinalizer(store, v1alpha1.Finalizer)
		} else if store.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(store, v1alpha1.Finalizer)
		}
	}); err != nil {
		return err
	}
	status, before := &store.Status, store.Status.DeepCopy()
	status.Clusters = int32(len(clusters))
	if store.DeletionTimestamp != nil && len(clusters) > 0 {
		condition.Set(&status.Conditions, store.Generation, v1alpha1.ConditionDeleting, true, "InUse",
			"It takes no new cluster, and stays until these VirtualClusters are deleted: "+condition.Some(clusters, ", "))
	}
	// What was known stands until there is news, so that a restart of the operator writes nothing.
	if view, err := r.stores.watch(store); !errors.Is(err, observe.ErrPending) {
		if err != nil {
			view.Refusal, _ = condition.Of(err)
		}
		report(store, view)
	}
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	return r.host.Status().Update(ctx, store)
}

func report(store *v1alpha1.DataStore, view View) {
	status := &store.Status
	set := func(kind, fine string, obstacle *condition.Obstacle) {
		shown := cmp.Or(obstacle, &condition.Obstacle{Reason: kind, Message: fine})
		condition.Set(&status.Conditions, store.Generation, kind, obstacle == nil, shown.Reason, shown.Message)
	}
	set(v1alpha1.ConditionReady, "etcd takes writes, and keeps its users apart", view.Refusal)
	set(v1alpha1.ConditionHealthy, "Every member answers and has room", cmp.Or(view.Refusal, view.Worry, allow.Check(store.Spec.Allow)))
	status.ObservedGeneration, status.EtcdVersion = store.Generation, cmp.Or(view.Version, status.EtcdVersion)
	if view.Trusted {
		status.EtcdClusterID, status.Endpoints = view.ClusterID, slices.Clone(view.Etcd.Endpoints)
	}
}
