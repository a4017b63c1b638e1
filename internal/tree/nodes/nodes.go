// Package nodes makes a member appear in the root as leaf Nodes.
package nodes

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes/status,verbs=patch
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups=kosmos.io,resources=globalnodes,verbs=get

// Kubelet is where the root's API server asks for the logs of the leaf Nodes' pods.
type Kubelet struct {
	Address corev1.NodeAddress
	Port    int32
}

// Part keeps the leaf Nodes.
type Part struct {
	tree    *leaf.Tree
	kubelet Kubelet
	nodes   coreclient.NodeInterface
	leases  coordinationclient.LeaseInterface
}

// New returns the Part. Heartbeats get clients of their own, so that a burst of pods does not hold them up.
func New(tree *leaf.Tree, kubelet Kubelet) (*Part, error) {
	config := rest.CopyConfig(tree.Root.GetConfig())
	config.Timeout = 10 * time.Second
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Part{tree: tree, kubelet: kubelet, nodes: core.Nodes(), leases: coordination.Leases(corev1.NamespaceNodeLease)}, nil
}

// Remove has nothing to do: the Nodes stay until the member is clean, and go with Forget.
func (*Part) Remove(context.Context, *leaf.Leaf) error { return nil }

// Forget deletes a Cluster's leaf Nodes.
func (p *Part) Forget(ctx context.Context, cluster string) error {
	return p.each(ctx, cluster, func(node *corev1.Node) error { return p.delete(ctx, node) })
}

func (p *Part) delete(ctx context.Context, node *corev1.Node) error {
	return client.IgnoreNotFound(p.tree.Root.GetClient().Delete(ctx, node, client.Preconditions{UID: &node.UID}))
}

// MarkAbsent makes a Cluster's leaf Nodes NotReady at once, and with the cause, instead of when their leases end.
// Their status is Unknown, since the root's node controller would overwrite any other.
func (p *Part) MarkAbsent(ctx context.Context, cluster string, why *condition.Obstacle) error {
	return p.each(ctx, cluster, func(node *corev1.Node) error {
		if ready := condition.NodeReady(node); ready.Status == corev1.ConditionUnknown && ready.Reason == why.Reason {
			return nil
		}
		marked := node.DeepCopy()
		for i := range marked.Status.Conditions {
			if c := &marked.Status.Conditions[i]; c.Type == corev1.NodeReady {
				c.Status, c.Reason, c.Message, c.LastTransitionTime = corev1.ConditionUnknown, why.Reason, condition.Clip(why.Message, 1000), metav1.Now()
			}
		}
		return client.IgnoreNotFound(p.tree.Root.GetClient().Status().Patch(ctx, marked, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{})))
	})
}

func (p *Part) each(ctx context.Context, cluster string, do func(*corev1.Node) error) error {
	nodes, err := p.tree.Nodes(ctx, cluster)
	for i := range nodes {
		err = errors.Join(err, do(&nodes[i]))
	}
	return err
}
