// Package cluster reports the health of each Cluster, renews its credential, and holds it while something depends on it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dependents"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=clusters,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=clusters/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get,resourceNames=kube-system
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumes,verbs=list
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;patch

// heldRetry is how often a Cluster that is being deleted looks for its dependents, of which the pods are in no cache.
const heldRetry = 3 * time.Second

// Options set the controller up.
type Options struct {
	// TreeOnly is for a root that has no pool and no VirtualClusters, such as a tenant. It refuses hostOptions.
	TreeOnly bool
}

type reconciler struct {
	Options
	// root reads from the manager's cache, and live from the API server.
	root, live client.Client
	joined     *members.Registry
	reports    *members.Sessions[health]
	recoveries *observe.Set[struct{}]
}

// Setup adds the controller to mgr. Its work with members ends with ctx.
func Setup(ctx context.Context, mgr manager.Manager, joined *members.Registry, options Options) error {
	live, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	r, waker := &reconciler{Options: options, root: mgr.GetClient(), live: live, joined: joined}, &observe.Waker{}
	r.recoveries = observe.NewSet[struct{}](ctx, func(types.NamespacedName) {})
	r.reports = members.Follow(ctx, joined, members.Work[health]{
		Settings: func(cluster *v1alpha1.Cluster) (string, bool) { return settings(cluster), true },
		Session:  r.observe,
		Changed:  func(name string) { waker.Wake(types.NamespacedName{Name: name}) },
	})
	atStart := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: v1alpha1.RootCluster}})
		return nil
	})
	return builder.ControllerManagedBy(mgr).Named("cluster").For(&v1alpha1.Cluster{}).WatchesRawSource(waker).WatchesRawSource(atStart).
		Watches(&v1alpha1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.twinsOf)).
		WatchesRawSource(source.Kind[client.Object](joined.Secrets, &corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(joined.ClustersUsing))).
		Complete(r)
}

func settings(cluster *v1alpha1.Cluster) string {
	return fmt.Sprintln(cluster.UID, memberrights.UsesOf(cluster), cluster.Spec.CredentialsSecret)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &v1alpha1.Cluster{}
	err := r.root.Get(ctx, request.NamespacedName, cluster)
	var again time.Duration
	switch {
	case apierrors.IsNotFound(err) && request.Name == v1alpha1.RootCluster:
		cluster.Name = request.Name
		r.describeRoot(cluster)
		err = client.IgnoreAlreadyExists(r.live.Create(ctx, cluster))
	case apierrors.IsNotFound(err):
		r.recoveries.Stop(request.NamespacedName)
	case err == nil:
		again, err = r.reconcile(ctx, cluster)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return reconcile.Result{}, nil // The change that caused it starts another pass.
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// describeRoot tells kosmosctl, by spec.namespace, where credentials belong.
func (r *reconciler) describeRoot(cluster *v1alpha1.Cluster) {
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, v1alpha1.AnnotationClusterRole, v1alpha1.RoleRoot)
	cluster.Spec.Namespace = r.joined.Namespace
}

func (r *reconciler) reconcile(ctx context.Context, cluster *v1alpha1.Cluster) (again time.Duration, err error) {
	held, err := r.holder(ctx, cluster)
	if err != nil {
		return 0, err
	}
	leaving := cluster.DeletionTimestamp != nil
	if err := apply.Edit(ctx, r.root, cluster, func() {
		switch {
		case leaving && held == nil:
			controllerutil.RemoveFinalizer(cluster, v1alpha1.ClusterFinalizer)
		case cluster.Name == v1alpha1.RootCluster:
			r.describeRoot(cluster)
		case !leaving && !cluster.IsRoot():
			controllerutil.AddFinalizer(cluster, v1alpha1.ClusterFinalizer)
		}
	}); err != nil || leaving && len(cluster.Finalizers) == 0 {
		return 0, err
	}

	seen := observation{cluster: cluster, held: held, treeOnly: r.TreeOnly, now: time.Now()}
	if err := r.look(ctx, &seen); err != nil {
		return 0, err
	}
	r.recoverTenant(cluster, seen.failure)
	before := cluster.DeepCopy()
	if seen.describe(&cluster.Status); !equality.Semantic.DeepEqual(before.Status, cluster.Status) {
		// The tree writes its own condition to the same list.
		err = r.root.Status().Patch(ctx, cluster, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	return seen.changesIn(), err
}

// holder returns what keeps a Cluster that is being deleted.
func (r *reconciler) holder(ctx context.Context, cluster *v1alpha1.Cluster) (*condition.Obstacle, error) {
	if cluster.DeletionTimestamp == nil || !controllerutil.ContainsFinalizer(cluster, v1alpha1.ClusterFinalizer) ||
		cluster.Annotations[v1alpha1.AnnotationAbandon] == "true" {
		return nil, nil
	}
	uses := dependents.All
	if r.TreeOnly {
		uses = memberrights.Uses{Tree: true}
	}
	found, err := dependents.Of(ctx, r.live, cluster.Name, uses)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return condition.Stalled("InUse", "It is being deleted, and waits. %s. `kosmosctl unjoin cluster --name %s --force` gives them up",
		strings.Join(found, ". "), cluster.Name), nil
}

func (r *reconciler) look(ctx context.Context, seen *observation) (err error) {
	cluster := seen.cluster
	seen.health, seen.failure = r.reports.Get(cluster.Name)
	if seen.failure == nil && seen.health.settings != settings(cluster) {
		seen.failure = observe.ErrPending
	}
	if seen.failure != nil && !errors.Is(seen.failure, observe.ErrPending) {
		// Without credentials there is no expiry, and the failure says so.
		if config, err := members.Credentials(ctx, r.joined.Secrets, r.joined.Namespace, cluster); err == nil {
			seen.health.expiry = members.Expiry(config)
		}
	}
	seen.twins, err = r.twins(ctx, cluster)
	return err
}

// twins returns the other Clusters that lead to the same real one.
func (r *reconciler) twins(ctx context.Context, cluster *v1alpha1.Cluster) (twins []*v1alpha1.Cluster, err error) {
	var all v1alpha1.ClusterList
	err = r.root.List(ctx, &all, client.UnsafeDisableDeepCopy)
	for i := range all.Items {
		if other := &all.Items[i]; other.Name != cluster.Name && other.Status.ClusterID != "" && other.Status.ClusterID == cluster.Status.ClusterID {
			twins = append(twins, other)
		}
	}
	return twins, err
}

func (r *reconciler) twinsOf(ctx context.Context, cluster client.Object) (requests []reconcile.Request) {
	twins, _ := r.twins(ctx, cluster.(*v1alpha1.Cluster)) // The cache fails only when it has stopped.
	for _, twin := range twins {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(twin)})
	}
	return requests
}
