package daemonsets

import (
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Attach implements leaf.Part.
func (p *Part) Attach(_ context.Context, l *leaf.Leaf) error {
	if !p.enabled {
		return nil
	}
	return l.Controller("daemonsets").For(&appsv1.DaemonSet{}).
		WatchesRawSource(l.InRoot(&v1alpha1.DaemonSet{}, &handler.EnqueueRequestForObject{})).
		WatchesRawSource(l.InRoot(&v1alpha1.ShadowDaemonSet{}, handler.EnqueueRequestForOwner(p.root.Scheme(), p.root.RESTMapper(), &v1alpha1.DaemonSet{}))).
		WatchesRawSource(l.InRoot(&v1alpha1.Cluster{}, p.everySet(), reshaped)).
		WithOptions(controller.Options{RateLimiter: leaf.Backoff()}).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return leaf.Outcome(p.reconcileMember(ctx, l, request.NamespacedName))
		}))
}

func (p *Part) reconcileMember(ctx context.Context, l *leaf.Leaf, key client.ObjectKey) error {
	set, made := &v1alpha1.DaemonSet{}, &appsv1.DaemonSet{}
	if err := cmp.Or(client.IgnoreNotFound(p.root.Get(ctx, key, set)), client.IgnoreNotFound(l.Manager.GetClient().Get(ctx, key, made))); err != nil {
		return err
	}
	wanted := set.UID != "" && set.DeletionTimestamp == nil
	// One that was made for an earlier DaemonSet of this name may have another selector.
	if made.UID != "" && (!wanted || l.OriginalUID(made) != set.UID) {
		return remove(ctx, l.Manager.GetClient(), made)
	}
	member, err := p.actualOf(ctx, l.Cluster.Name)
	if !wanted || member == nil {
		return err
	}
	shadow := &v1alpha1.ShadowDaemonSet{}
	// The root's controller is about to bring a shadow up to date, which is an event.
	if err := p.root.Get(ctx, shadowKey(set, member.name()), shadow); err != nil || !metav1.IsControlledBy(shadow, set) {
		return client.IgnoreNotFound(err)
	}
	// What is deployed is what the shadow's status will speak of.
	if !equality.Semantic.DeepEqual(shadow.DaemonSetSpec, set.Spec) {
		return nil
	}
	live, trouble := deployIn(ctx, l, set, member, made.UID != "")
	return cmp.Or(p.report(ctx, shadow, live, trouble), trouble)
}

func deployIn(ctx context.Context, l *leaf.Leaf, set *v1alpha1.DaemonSet, member actual, exists bool) (*appsv1.DaemonSet, error) {
	if l.Reserved(set.Namespace) {
		return nil, condition.Stalled("ReservedNamespace", "Nothing of the namespace %s is copied to members; use another", set.Namespace)
	}
	nodes, err := member.nodes()
	if err != nil {
		return nil, err
	}
	if !exists {
		// The cache holds only the root's.
		other := &appsv1.DaemonSet{}
		switch err := l.Manager.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(set), other); {
		case err == nil && !l.Made(other):
			return nil, nameTaken(set)
		case err != nil && !apierrors.IsNotFound(err):
			return nil, err
		}
		if _, err := l.EnsureNamespace(ctx, set.Namespace); err != nil {
			return nil, err
		}
	}
	return deploy(ctx, &apply.Applier{Client: l.Manager.GetClient(), Labels: l.Marks()}, set, nodes, map[string]string{v1alpha1.AnnotationRootUID: string(set.UID)})
}

// nodes choose those that the member's leaf Nodes stand for. Nil means all.
func (a actual) nodes() ([]corev1.NodeSelectorTerm, error) {
	var terms []corev1.NodeSelectorTerm
	for i := range a {
		models, faults := leaf.Models(&a[i])
		if len(faults) > 0 {
			// The DaemonSet stays as it is, so that a slip costs no pod.
			return nil, condition.Stalled("BadLeafModel", "Cluster %s: %s", a[i].Name, faults[0])
		}
		for _, name := range slices.Sorted(maps.Keys(models)) {
			chosen := models[name].Terms()
			if chosen == nil {
				return nil, nil
			}
			terms = append(terms, chosen...)
		}
	}
	return terms, nil
}
