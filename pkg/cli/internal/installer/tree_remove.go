package installer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/dependents"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/await"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/chart"
)

const forceHint = "With --force the tree goes at once, and what it has copied stays in the members"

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
		return nil, fmt.Errorf("the tree does not run, so it cannot clean up in %s\nFirst run `kosmosctl install -m clustertree`. %s", some(t.heldNames()), forceHint)
	}
	return t, nil
}

func (t *treeRemoval) look(ctx context.Context) error {
	clusters, err := listClusters(ctx, t.host)
	if err != nil {
		return err
	}
	t.held = slices.DeleteFunc(clusters, func(cluster v1alpha1.Cluster) bool {
		return !slices.Contains(cluster.Finalizers, v1alpha1.TreeFinalizer)
	})
	var nodes corev1.NodeList
	// Kosmos's leaf Nodes lack the second label.
	err = t.host.List(ctx, &nodes, client.MatchingLabels{v1alpha1.LeafNode: "true"}, client.HasLabels{v1alpha1.LabelCluster})
	t.nodes = nodes.Items
	return err
}

func listClusters(ctx context.Context, c client.Reader) ([]v1alpha1.Cluster, error) {
	var clusters v1alpha1.ClusterList
	err := c.List(ctx, &clusters)
	return clusters.Items, ignoreUnserved(err)
}

func ignoreUnserved(err error) error {
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (t *treeRemoval) heldNames() (names []string) {
	for i := range t.held {
		names = append(names, t.held[i].Name)
	}
	return names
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
	for _, name := range t.heldNames() {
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
		err := await.Wait{
			For: "the tree to leave its members", Sources: []await.Source{{List: &v1alpha1.ClusterList{}}}, Notify: t.report.Note,
			Look: func(ctx context.Context) (await.State, error) {
				if err := errors.Join(markWithdrawn(ctx, t.host, true), t.look(ctx)); err != nil || len(t.held) == 0 {
					return await.State{Done: true}, err
				}
				state := await.State{Obstacle: "Cluster " + t.held[0].Name}
				if ready := meta.FindStatusCondition(t.held[0].Status.Conditions, v1alpha1.ConditionTreeReady); ready != nil && ready.Status == metav1.ConditionFalse {
					state.Obstacle += ": " + ready.Message
				}
				return state, nil
			},
		}.Run(ctx, t.host)
		if err != nil {
			return fmt.Errorf("%w\n%s; `kosmosctl install` puts the leaf Nodes back", err, forceHint)
		}
		return nil
	})
}

// markWithdrawn tells the tree to leave every member, or takes that back.
func markWithdrawn(ctx context.Context, c client.Client, withdrawn bool) error {
	clusters, err := listClusters(ctx, c)
	for i := range clusters {
		cluster := &clusters[i]
		if metav1.HasAnnotation(cluster.ObjectMeta, v1alpha1.AnnotationTreeWithdrawn) == withdrawn || withdrawn && !cluster.IsLeaf() {
			continue
		}
		patch := client.MergeFrom(cluster.DeepCopy())
		if delete(cluster.Annotations, v1alpha1.AnnotationTreeWithdrawn); withdrawn {
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, v1alpha1.AnnotationTreeWithdrawn, "true")
		}
		if err := c.Patch(ctx, cluster, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("annotate Cluster %s: %w", cluster.Name, err)
		}
	}
	return err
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
	for _, name := range t.heldNames() {
		if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return t.release(ctx, name) }); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("release Cluster %s: %w", name, err)
		}
	}
	return markWithdrawn(ctx, t.host, false)
}

func (t *treeRemoval) release(ctx context.Context, name string) error {
	cluster := &v1alpha1.Cluster{}
	if err := t.host.Get(ctx, client.ObjectKey{Name: name}, cluster); err != nil {
		return err
	}
	meta.RemoveStatusCondition(&cluster.Status.Conditions, v1alpha1.ConditionTreeReady)
	cluster.Status.ClusterTreeStatus = v1alpha1.ClusterTreeStatus{}
	if err := t.host.Status().Update(ctx, cluster); err != nil {
		return err
	}
	return apply.Edit(ctx, t.host, cluster, func() { controllerutil.RemoveFinalizer(cluster, v1alpha1.TreeFinalizer) })
}
