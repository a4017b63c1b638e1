// Package cloudaccount tells in each CloudAccount's status whether it can be used and by whom, and cleans up there
// after clusters that are deleted.
package cloudaccount

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=cloudaccounts,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=cloudaccounts/status,verbs=update

type reconciler struct {
	host   client.Client
	clouds *cloudjob.Clouds
	// jobs holds each account's check by its name, and the removal of a mark by that name with the mark for a namespace.
	jobs *observe.Set[cloudjob.Result]
}

// Setup adds the controller to mgr, whose cache must have the indexes of package index.
func Setup(ctx context.Context, mgr manager.Manager, clouds *cloudjob.Clouds) error {
	waker := &observe.Waker{}
	jobs := observe.NewSet[cloudjob.Result](ctx, func(job client.ObjectKey) { waker.Wake(client.ObjectKey{Name: job.Name}) })
	ofCloudController := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		if object.GetLabels()[v1alpha1.LabelServes] == "" {
			return nil
		}
		return index.Requests(ctx, mgr.GetCache(), &v1alpha1.CloudAccountList{}, client.InNamespace(metav1.NamespaceAll))
	})
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.CloudAccount{}).WatchesRawSource(waker).
		Watches(&appsv1.Deployment{}, ofCloudController).Watches(&corev1.Pod{}, ofCloudController).
		Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, cluster client.Object) []reconcile.Request {
			if name := cluster.(*v1alpha1.VirtualCluster).Spec.Cloud.Account; name != "" {
				return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
			}
			return nil
		})).
		Complete(reconciler{mgr.GetClient(), clouds, jobs})
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	account := &v1alpha1.CloudAccount{}
	if err = r.host.Get(ctx, request.NamespacedName, account); err == nil {
		result, err = r.follow(ctx, account)
	}
	switch {
	case apierrors.IsNotFound(err):
		r.jobs.StopNamed(request.Name)
	case !apierrors.IsConflict(err):
		// After a conflict, the change that caused it brings another pass.
		return result, err
	}
	return reconcile.Result{}, nil
}

func (r reconciler) follow(ctx context.Context, account *v1alpha1.CloudAccount) (reconcile.Result, error) {
	marks, retry, err := r.followMarks(ctx, account)
	if err != nil {
		return reconcile.Result{}, err
	}
	for _, mark := range account.Status.Marks {
		if !slices.ContainsFunc(marks, func(kept v1alpha1.CloudMark) bool { return kept.Mark == mark.Mark }) {
			r.jobs.Stop(removalOf(account, mark))
			r.clouds.Forget(tenant.Cloud{ID: mark.Mark})
		}
	}
	// Nothing is made for a cluster before its mark is in the status, so the finalizer comes first.
	if err := apply.Edit(ctx, r.host, account, func() {
		if len(marks) == 0 {
			controllerutil.RemoveFinalizer(account, v1alpha1.Finalizer)
		} else if account.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(account, v1alpha1.Finalizer)
		}
	}); err != nil {
		return reconcile.Result{}, err
	}
	before := account.Status.DeepCopy()
	account.Status.Marks, account.Status.Clusters = marks, int32(len(marks))
	r.check(account)
	if !equality.Semantic.DeepEqual(before, &account.Status) {
		if err := r.host.Status().Update(ctx, account); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: retry}, nil
}

// check sets Ready.
func (r reconciler) check(account *v1alpha1.CloudAccount) {
	job := r.clouds.Check(account.Spec)
	result, err := r.jobs.Ensure(client.ObjectKeyFromObject(account), job.Identity, job.Session)
	if errors.Is(err, observe.ErrPending) {
		return
	}
	reason, message := "Ready", "The cloud accepts the credentials and has the network"
	if err = errors.Join(err, result.Err); err != nil {
		reason, message = "CheckFailed", err.Error()
	} else if err = checkSelectors(account.Spec.Allow); err != nil {
		reason, message = "InvalidSpec", err.Error()
	}
	account.Status.ObservedGeneration = account.Generation
	condition.Set(&account.Status.Conditions, account.Generation, v1alpha1.ConditionReady, err == nil, reason, message)
}

func checkSelectors(grants []v1alpha1.CloudGrant) error {
	for i, grant := range grants {
		if _, err := metav1.LabelSelectorAsSelector(grant.NamespaceSelector); err != nil {
			return fmt.Errorf("spec.allow[%d].namespaceSelector, which shuts out all whom no earlier entry admits: %w", i, err)
		}
	}
	return nil
}
