// Package backup takes, verifies and discards the backups that VirtualClusterBackups ask for. Jobs do the work.
package backup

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
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterbackups,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterbackups/status;virtualclusterbackups/finalizers,verbs=update
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterrestores,verbs=list;watch

type reconciler struct {
	// host reads from the cache, and sees its own writes.
	host client.Client
	// live reads from the API server.
	live   client.Reader
	hosts  *hosts.Set
	events events.EventRecorder
	image  string
	now    func() time.Time
}

// Setup adds the controller to mgr, whose cache must have the indexes of package index. image is that of kubenest-backup.
func Setup(mgr manager.Manager, all *hosts.Set, image string) error {
	r := &reconciler{host: mgr.GetClient(), live: mgr.GetAPIReader(), hosts: all, events: mgr.GetEventRecorder("kubenest-operator"), image: image, now: time.Now}
	of := func(cluster func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
			return busy(ctx, mgr.GetCache(), client.ObjectKey{Namespace: object.GetNamespace(), Name: cluster(object)})
		})
	}
	ofJob := of(func(object client.Object) string { return object.GetLabels()[backupjob.LabelJobFor] })
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.VirtualClusterBackup{}).Owns(&batchv1.Job{}).
		// With one worker, two backups of a cluster cannot both find that it is their turn. No pass is slow.
		WithOptions(controller.Options{MaxConcurrentReconciles: 1, ReconciliationTimeout: 30 * time.Second}).
		WithLogConstructor(logging.ForPasses(mgr, &v1alpha1.VirtualClusterBackup{})).
		Watches(&batchv1.Job{}, ofJob).Watches(&corev1.Pod{}, ofJob).
		Watches(&v1alpha1.VirtualCluster{}, of(client.Object.GetName)).
		Watches(&v1alpha1.VirtualClusterBackup{}, of(func(other client.Object) string { return other.(*v1alpha1.VirtualClusterBackup).Spec.VirtualCluster })).
		WatchesRawSource(all.Source(func(ctx context.Context, change hosts.Event) []reconcile.Request {
			return concernedBy(ctx, mgr.GetCache(), change)
		})).
		Complete(r)
}

// busy returns those of a cluster's backups that have work to do.
func busy(ctx context.Context, cache client.Reader, cluster client.ObjectKey) (requests []reconcile.Request) {
	if cluster.Name == "" {
		return nil
	}
	var backups v1alpha1.VirtualClusterBackupList
	if err := cache.List(ctx, &backups, index.BackupsOf(cluster), client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
		logging.WithTenant(log.FromContext(ctx), cluster).Error(err, "Cannot tell which backups an event concerns")
	}
	for i := range backups.Items {
		if backup := &backups.Items[i]; !backup.Ended() || backup.Discarded() || verificationAsked(backup) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(backup)})
		}
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	backup := &v1alpha1.VirtualClusterBackup{}
	if err := r.host.Get(ctx, request.NamespacedName, backup); err != nil || backup.DeletionTimestamp != nil {
		// Its Jobs go with it, and its file stays.
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p, err := r.newPass(ctx, backup)
	if err != nil {
		return reconcile.Result{}, err
	}
	switch {
	case errors.Is(p.site.Err, observe.ErrPending):
		// The host's news brings the next pass.
		return reconcile.Result{}, nil
	case backup.Discarded():
		err = p.discard(ctx)
	case !backup.Ended():
		err = p.report(p.take(ctx))
	default:
		err = p.verify(ctx)
	}
	if p.gone {
		return reconcile.Result{}, err
	}
	// What a Job has found is saved before the Job goes.
	saveErr := p.save(ctx)
	if saveErr == nil && p.site.Err == nil {
		saveErr = p.tidy(ctx)
	}
	switch {
	case apierrors.IsConflict(saveErr) || apierrors.IsNotFound(saveErr):
		// The change that caused it brings another pass.
		return reconcile.Result{}, nil
	case err != nil || saveErr != nil:
		return reconcile.Result{}, errors.Join(err, saveErr)
	}
	return reconcile.Result{RequeueAfter: p.retry}, nil
}
