package nodes

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// inventory is what a member has. All of it is the cache's, and is only read.
type inventory struct {
	leaf *leaf.Leaf
	// nodes are in the order of their names.
	nodes []corev1.Node
	// pods holds those that have not ended, by the member's node.
	pods map[string][]*corev1.Pod
	// inUse holds the leaf Nodes whose pods have copies.
	inUse sets.Set[string]
}

func survey(ctx context.Context, l *leaf.Leaf) (*inventory, error) {
	var nodes corev1.NodeList
	var pods corev1.PodList
	for _, list := range []client.ObjectList{&nodes, &pods} {
		if err := l.Manager.GetCache().List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	member := &inventory{leaf: l, nodes: nodes.Items, pods: map[string][]*corev1.Pod{}, inUse: sets.New[string]()}
	for i := range pods.Items {
		pod := &pods.Items[i]
		member.inUse.Insert(boundTo(l, pod))
		if !condition.PodEnded(pod) {
			member.pods[pod.Spec.NodeName] = append(member.pods[pod.Spec.NodeName], pod)
		}
	}
	return member, nil
}

// boundTo returns the leaf Node of the pod that a member's pod is the copy of, or "".
func boundTo(l *leaf.Leaf, pod client.Object) string {
	if !l.Made(pod) {
		return ""
	}
	return pod.GetAnnotations()[v1alpha1.AnnotationLeafNode]
}

func (m *inventory) coveredBy(model leaf.Model) []*corev1.Node {
	var covered []*corev1.Node
	for i := range m.nodes {
		if model.Covers(&m.nodes[i]) {
			covered = append(covered, &m.nodes[i])
		}
	}
	return covered
}

// takesPods tells whether a node counts toward a leaf Node that stands for several.
func takesPods(node *corev1.Node) bool {
	return hostnode.Ready(node) && !node.Spec.Unschedulable &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == "node-role.kubernetes.io/control-plane" && taint.Effect != corev1.TaintEffectPreferNoSchedule
		})
}

// room returns what nodes have, and what the member's other pods leave of that. The leaf Node's own pods are not taken
// off, since the root's scheduler does that.
func (m *inventory) room(leafNode string, nodes []*corev1.Node) (capacity, allocatable corev1.ResourceList) {
	// The API server takes an absent allocatable to be the capacity.
	capacity = corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}, corev1.ResourcePods: {}}
	allocatable = capacity.DeepCopy()
	for _, node := range nodes {
		used := corev1.ResourceList{}
		for _, pod := range m.pods[node.Name] {
			if boundTo(m.leaf, pod) != leafNode {
				add(used, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
				add(used, corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)})
			}
		}
		free := node.Status.Allocatable.DeepCopy()
		for name, left := range free {
			if left.Sub(used[name]); left.Sign() < 0 {
				left = resource.Quantity{}
			}
			free[name] = left
		}
		add(capacity, node.Status.Capacity)
		add(allocatable, free)
	}
	return capacity, allocatable
}

func add(total, more corev1.ResourceList) {
	for name, amount := range more {
		sum := total[name]
		sum.Add(amount)
		total[name] = sum
	}
}
