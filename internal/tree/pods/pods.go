// Package pods runs the pods that are bound to leaf Nodes in their members, with what they refer to.
package pods

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=delete
// +kubebuilder:rbac:groups="",resources=pods/status,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// workers is how many pods of one Cluster are handled at once.
const workers = 16

// Part runs pods in members.
type Part struct {
	tree   *leaf.Tree
	root   *rootAddresses
	steps  []leaf.PodStep
	events events.EventRecorder
}

// New returns the Part. The steps shape each copy, in their order.
func New(ctx context.Context, tree *leaf.Tree, network Network, steps []leaf.PodStep) (*Part, error) {
	return &Part{
		tree: tree, root: &rootAddresses{Network: network, reader: tree.Root.GetAPIReader()},
		steps: steps, events: tree.Root.GetEventRecorder(leaf.Reporter),
	}, errors.Join(tree.Root.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, podsByReference, indexReferences), indexSets(ctx, tree))
}

// Attach implements leaf.Part.
func (p *Part) Attach(ctx context.Context, l *leaf.Leaf) error {
	r := &runner{Part: p, leaf: l, configs: newConfigs(l)}
	onlyNew := predicate.Funcs{
		UpdateFunc: func(event.UpdateEvent) bool { return false },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	}
	pods := l.Controller("pods").
		For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(pod client.Object) bool { return l.OriginalUID(pod) != "" }))).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(podOfTokens)).
		WatchesRawSource(l.InRoot(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.podIfOurs))).
		WatchesRawSource(l.InRoot(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(r.podsOn), onlyNew))
	for _, kind := range configKinds {
		pods.WatchesRawSource(l.InRoot(kind.metadata(), handler.EnqueueRequestsFromMapFunc(r.podsAwaiting(kind)), onlyNew))
	}
	return errors.Join(
		r.configs.attach(ctx),
		pods.WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: leaf.Backoff()}).Complete(r),
	)
}

func requestFor(object metav1.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetName()}}
}

func (r *runner) podIfOurs(ctx context.Context, pod client.Object) []reconcile.Request {
	// A pod may outlast its Node, and then only its copy shows that it matters here.
	if _, ours := r.leaf.Models[pod.(*corev1.Pod).Spec.NodeName]; !ours {
		if copied, _ := cachedPod(ctx, r.leaf.Manager.GetCache(), client.ObjectKeyFromObject(pod)); copied == nil {
			return nil
		}
	}
	return []reconcile.Request{requestFor(pod)}
}

func (r *runner) podsOn(ctx context.Context, node client.Object) []reconcile.Request {
	if leaf.ClusterOf(node) != r.leaf.Cluster.Name {
		return nil
	}
	return r.podsWith(ctx, leaf.PodsByNode, node.GetName())
}

func (r *runner) podsAwaiting(kind *configKind) handler.MapFunc {
	return func(ctx context.Context, object client.Object) []reconcile.Request {
		return r.podsWith(ctx, podsByReference, kind.reference(object.GetNamespace(), object.GetName()).key())
	}
}

func (r *runner) podsWith(ctx context.Context, index, value string) (requests []reconcile.Request) {
	var pods corev1.PodList
	if err := r.tree.Root.GetCache().List(ctx, &pods, client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy); err != nil {
		return nil // The session has ended.
	}
	for i := range pods.Items {
		if _, ours := r.leaf.Models[pods.Items[i].Spec.NodeName]; ours {
			requests = append(requests, requestFor(&pods.Items[i]))
		}
	}
	return requests
}

// cachedPod returns nil for one that does not exist. The pod is the cache's, and is only read.
func cachedPod(ctx context.Context, cache client.Reader, key client.ObjectKey) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := cache.Get(ctx, key, pod, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}
