package pods

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// referencesOfSet gives those of a DaemonSet that every member runs too. They are read in the root's ordinary one, which
// has passed validation, and which no member can edit.
func referencesOfSet(object client.Object) (references []reference) {
	set := object.(*appsv1.DaemonSet)
	if owner := metav1.GetControllerOf(set); owner == nil || owner.APIVersion != v1alpha1.GroupVersion.String() || owner.Kind != "DaemonSet" {
		return nil
	}
	for _, r := range referencesOf(&corev1.Pod{ObjectMeta: set.ObjectMeta, Spec: set.Spec.Template.Spec}) {
		if r.original.Name != memberrights.RootCAConfigMap { // Such pods speak to the member's API server.
			references = append(references, r)
		}
	}
	return references
}

func indexSets(ctx context.Context, tree *leaf.Tree) error {
	return tree.Root.GetFieldIndexer().IndexField(ctx, &appsv1.DaemonSet{}, podsByReference, func(set client.Object) (keys []string) {
		for _, r := range referencesOfSet(set) {
			keys = append(keys, r.key())
		}
		return keys
	})
}

func (k *configKind) usedBySets() handler.EventHandler {
	return leaf.Gathered(0, func(set client.Object) (requests []reconcile.Request) {
		for _, r := range referencesOfSet(set) {
			if r.kind == k {
				requests = append(requests, reconcile.Request{NamespacedName: r.copied})
			}
		}
		return requests
	})
}

func (c *configs) usedBySet(ctx context.Context, r reference) (bool, error) {
	var sets appsv1.DaemonSetList
	err := c.leaf.Root.GetCache().List(ctx, &sets, client.MatchingFields{podsByReference: r.key()}, client.UnsafeDisableDeepCopy)
	return len(sets.Items) > 0 && !c.leaf.Reserved(r.copied.Namespace), err
}
