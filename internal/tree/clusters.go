package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=clusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=clusters/status,verbs=patch

// clusters keeps the tree's finalizer and status on each Cluster. It never speaks to a member.
type clusters struct {
	*sessions
	root    client.Client
	reports *members.Sessions[progress]
}

func followClusters(ctx context.Context, joined *members.Registry, work *sessions) error {
	waker := &observe.Waker{}
	c := &clusters{sessions: work, root: work.tree.Root.GetClient()}
	c.reports = members.Follow(ctx, joined, members.Work[progress]{
		Settings: settings, Session: work.run,
		Changed: func(name string) { waker.Wake(types.NamespacedName{Name: name}) },
	})
	return builder.ControllerManagedBy(work.tree.Root).Named("tree").For(&v1alpha1.Cluster{}).WatchesRawSource(waker).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, node client.Object) []reconcile.Request {
			if name := leaf.ClusterOf(node); name != "" {
				return []reconcile.Request{{NamespacedName: types.NamespacedName{Name: name}}}
			}
			return nil
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return leaf.Outcome(c.reconcile(ctx, request.Name))
		}))
}

func (c *clusters) reconcile(ctx context.Context, name string) error {
	cluster := &v1alpha1.Cluster{}
	switch err := c.root.Get(ctx, client.ObjectKey{Name: name}, cluster); {
	case apierrors.IsNotFound(err): // Somebody may have taken the finalizer off.
		return c.forget(ctx, name)
	case err != nil:
		return err
	case leaving(cluster):
		return c.release(ctx, cluster)
	}
	if err := apply.Edit(ctx, c.root, cluster, func() { controllerutil.AddFinalizer(cluster, v1alpha1.TreeFinalizer) }); err != nil {
		return err
	}
	report, err := c.latest(cluster)
	switch {
	case errors.Is(err, observe.ErrPending):
		return nil
	case err != nil:
		obstacle := unreachable(err)
		return errors.Join(c.setStatus(ctx, cluster, obstacle), c.absent(ctx, name, obstacle))
	}
	return c.setStatus(ctx, cluster, report.obstacle)
}

// latest gives observe.ErrPending until a session with the Cluster's present settings has reported.
func (c *clusters) latest(cluster *v1alpha1.Cluster) (progress, error) {
	report, err := c.reports.Current(cluster)
	if errors.Is(report.obstacle, observe.ErrPending) {
		err = observe.ErrPending
	}
	return report, err
}

func unreachable(err error) *condition.Obstacle {
	if obstacle, known := condition.Of(err); known {
		return obstacle
	}
	return condition.Waiting("Unreachable", "The member cannot be used: %v", err)
}

// release lets go of a Cluster once the member is clean, or has been given up.
func (c *clusters) release(ctx context.Context, cluster *v1alpha1.Cluster) error {
	held := controllerutil.ContainsFinalizer(cluster, v1alpha1.TreeFinalizer)
	if held && !abandoned(cluster) {
		if err := c.absent(ctx, cluster.Name, condition.Waiting("Leaving", "The Cluster is leaving the tree")); err != nil {
			return err
		}
		report, err := c.latest(cluster)
		if errors.Is(err, observe.ErrPending) {
			return nil
		}
		if err := errors.Join(err, report.obstacle); err != nil {
			return c.setStatus(ctx, cluster, condition.Waiting("Leaving",
				"%s. If the member is gone for good, run `kubectl annotate cluster %s %s=true`", condition.Clip(err.Error(), 700), cluster.Name, v1alpha1.AnnotationAbandon))
		}
	}
	if err := c.forget(ctx, cluster.Name); err != nil {
		return err
	}
	if err := c.editStatus(ctx, cluster, func(status *v1alpha1.ClusterStatus) {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionTreeReady)
		status.ClusterTreeStatus = v1alpha1.ClusterTreeStatus{}
	}); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(apply.Edit(ctx, c.root, cluster, func() {
		if controllerutil.RemoveFinalizer(cluster, v1alpha1.TreeFinalizer) && cluster.AbandonmentDone() {
			// It would also give up whatever comes to depend on the member later.
			delete(cluster.Annotations, v1alpha1.AnnotationAbandon)
		}
	}))
}

func (c *clusters) absent(ctx context.Context, name string, why *condition.Obstacle) error {
	var failures []error
	for _, part := range c.parts {
		if part, ok := part.(leaf.AbsenceMarker); ok {
			failures = append(failures, part.MarkAbsent(ctx, name, why))
		}
	}
	return errors.Join(failures...)
}

func (c *clusters) forget(ctx context.Context, name string) error {
	for _, part := range slices.Backward(c.parts) {
		if part, ok := part.(leaf.Forgetter); ok {
			if err := part.Forget(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *clusters) setStatus(ctx context.Context, cluster *v1alpha1.Cluster, problem error) error {
	nodes, err := c.tree.Nodes(ctx, cluster.Name)
	if err != nil {
		return err
	}
	var items []v1alpha1.LeafNodeItem
	for i := range nodes {
		items = append(items, v1alpha1.LeafNodeItem{LeafNodeName: nodes[i].Name})
	}
	reason, message := "Ready", fmt.Sprintf("Leaf Nodes: %d", len(items))
	if problem != nil {
		obstacle, _ := condition.Of(problem)
		reason, message = obstacle.Reason, obstacle.Message
	}
	return c.editStatus(ctx, cluster, func(status *v1alpha1.ClusterStatus) {
		condition.Set(&status.Conditions, cluster.Generation, v1alpha1.ConditionTreeReady, problem == nil, reason, message)
		status.ClusterTreeStatus.LeafNodeItems = items
	})
}

// editStatus is a compare-and-swap, since other programs write the other conditions.
func (c *clusters) editStatus(ctx context.Context, cluster *v1alpha1.Cluster, change func(*v1alpha1.ClusterStatus)) error {
	before := cluster.DeepCopy()
	if change(&cluster.Status); equality.Semantic.DeepEqual(before.Status, cluster.Status) {
		return nil
	}
	return c.root.Status().Patch(ctx, cluster, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
