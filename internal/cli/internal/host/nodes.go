package host

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// LabelledNodes returns those that an operator has labelled as being of its pool. That leaves out the machines which
// this cluster has borrowed, as a tenant.
func (h *Host) LabelledNodes(ctx context.Context) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	err := h.List(ctx, &nodes, client.HasLabels{v1alpha1.LabelNodeState})
	return slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool {
		return node.Labels[v1alpha1.LabelNodeState] == string(v1alpha1.NodeOccupied)
	}), err
}

// UnlabelNodes takes the operator's label off the LabelledNodes.
func (h *Host) UnlabelNodes(ctx context.Context) error {
	nodes, err := h.LabelledNodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		patch := client.MergeFrom(node.DeepCopy())
		delete(node.Labels, v1alpha1.LabelNodeState)
		if err := h.Patch(ctx, &node, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("remove the label %s from Node %s: %w", v1alpha1.LabelNodeState, node.Name, err)
		}
	}
	return nil
}
