package virtualcluster

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// watchHost wakes no more tenants than an event concerns: one tenant's progress must not cost a pass of every other.
func watchHost(b *builder.Builder, cache client.Reader) {
	clusters := func(ctx context.Context, selection client.ListOption) []reconcile.Request {
		return index.Requests(ctx, cache, &v1alpha1.VirtualClusterList{}, selection)
	}
	selected := func(selection func(client.Object) client.ListOption) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
			return clusters(ctx, selection(object))
		})
	}
	wantingMachines := selected(func(client.Object) client.ListOption { return index.WantingMachines() })
	b.Watches(&v1alpha1.VirtualClusterPlugin{}, selected(func(plugin client.Object) client.ListOption { return client.InNamespace(plugin.GetNamespace()) }),
		builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	b.Watches(&corev1.Namespace{}, selected(func(namespace client.Object) client.ListOption { return client.InNamespace(namespace.GetName()) }),
		builder.WithPredicates(predicate.LabelChangedPredicate{}))
	b.Watches(&v1alpha1.CloudAccount{}, selected(func(account client.Object) client.ListOption { return index.UsingAccount(account.GetName()) }),
		builder.WithPredicates(predicate.Funcs{UpdateFunc: accountChanged}))
	b.Watches(&v1alpha1.CloudAccount{}, handler.Funcs{UpdateFunc: wakeMarked})
	b.Watches(&v1alpha1.MachineQuota{}, wantingMachines)
	b.Watches(&v1alpha1.GlobalNode{}, wantingMachines, builder.WithPredicates(predicate.Funcs{UpdateFunc: offerChanged}))
	b.Watches(&v1alpha1.GlobalNode{}, handler.EnqueueRequestsFromMapFunc(byClaim))
	b.Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) []reconcile.Request {
		requests := clusters(ctx, index.OnNode(node.GetName()))
		if controlplane.Unlent.Matches(labels.Set(node.GetLabels())) {
			requests = append(requests, clusters(ctx, index.WantingEntries())...)
		}
		return requests
	}), builder.WithPredicates(hostnode.Changed()))
	for _, kind := range LabelledKinds() {
		b.Watches(kind, handler.EnqueueRequestsFromMapFunc(byLabel))
	}
}

func byLabel(_ context.Context, object client.Object) []reconcile.Request {
	marks := object.GetLabels()
	key := client.ObjectKey{Namespace: object.GetNamespace(), Name: marks[v1alpha1.LabelVirtualCluster]}
	if key.Name == "" {
		key = client.ObjectKey{Namespace: marks[v1alpha1.LabelServesNamespace], Name: marks[v1alpha1.LabelServes]}
	}
	if key.Name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: key}}
}

func byClaim(_ context.Context, machine client.Object) []reconcile.Request {
	if claim := machine.(*v1alpha1.GlobalNode).Spec.ClaimRef; claim != nil {
		return []reconcile.Request{{NamespacedName: claim.Key()}}
	}
	return nil
}

// offerChanged passes over the steps of a move, during which a machine is nobody else's to have.
func offerChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.GlobalNode), e.ObjectNew.(*v1alpha1.GlobalNode)
	if before.Generation != after.Generation {
		return true
	}
	return after.Spec.ClaimRef == nil && !equality.Semantic.DeepEqual(offerIn(&before.Status), offerIn(&after.Status))
}

// offerIn keeps what a choice of machines reads.
func offerIn(status *v1alpha1.GlobalNodeStatus) v1alpha1.GlobalNodeStatus {
	offer := v1alpha1.GlobalNodeStatus{
		Allocatable: status.Allocatable, Addresses: status.Addresses, KubeletVersion: status.KubeletVersion, FailedJoin: status.FailedJoin, Departure: status.Departure,
	}
	if lendable := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLendable); lendable != nil {
		offer.Conditions = append(offer.Conditions, *lendable)
	}
	return offer
}

// accountChanged passes over the marks, each of which concerns one tenant.
func accountChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.CloudAccount), e.ObjectNew.(*v1alpha1.CloudAccount)
	return before.Generation != after.Generation ||
		meta.IsStatusConditionFalse(before.Status.Conditions, v1alpha1.ConditionReady) != meta.IsStatusConditionFalse(after.Status.Conditions, v1alpha1.ConditionReady)
}

func wakeMarked(_ context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	for _, mark := range changedMarks(e.ObjectOld.(*v1alpha1.CloudAccount).Status.Marks, e.ObjectNew.(*v1alpha1.CloudAccount).Status.Marks) {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: mark.Namespace, Name: mark.Name}})
	}
}

// changedMarks returns those that have come, gone or changed.
func changedMarks(before, after []v1alpha1.CloudMark) (changed []v1alpha1.CloudMark) {
	gone := map[string]v1alpha1.CloudMark{}
	for _, mark := range before {
		gone[mark.Mark] = mark
	}
	for _, mark := range after {
		if !equality.Semantic.DeepEqual(gone[mark.Mark], mark) {
			changed = append(changed, mark)
		}
		delete(gone, mark.Mark)
	}
	return slices.AppendSeq(changed, maps.Values(gone))
}

// storeChanged passes over the count of a DataStore's tenants, unless a place has come free.
func storeChanged(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.DataStore), e.ObjectNew.(*v1alpha1.DataStore)
	limit := after.Spec.MaxClusters
	return before.Generation != after.Generation || !slices.Equal(before.Finalizers, after.Finalizers) ||
		limit != nil && after.Status.Clusters < before.Status.Clusters
}
