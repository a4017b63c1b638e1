package host

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// UnlabelNodes takes off the Nodes the label that an operator has put on those of its pool. It stays on machines that
// this cluster has borrowed, as a tenant.
func (h *Host) UnlabelNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := h.List(ctx, &nodes, client.HasLabels{v1alpha1.LabelNodeState}); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if node.Labels[v1alpha1.LabelNodeState] == string(v1alpha1.NodeOccupied) {
			continue
		}
		patch := client.MergeFrom(node.DeepCopy())
		delete(node.Labels, v1alpha1.LabelNodeState)
		if err := h.Patch(ctx, &node, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("remove the label %s from Node %s: %w", v1alpha1.LabelNodeState, node.Name, err)
		}
	}
	return nil
}
