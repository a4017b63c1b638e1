// Package daemonsets spreads a DaemonSet of kosmos.io over the root and the members, as an ordinary DaemonSet in each.
//
// The root's controller keeps a ShadowDaemonSet for each actual cluster and sums them up. It never speaks to a member,
// whose own controller keeps the DaemonSet there and reports in the shadow.
package daemonsets

import (
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=daemonsets,verbs=get;list;watch
// +kubebuilder:rbac:groups=kosmos.io,resources=shadowdaemonsets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=kosmos.io,resources=daemonsets/status;shadowdaemonsets/status;daemonsets/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get;list;watch;create;patch;delete

// Part is the DaemonSets' part of the tree.
type Part struct {
	tree    *leaf.Tree
	root    client.Client
	enabled bool
}

// New is called before the root's manager starts. A Part that is not enabled only says so on each DaemonSet, and cleans
// members that leave.
func New(tree *leaf.Tree, enabled bool) (*Part, error) {
	p := &Part{tree: tree, root: tree.Root.GetClient(), enabled: enabled}
	controller := builder.ControllerManagedBy(tree.Root).Named("daemonsets").For(&v1alpha1.DaemonSet{})
	if enabled {
		controller.Owns(&v1alpha1.ShadowDaemonSet{}).Owns(&appsv1.DaemonSet{}).Watches(&v1alpha1.Cluster{}, p.everySet(), builder.WithPredicates(reshaped))
	}
	return p, controller.Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		return leaf.Outcome(p.reconcile(ctx, request.NamespacedName))
	}))
}

// reshaped passes over the changes to a Cluster that only tell of its health.
var reshaped = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1alpha1.Cluster), e.ObjectNew.(*v1alpha1.Cluster)
	return before.Generation != after.Generation || before.StaysInTree() != after.StaysInTree() ||
		before.ActualName() != after.ActualName() || before.Status.ClusterID != after.Status.ClusterID
}}

func (p *Part) everySet() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
		var sets v1alpha1.DaemonSetList
		_ = p.root.List(ctx, &sets, client.UnsafeDisableDeepCopy) // It fails only as the program ends.
		for i := range sets.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&sets.Items[i])})
		}
		return requests
	})
}

// actual is one real member, as the Clusters that stand for it, in the order of their names.
type actual []v1alpha1.Cluster

func (a actual) name() string { return a[0].ActualName() }

func (a actual) has(cluster string) bool {
	return slices.ContainsFunc(a, func(c v1alpha1.Cluster) bool { return c.Name == cluster })
}

// actuals returns the members that are leaves.
func (p *Part) actuals(ctx context.Context) ([]actual, error) {
	var clusters v1alpha1.ClusterList
	if err := p.root.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	slices.SortFunc(clusters.Items, func(a, b v1alpha1.Cluster) int { return strings.Compare(a.Name, b.Name) })
	var all []actual
	for _, cluster := range clusters.Items {
		if !cluster.StaysInTree() {
			continue
		}
		if i := slices.IndexFunc(all, func(a actual) bool { return same(&a[0], &cluster) }); i >= 0 {
			all[i] = append(all[i], cluster)
		} else {
			all = append(all, actual{cluster})
		}
	}
	return all, nil
}

func same(a, b *v1alpha1.Cluster) bool {
	return a.ActualName() == b.ActualName() || a.Status.ClusterID != "" && a.Status.ClusterID == b.Status.ClusterID
}

// actualOf returns nil for a Cluster that is not a leaf.
func (p *Part) actualOf(ctx context.Context, cluster string) (actual, error) {
	all, err := p.actuals(ctx)
	if i := slices.IndexFunc(all, func(a actual) bool { return a.has(cluster) }); i >= 0 {
		return all[i], nil
	}
	return nil, err
}

// MarkAbsent keeps the last counts, since the pods probably still run.
func (p *Part) MarkAbsent(ctx context.Context, cluster string, why *condition.Obstacle) error {
	member, err := p.actualOf(ctx, cluster)
	if !p.enabled || member == nil || slices.ContainsFunc(member, func(c v1alpha1.Cluster) bool { return c.Name != cluster && p.tree.Live(c.Name) != nil }) {
		return err
	}
	var shadows v1alpha1.ShadowDaemonSetList
	err = p.root.List(ctx, &shadows)
	for i := range shadows.Items {
		if shadow := &shadows.Items[i]; shadow.RefType == v1alpha1.RefMember && shadow.Cluster == member.name() {
			err = errors.Join(err, p.writeStatus(ctx, shadow, &shadow.Status, shadow.Status, why))
		}
	}
	return err
}

// Remove deletes the member's DaemonSets, unless another Cluster still stands for it.
func (p *Part) Remove(ctx context.Context, l *leaf.Leaf) error {
	all, err := p.actuals(ctx)
	if err != nil || slices.ContainsFunc(all, func(a actual) bool { return same(&a[0], l.Cluster) }) {
		return err
	}
	var made appsv1.DaemonSetList
	err = l.Manager.GetAPIReader().List(ctx, &made, client.MatchingLabels(l.Marks()))
	for i := range made.Items {
		err = errors.Join(err, remove(ctx, l.Manager.GetClient(), &made.Items[i]))
	}
	return err
}

func remove(ctx context.Context, from client.Writer, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(from.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}
