// Package orphans is the garbage collector for what has its owner in the root and lives in a member.
package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// successorRecheck is how often objects are looked at again that a cluster of their owner's name may take over.
const successorRecheck = 30 * time.Second

type reconciler struct {
	hosts *hosts.Set
	root  *hosts.Site
	// namespace is the operator's.
	namespace string
}

// Setup adds the controller to mgr. Each request names a Cluster.
func Setup(mgr manager.Manager, all *hosts.Set, namespace string) error {
	r := &reconciler{hosts: all, root: hosts.RootSite(mgr.GetClient(), mgr.GetAPIReader()), namespace: namespace}
	b := builder.ControllerManagedBy(mgr).Named("orphans").For(&v1alpha1.Cluster{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, ReconciliationTimeout: time.Minute}).
		WatchesRawSource(all.Source(func(_ context.Context, change hosts.Event) []reconcile.Request {
			// What is new may have been made just as its owner went.
			if change.Old != nil || change.New != nil && !hosts.Owned(change.New) {
				return nil
			}
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: change.Host}}}
		}))
	everyCluster := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []reconcile.Request {
		return index.Requests(ctx, mgr.GetCache(), &v1alpha1.ClusterList{}, &client.ListOptions{})
	})
	gone := predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: func(event.UpdateEvent) bool { return false }}
	for _, owner := range []client.Object{&v1alpha1.VirtualCluster{}, &v1alpha1.VirtualClusterBackup{}, &v1alpha1.VirtualClusterRestore{}} {
		b.Watches(owner, everyCluster, builder.WithPredicates(gone))
	}
	return b.Complete(r)
}

// SupportingKinds returns empty lists of what a control plane has in its host besides workloads, claims and Secrets,
// each of which goes at a time of its own.
func SupportingKinds() []client.ObjectList {
	return []client.ObjectList{&corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.ServiceAccountList{}, &networkingv1.NetworkPolicyList{}}
}

// sweep is one look at a member.
type sweep struct {
	*reconciler
	host   string
	member client.Client
	// orphaned holds the verdict on each owner.
	orphaned map[types.UID]bool
	retry    time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	site := r.hosts.Site(ctx, r.root, request.Name, metav1.NamespaceAll)
	if site.Err != nil {
		return reconcile.Result{}, nil //nolint:nilerr // The member's return brings the next pass.
	}
	s := &sweep{reconciler: r, host: request.Name, orphaned: map[types.UID]bool{}}
	s.member, _ = site.Within()
	var failures []error
	workloads := []client.ObjectList{&appsv1.DeploymentList{}, &appsv1.StatefulSetList{}, &batchv1.JobList{}, &policyv1.PodDisruptionBudgetList{}}
	for _, list := range slices.Concat(workloads, SupportingKinds(), []client.ObjectList{&corev1.SecretList{}}) {
		if err := s.member.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return reconcile.Result{}, err
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // One that is refused must not keep the others.
			failures = append(failures, s.collect(ctx, site, item.(client.Object)))
			return nil
		})
	}
	if err := errors.Join(append(failures, s.removeCondemned(ctx, site))...); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: s.retry}, nil
}

// lent tells that the member's admin still lets this root act in a namespace.
func lent(ctx context.Context, site *hosts.Site, name string) (bool, error) {
	namespace, err := site.Namespace(ctx, name)
	if obstacle, ok := errors.AsType[*condition.Obstacle](err); ok && obstacle.Stalled {
		err = nil
	}
	return namespace != nil, err
}

func (s *sweep) collect(ctx context.Context, site *hosts.Site, object client.Object) error {
	owner, owned := hosts.OwnerOf(object)
	if !owned || object.GetDeletionTimestamp() != nil {
		return nil
	}
	if ours, err := lent(ctx, site, object.GetNamespace()); !ours {
		return err
	}
	orphaned, known := s.orphaned[owner.UID]
	if !known {
		var err error
		if orphaned, err = s.isGone(ctx, object.GetNamespace(), owner); err != nil {
			return err
		}
		s.orphaned[owner.UID] = orphaned
	}
	if !orphaned {
		return nil
	}
	if _, account := object.(*corev1.ServiceAccount); account && object.GetName() == restorejob.HandoverName(owner.UID) {
		handover := restorejob.HandoverOf(&v1alpha1.VirtualClusterRestore{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), UID: owner.UID}})
		if err := handover.Revoke(ctx, s.member); err != nil {
			return err
		}
	}
	return s.remove(ctx, object)
}

// remove spares an object that has been taken over since it was read.
func (s *sweep) remove(ctx context.Context, object client.Object) error {
	tenant := client.ObjectKey{Namespace: object.GetNamespace(), Name: cmp.Or(object.GetLabels()[v1alpha1.LabelVirtualCluster], object.GetLabels()[backupjob.LabelJobFor])}
	logging.WithTenant(log.FromContext(ctx), tenant).Info("Removing what its owner has left in a member", "kind", fmt.Sprintf("%T", object), "object", client.ObjectKeyFromObject(object))
	return client.IgnoreNotFound(s.member.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground),
		client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}))
}

// isGone believes only the API server.
func (s *sweep) isGone(ctx context.Context, namespace string, owner metav1.OwnerReference) (bool, error) {
	object, known := map[string]client.Object{
		"VirtualCluster": &v1alpha1.VirtualCluster{}, "VirtualClusterBackup": &v1alpha1.VirtualClusterBackup{}, "VirtualClusterRestore": &v1alpha1.VirtualClusterRestore{},
	}[owner.Kind]
	if !known {
		return false, nil
	}
	key := client.ObjectKey{Namespace: namespace, Name: owner.Name}
	for _, reader := range []client.Reader{s.root.Client, s.root.Live} {
		if err := reader.Get(ctx, key, object); client.IgnoreNotFound(err) != nil || err == nil && object.GetUID() == owner.UID {
			return false, err
		}
	}
	if _, cluster := object.(*v1alpha1.VirtualCluster); !cluster {
		return true, nil
	}
	succeeded, err := s.succeeded(ctx, key)
	if succeeded {
		s.retry = successorRecheck
	}
	return !succeeded && err == nil, err
}

// succeeded tells that a cluster of this name has keys, and runs in the member or may: as after a restore of the root,
// which gives every object another UID.
func (s *sweep) succeeded(ctx context.Context, key client.ObjectKey) (bool, error) {
	var cluster v1alpha1.VirtualCluster
	err := s.root.Live.Get(ctx, key, &cluster)
	if err == nil {
		err = s.root.Live.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: tenant.NamesOf(&cluster).RootSecret()}, &corev1.Secret{})
	}
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && (!cluster.Status.Placed() || migration.Uses(&cluster.Status, s.host)), err
}
