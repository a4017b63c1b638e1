// Package restore verifies the backup that a VirtualClusterRestore names, judges it, and gives the cluster over to it.
// The VirtualCluster controller does the rest, from the record in the cluster's status.
package restore

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterrestores;virtualclusterbackups,verbs=get;list;watch
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterrestores/status;virtualclusterrestores/finalizers,verbs=update
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusters,verbs=create
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=list;watch;create;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=create;delete

// Options are the operator's settings that concern restores.
type Options struct {
	restoreplan.Host
	// Hosts are the root and the members.
	Hosts *hosts.Set
	// BackupImage is that of kubenest-backup.
	BackupImage string
}

type reconciler struct {
	Options
	// host reads from the cache, and live from the API server.
	host   client.Client
	live   client.Reader
	events events.EventRecorder
}

// Setup adds the controller to mgr, whose cache must have the indexes of package index.
func Setup(mgr manager.Manager, options Options) error {
	r := &reconciler{Options: options, host: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("kubenest-operator")}
	restoresOf := func(cluster func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
			key := client.ObjectKey{Namespace: object.GetNamespace(), Name: cluster(object)}
			return index.Requests(ctx, mgr.GetCache(), &v1alpha1.VirtualClusterRestoreList{}, index.Restoring(key))
		})
	}
	ofJob := restoresOf(func(object client.Object) string { return object.GetLabels()[backupjob.LabelJobFor] })
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.VirtualClusterRestore{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, ReconciliationTimeout: time.Minute}).
		WithLogConstructor(logging.ForPasses(mgr, &v1alpha1.VirtualClusterRestore{})).
		Watches(&v1alpha1.VirtualCluster{}, restoresOf(client.Object.GetName)).
		Watches(&v1alpha1.VirtualClusterRestore{}, restoresOf(func(object client.Object) string {
			return object.(*v1alpha1.VirtualClusterRestore).Spec.VirtualCluster
		})).
		Watches(&v1alpha1.VirtualClusterBackup{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, backup client.Object) []reconcile.Request {
			return index.Requests(ctx, mgr.GetCache(), &v1alpha1.VirtualClusterRestoreList{}, client.InNamespace(backup.GetNamespace()))
		})).
		Watches(&batchv1.Job{}, ofJob).Watches(&corev1.Pod{}, ofJob).
		WatchesRawSource(options.Hosts.Source(func(ctx context.Context, change hosts.Event) []reconcile.Request {
			var selection client.ListOption = &client.ListOptions{}
			switch object := change.Object().(type) {
			case nil:
			case *corev1.Namespace:
				selection = client.InNamespace(object.Name)
			default:
				selection = index.Restoring(client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[backupjob.LabelJobFor]})
			}
			return index.Requests(ctx, mgr.GetCache(), &v1alpha1.VirtualClusterRestoreList{}, selection)
		})).
		Complete(r)
}

// pass is what one reconciliation has read.
type pass struct {
	*reconciler
	restore *v1alpha1.VirtualClusterRestore
	// saved is the status as the host has it.
	saved  v1alpha1.VirtualClusterRestoreStatus
	target restoreplan.Target
	// jobHost verifies the backup. host and live are its clients, which hide the reconciler's.
	jobHost *hosts.Site
	host    client.Client
	live    client.Reader
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	restore := &v1alpha1.VirtualClusterRestore{}
	if err := r.host.Get(ctx, request.NamespacedName, restore); err != nil || restore.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{reconciler: r, restore: restore, saved: *restore.Status.DeepCopy()}
	if p.useHost(ctx); restore.Status.Stage.Ended() {
		return reconcile.Result{}, p.tidy(ctx)
	}
	outcome := p.advance(ctx)
	if errors.Is(outcome, observe.ErrPending) {
		// The host's news brings the next pass.
		return reconcile.Result{}, nil
	}
	err := outcome
	if !apierrors.IsConflict(outcome) {
		p.report(outcome)
		if err = p.save(ctx); err == nil {
			err = p.tidy(ctx)
		}
	}
	switch {
	case apierrors.IsConflict(err):
		// This pass decided on an outdated view.
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil || outcome == nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if obstacle, expected := condition.Of(outcome); expected {
		return reconcile.Result{RequeueAfter: obstacle.Retry}, nil
	}
	return reconcile.Result{}, outcome
}

// advance returns nil once the restore has succeeded.
func (p *pass) advance(ctx context.Context) error {
	status := &p.restore.Status
	if err := p.findTarget(ctx); err != nil {
		return err
	}
	switch cluster := p.target.Cluster; {
	case cluster != nil && cluster.Status.Restore != nil && cluster.Status.Restore.UID == p.restore.UID:
		return p.follow()
	case status.Stage != "" && status.Stage != v1alpha1.RestoreVerifying:
		return restoreplan.Refuse("ClusterDeleted", "The VirtualCluster %s was deleted during the restore", p.restore.Spec.VirtualCluster)
	}
	status.Stage = v1alpha1.RestoreVerifying
	// A refusal need not wait for the backup to be read, nor the reading for the cluster.
	consent := p.target.Consent(p.restore.Spec)
	if _, refused := errors.AsType[restoreplan.Refusal](consent); refused {
		return consent
	}
	if status.Source == nil {
		if err := p.verify(ctx); err != nil {
			return err
		}
	}
	if consent != nil {
		return consent
	}
	return p.admit(ctx)
}
