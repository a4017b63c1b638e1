package nodes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	name = "nodes"
	// podsGathered is how long changes to the member's pods are collected before its capacity is counted again.
	podsGathered  = 2 * time.Second
	nodesGathered = 100 * time.Millisecond
	// recheck is for what no event will tell of, such as a heartbeat that failed.
	recheck = 2 * time.Second
)

// keeper keeps all leaf Nodes of one Cluster, in one pass.
type keeper struct {
	*Part
	leaf  *leaf.Leaf
	beats *heartbeats
}

// Attach implements leaf.Part.
func (p *Part) Attach(ctx context.Context, l *leaf.Leaf) error {
	k := &keeper{Part: p, leaf: l, beats: newHeartbeats(ctx, p.nodes, p.leases)}
	l.Report(name, observe.ErrPending)
	if err := l.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-ctx.Done()
		k.beats.close()
		return nil
	})); err != nil {
		return err
	}
	pass := []reconcile.Request{{}}
	passIf := func(matters bool) []reconcile.Request {
		if matters {
			return pass
		}
		return nil
	}
	return l.Controller(name).
		WatchesRawSource(source.Func(func(_ context.Context, queue leaf.Queue) error { queue.Add(pass[0]); return nil })).
		Watches(&corev1.Node{}, leaf.Gathered(nodesGathered, func(client.Object) []reconcile.Request { return pass })).
		Watches(&corev1.Pod{}, leaf.Gathered(podsGathered, func(pod client.Object) []reconcile.Request {
			return passIf(len(l.Models) > 1 || !k.countedByRoot(pod))
		})).
		WatchesRawSource(l.InRoot(&corev1.Node{}, leaf.Gathered(nodesGathered, func(node client.Object) []reconcile.Request {
			_, wanted := l.Models[node.GetName()]
			return passIf(wanted || leaf.ClusterOf(node) == l.Cluster.Name)
		}))).
		WithOptions(controller.Options{RateLimiter: leaf.Backoff()}).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return leaf.Outcome(k.reconcile(ctx))
		}))
}

func (k *keeper) countedByRoot(pod client.Object) bool {
	_, ours := k.leaf.Models[boundTo(k.leaf, pod)]
	return ours
}

func (k *keeper) reconcile(ctx context.Context) error {
	member, err := survey(ctx, k.leaf)
	if err != nil {
		return err
	}
	var taken []string
	var failure error
	kept, settled := sets.New[string](), true
	for _, name := range slices.Sorted(maps.Keys(k.leaf.Models)) {
		done, err := k.keep(ctx, k.wanted(k.leaf.Models[name], member))
		if errors.Is(err, errTaken) {
			taken = append(taken, name)
			continue
		}
		kept.Insert(name)
		settled, failure = settled && done, errors.Join(failure, err)
	}
	k.beats.keepOnly(kept)

	_, faults := leaf.Models(k.leaf.Cluster)
	if len(faults) == 0 { // A slip in an entry must not cost its Node's pods at once.
		done, err := k.retireOthers(ctx, member)
		settled, failure = settled && done, errors.Join(failure, err)
	}
	switch {
	case len(faults) > 0:
		k.leaf.Report(name, condition.Stalled("BadLeafModel", "%s", condition.Some(faults, "; ")))
	case len(taken) > 0:
		k.leaf.Report(name, condition.Stalled("NodeNameTaken",
			"Another Node, or a machine that the root has lent, has the name %s. Choose the member's node by a labelSelector, with a leafNodeName of its own", condition.Some(taken, ", ")))
	case !apierrors.IsConflict(failure):
		k.leaf.Report(name, failure)
	}
	if failure == nil && !settled {
		return condition.Waiting("Settling", "The root does not show all changes yet").RetryIn(recheck)
	}
	return failure
}

var errTaken = errors.New("the Node is not this Cluster's")

// keep tells whether the root's Node is as wanted already.
func (k *keeper) keep(ctx context.Context, wanted *corev1.Node) (settled bool, err error) {
	root, node := k.tree.Root.GetClient(), &corev1.Node{}
	if err = root.Get(ctx, client.ObjectKeyFromObject(wanted), node); apierrors.IsNotFound(err) {
		node, err = k.register(ctx, wanted)
	}
	switch {
	case err != nil:
		return false, fmt.Errorf("make the Node %s: %w", wanted.Name, err)
	case leaf.ClusterOf(node) != k.leaf.Cluster.Name:
		return false, errTaken
	}
	keepTransitionTimes(wanted, node)
	settled = shows(node, wanted)
	k.beats.report(node.UID, wanted, !settled)
	return settled, apply.Edit(ctx, root, node, func() { setTaints(node, wanted.Spec.Taints) })
}

// register makes a Node, or returns the one that the cache does not show yet. The name of a machine that the root has
// lent is not free: the machine could not come back.
func (k *keeper) register(ctx context.Context, wanted *corev1.Node) (*corev1.Node, error) {
	key, machine := client.ObjectKeyFromObject(wanted), &v1alpha1.GlobalNode{}
	switch err := k.tree.Root.GetAPIReader().Get(ctx, key, machine); {
	case err == nil && machine.Spec.HomeCluster == "":
		return nil, errTaken
	case client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err): // A tenant that is a root has no pool.
		return nil, err
	}
	node := wanted.DeepCopy()
	node.Spec.Taints = nil
	setTaints(node, wanted.Spec.Taints)
	err := k.tree.Root.GetClient().Create(ctx, node)
	if apierrors.IsAlreadyExists(err) {
		node = &corev1.Node{}
		err = k.tree.Root.GetAPIReader().Get(ctx, key, node)
	}
	return node, err
}

// retireOthers removes the Nodes that leafModels no longer has. Their pods end first, so that none runs twice.
func (k *keeper) retireOthers(ctx context.Context, member *inventory) (done bool, err error) {
	root := k.tree.Root.GetClient()
	done = true
	err = k.each(ctx, k.leaf.Cluster.Name, func(node *corev1.Node) error {
		if _, wanted := k.leaf.Models[node.Name]; wanted {
			return nil
		}
		if !member.inUse.Has(node.Name) {
			return k.delete(ctx, node)
		}
		done, node = false, node.DeepCopy()
		if err := apply.Edit(ctx, root, node, func() { setTaints(node, []corev1.Taint{leafTaint, retiringTaint}) }); err != nil {
			return err
		}
		var pods corev1.PodList
		err := root.List(ctx, &pods, client.MatchingFields{leaf.PodsByNode: node.Name})
		for i := range pods.Items {
			if pod := &pods.Items[i]; pod.DeletionTimestamp == nil {
				err = errors.Join(err, client.IgnoreNotFound(root.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})))
			}
		}
		return err
	})
	return done, err
}
