package manager

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=nodeconfigs/status,verbs=patch

// maxNodes bounds what a member can make the root store.
const maxNodes = 5000

var errDescribing = condition.Waiting("Describing", "Its Nodes are getting their ClusterNodes")

func (s *session) inRoot(ctx context.Context, list client.ObjectList) error {
	return s.root.client.List(ctx, list, client.MatchingLabels{v1alpha1.LabelCluster: s.Cluster.Name}, client.UnsafeDisableDeepCopy)
}

// keepNodes gives each Node its ClusterNode. complete tells that the planner's cache has them all.
func (s *session) keepNodes(ctx context.Context) (complete bool, _ error) {
	var nodes corev1.NodeList
	var stored v1alpha1.ClusterNodeList
	if err := errors.Join(s.watched.List(ctx, &nodes, client.UnsafeDisableDeepCopy), s.inRoot(ctx, &stored)); err != nil {
		return false, err
	}
	wanted, err := s.networks.Nodes(s.Cluster.Name, s.Cluster.LinkOptions(), nodes.Items)
	if err != nil {
		return false, err
	}
	if len(wanted) > maxNodes {
		return false, condition.Stalled("TooManyNodes", "It has more than %d Nodes; label some %s=true", maxNodes, v1alpha1.LabelExclude)
	}
	var w writes
	present, missing := byName(stored.Items), 0
	for i := range wanted {
		node, last := &wanted[i], present[wanted[i].Name]
		if delete(present, node.Name); last == nil {
			missing++
			w.do(func() error { return s.root.client.Create(ctx, node) })
			continue
		}
		node.ObjectMeta, node.Spec.Roles = last.ObjectMeta, last.Spec.Roles
		if last.Status != node.Status || !equality.Semantic.DeepEqual(last.Spec, node.Spec) {
			w.do(func() error { return s.root.client.Update(ctx, node.DeepCopy()) })
		}
	}
	for node := range maps.Values(present) {
		w.remove(ctx, s.root.client, node)
	}
	return missing == 0, w.wait()
}

// carryConfigs copies specs into a member, and statuses back, so that no node holds a credential for the root.
func (s *session) carryConfigs(ctx context.Context) error {
	if s.isRoot() {
		return nil
	}
	var originals, copyList v1alpha1.NodeConfigList
	if err := errors.Join(s.inRoot(ctx, &originals), s.watched.List(ctx, &copyList, client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	var w writes
	copies := byName(copyList.Items)
	for i := range originals.Items {
		original := &originals.Items[i]
		copied := copies[original.Name]
		delete(copies, original.Name)
		current := keepConfig(ctx, &w, s.live, copied, metav1.ObjectMeta{Name: original.Name, Labels: s.marks()}, original.Spec)
		if !current || copied.Status.ObservedGeneration != copied.Generation {
			continue
		}
		answered := &v1alpha1.NodeConfig{ObjectMeta: *original.ObjectMeta.DeepCopy(), Status: *copied.Status.DeepCopy()}
		if answered.Status.ObservedGeneration = original.Generation; !equality.Semantic.DeepEqual(answered.Status, original.Status) {
			patch := client.MergeFromWithOptions(&v1alpha1.NodeConfig{ObjectMeta: original.ObjectMeta, Status: original.Status}, client.MergeFromWithOptimisticLock{})
			w.do(func() error { return s.root.client.Status().Patch(ctx, answered, patch) })
		}
	}
	for _, copied := range copies {
		if s.made(copied) {
			w.remove(ctx, s.live, copied)
		}
	}
	return w.wait()
}
