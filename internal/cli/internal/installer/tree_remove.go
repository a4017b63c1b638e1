package installer

import (
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/dependents"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var treeHold = hold{
	module: chart.ClusterTree, manager: chart.Tree, title: "the tree", undone: "the leaf Nodes",
	forceHint: "With --force the tree goes at once, and what it has copied stays in the members",
	finalizer: v1alpha1.TreeFinalizer, annotation: v1alpha1.AnnotationTreeWithdrawn, conditions: []string{v1alpha1.ConditionTreeReady},
	applies: (*v1alpha1.Cluster).IsLeaf, forget: func(status *v1alpha1.ClusterStatus) { status.ClusterTreeStatus = v1alpha1.ClusterTreeStatus{} },
}

// treeRemoval is what the tree has made while it ran.
type treeRemoval struct {
	holding
	nodes []corev1.Node
}

// planTreeRemoval returns nil if the tree is not there and has left nothing.
func planTreeRemoval(ctx context.Context, r remover, force bool) (*treeRemoval, error) {
	found, err := treeHold.find(ctx, r, force)
	if err != nil {
		return nil, err
	}
	nodes, err := leafNodes(ctx, r.host)
	if err != nil || found.absent() && len(nodes) == 0 {
		return nil, err
	}
	t := &treeRemoval{found, nodes}
	if err := errors.Join(t.requireNoPods(ctx), t.requireNoVolumes(ctx)); err != nil {
		return nil, err
	}
	return t, t.requireManager()
}

func leafNodes(ctx context.Context, c client.Reader) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	// Kosmos's leaf Nodes lack the second label.
	err := c.List(ctx, &nodes, client.MatchingLabels{v1alpha1.LeafNode: "true"}, client.HasLabels{v1alpha1.LabelCluster})
	return nodes.Items, err
}

func (t *treeRemoval) requireNoPods(ctx context.Context) error {
	var running []string
	for i := range t.nodes {
		var pods corev1.PodList
		if err := t.host.List(ctx, &pods, client.MatchingFields{"spec.nodeName": t.nodes[i].Name}); err != nil {
			return err
		}
		for j := range pods.Items {
			if pod := &pods.Items[j]; dependents.WorksOnLeaf(pod) && (pod.DeletionTimestamp == nil || !t.force) {
				running = append(running, client.ObjectKeyFromObject(pod).String())
			}
		}
	}
	if len(running) > 0 {
		return fmt.Errorf("pods still run on leaf Nodes: %s\nDelete or move them, as with `kubectl drain -l %s=true --ignore-daemonsets`", some(running), v1alpha1.LeafNode)
	}
	return nil
}

func (t *treeRemoval) requireNoVolumes(ctx context.Context) error {
	if t.force {
		return nil
	}
	var volumes corev1.PersistentVolumeList
	if err := t.host.List(ctx, &volumes, client.HasLabels{v1alpha1.LabelCluster}); err != nil {
		return err
	}
	var claims []string
	for _, volume := range volumes.Items {
		if claim := volume.Spec.ClaimRef; claim != nil && volume.Status.Phase == corev1.VolumeBound {
			claims = append(claims, claim.Namespace+"/"+claim.Name)
		}
	}
	if len(claims) > 0 {
		return fmt.Errorf("PersistentVolumeClaims still have their data in members: %s\nDelete them. %s", some(claims), t.forceHint)
	}
	return nil
}

func (t *treeRemoval) print(out io.Writer) {
	for _, name := range t.held {
		fmt.Fprintf(out, "take Cluster %s out of the tree\n", name)
	}
	for i := range t.nodes {
		fmt.Fprintf(out, "delete Node %s\n", t.nodes[i].Name)
	}
}

func (t *treeRemoval) withdraw(ctx context.Context) error {
	if len(t.held) == 0 {
		return nil
	}
	return t.leave(ctx, "Taking the tree's copies out of the members", "the tree to leave its members")
}

// sweep removes from the host whatever the tree, which has stopped, did not.
func (t *treeRemoval) sweep(ctx context.Context) error {
	left, err := leafNodes(ctx, t.host)
	if err != nil {
		return err
	}
	for i := range left {
		if err := t.host.Delete(ctx, &left[i]); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete Node %s: %w", left[i].Name, err)
		}
	}
	return t.release(ctx, t.host)
}
