package services

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=multicluster.x-k8s.io,resources=serviceexports/status,verbs=patch

// labelAutomatic is "true" on the ServiceExports that go when their Service is no longer selected.
const labelAutomatic = "kosmos.io/automatic"

// specOrLabels keeps this program from quarrelling with another over the status of an export or an import.
var specOrLabels = predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})

// exports keeps the root's automatic ServiceExports, and says whether each export is valid.
type exports struct {
	Settings
	tree *leaf.Tree
	root client.Client
}

func keepExports(ctx context.Context, tree *leaf.Tree, settings Settings) error {
	root, kind := tree.Root, mcsv1alpha1.ServiceExportKindName
	if settings.MultiCluster {
		if err := mcs.Require(ctx, root.GetConfig(), root.GetRESTMapper(), kind); err != nil {
			return fmt.Errorf("--multi-cluster-service needs the ServiceExport API in the root; apply the CRDs of sigs.k8s.io/mcs-api, or run `kosmosctl install -m clustertree`: %w", err)
		}
	} else {
		var left mcsv1alpha1.ServiceExportList
		if err := root.GetAPIReader().List(ctx, &left, client.HasLabels{labelAutomatic}, client.Limit(1)); meta.IsNoMatchError(err) {
			return nil
		} else if err != nil || len(left.Items) == 0 {
			return err
		}
	}
	e := exports{Settings: settings, tree: tree, root: root.GetClient()}
	return builder.ControllerManagedBy(root).Named("service-exports").
		For(&mcsv1alpha1.ServiceExport{}, builder.WithPredicates(specOrLabels)).Watches(&corev1.Service{}, &handler.EnqueueRequestForObject{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return leaf.Outcome(e.reconcile(ctx, request.NamespacedName))
		}))
}

func (e exports) reconcile(ctx context.Context, key client.ObjectKey) error {
	service, err := leaf.Get[corev1.Service](ctx, e.root, key)
	if err != nil {
		return err
	}
	export, err := leaf.Get[mcsv1alpha1.ServiceExport](ctx, e.root, key)
	if err != nil {
		return err
	}
	switch selected := e.automatic() && e.selects(service) && !e.tree.Reserved(key.Namespace); {
	case export == nil && selected:
		return e.create(ctx, service)
	case export != nil && !selected && export.Labels[labelAutomatic] == "true":
		return discard(ctx, e.root, export)
	case export != nil && e.MultiCluster:
		return client.IgnoreNotFound(e.judge(ctx, export, service))
	}
	return nil
}

func (e exports) create(ctx context.Context, service *corev1.Service) error {
	// The garbage collector would delete it again and again.
	if service.DeletionTimestamp != nil {
		return nil
	}
	err := e.root.Create(ctx, &mcsv1alpha1.ServiceExport{ObjectMeta: metav1.ObjectMeta{
		Namespace: service.Namespace, Name: service.Name, Labels: map[string]string{labelAutomatic: "true"}, OwnerReferences: ownedBy(service),
	}})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return client.IgnoreAlreadyExists(err)
}

func (e exports) judge(ctx context.Context, export *mcsv1alpha1.ServiceExport, service *corev1.Service) error {
	reason, message := mcsv1alpha1.ServiceExportReasonValid, "Members that have a ServiceImport of this name get a copy of the Service"
	switch {
	case e.tree.Reserved(export.Namespace):
		reason, message = "ReservedNamespace", "Nothing of this namespace is copied to members; put the Service in another"
	case service == nil:
		reason, message = mcsv1alpha1.ServiceExportReasonNoService, "The namespace has no Service of this name"
	}
	before := export.DeepCopy()
	condition.Set(&export.Status.Conditions, export.Generation, string(mcsv1alpha1.ServiceExportConditionValid), reason == mcsv1alpha1.ServiceExportReasonValid, string(reason), message)
	return patchStatus(ctx, e.root, before, export)
}
