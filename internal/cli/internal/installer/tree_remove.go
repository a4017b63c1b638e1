package installer

import (
	"context"
	"errors"
	"fmt"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/dependents"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const forceHint = "With --force the tree goes at once, and what it has copied stays in the members"

var treeHold = hold{
	finalizer: v1alpha1.TreeFinalizer, annotation: v1alpha1.AnnotationTreeWithdrawn, conditions: []string{v1alpha1.ConditionTreeReady},
	applies: (*v1alpha1.Cluster).IsLeaf, forget: func(status *v1alpha1.ClusterStatus) { status.ClusterTreeStatus = v1alpha1.ClusterTreeStatus{} },
}

// treeRemoval is what the tree has made while it ran.
type treeRemoval struct {
	remover
	force bool
	// held are the Clusters that have the tree's finalizer.
	held  []v1alpha1.Cluster
	nodes []corev1.Node
}

// planTreeRemoval returns nil if the tree is not there and has left nothing.
func planTreeRemoval(ctx context.Context, r remover, force bool) (*treeRemoval, error) {
	t := &treeRemoval{remover: r, force: force}
	var manager appsv1.Deployment
	err := t.host.Get(ctx, client.ObjectKey{Namespace: t.namespace, Name: chart.Tree}, &manager)
	if err := errors.Join(client.IgnoreNotFound(err), t.look(ctx)); err != nil {
		return nil, err
	}
	if !chart.Made(&manager) && len(t.held)+len(t.nodes) == 0 {
		return nil, nil
	}
	if err := errors.Join(t.requireNoPods(ctx), t.requireNoVolumes(ctx)); err != nil {
		return nil, err
	}
	if len(t.held) > 0 && manager.Status.AvailableReplicas == 0 && !force {
		return nil, fmt.Errorf("the tree does not run, so it cannot clean up in %s\nFirst run `kosmosctl install -m clustertree`. %s", some(namesOf(t.held)), forceHint)
	}
	return t, nil
}

func (t *treeRemoval) look(ctx context.Context) (err error) {
	if t.held, err = treeHold.clusters(ctx, t.host); err != nil {
		return err
	}
	var nodes corev1.NodeList
	// Kosmos's leaf Nodes lack the second label.
	err = t.host.List(ctx, &nodes, client.MatchingLabels{v1alpha1.LeafNode: "true"}, client.HasLabels{v1alpha1.LabelCluster})
	t.nodes = nodes.Items
	return err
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
		return fmt.Errorf("PersistentVolumeClaims still have their data in members: %s\nDelete them. %s", some(claims), forceHint)
	}
	return nil
}

func (t *treeRemoval) print(out io.Writer) {
	for _, name := range namesOf(t.held) {
		fmt.Fprintf(out, "take Cluster %s out of the tree\n", name)
	}
	for i := range t.nodes {
		fmt.Fprintf(out, "delete Node %s\n", t.nodes[i].Name)
	}
}

// withdraw has the tree clean up in every member, since it alone holds the credentials for that.
func (t *treeRemoval) withdraw(ctx context.Context) error {
	if t.force || len(t.held) == 0 {
		return nil
	}
	return t.report.Step("Taking the tree's copies out of the members", func() error {
		if err := treeHold.withdraw(ctx, t.remover, "the tree to leave its members"); err != nil {
			return fmt.Errorf("%w\n%s; `kosmosctl install` puts the leaf Nodes back", err, forceHint)
		}
		return nil
	})
}

// sweep removes from the host whatever the tree, which has stopped, did not.
func (t *treeRemoval) sweep(ctx context.Context) error {
	if err := t.look(ctx); err != nil {
		return err
	}
	for i := range t.nodes {
		if err := t.host.Delete(ctx, &t.nodes[i]); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete Node %s: %w", t.nodes[i].Name, err)
		}
	}
	return treeHold.release(ctx, t.host)
}
