package pods

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Remove ends the Cluster's pods in the member, each with its grace period, and then deletes what only they used.
func (*Part) Remove(ctx context.Context, l *leaf.Leaf) error {
	member, marked := l.Manager.GetClient(), client.MatchingLabels(l.Marks())
	var pods corev1.PodList
	if err := l.Manager.GetAPIReader().List(ctx, &pods, marked); err != nil {
		return err
	}
	var ending []string
	used := sets.New[string]()
	for i := range pods.Items {
		pod := &pods.Items[i]
		if l.OriginalUID(pod) == "" || pod.Labels[v1alpha1.LabelCluster] != l.Cluster.Name {
			used.Insert(indexReferences(pod)...)
			continue
		}
		if ending = append(ending, client.ObjectKeyFromObject(pod).String()); pod.DeletionTimestamp == nil {
			if err := remove(ctx, member, pod); err != nil {
				return err
			}
		}
	}
	if len(ending) > 0 {
		return fmt.Errorf("pods are still ending in the member: %s", condition.Some(ending, ", "))
	}
	for _, kind := range configKinds {
		copies := kind.metadataList()
		if err := l.Manager.GetAPIReader().List(ctx, copies, marked); err != nil {
			return err
		}
		for i := range copies.Items {
			copied := &copies.Items[i]
			copied.TypeMeta = kind.metadata().TypeMeta
			tokens := copied.Annotations[annotationTokensOf] != "" && copied.Labels[v1alpha1.LabelCluster] == l.Cluster.Name
			if tokens || isConfigCopy(l, copied) && !used.Has(kind.reference(copied.Namespace, copied.Name).key()) {
				if err := remove(ctx, member, copied); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Forget deletes the pods on a Cluster's leaf Nodes at once, so that their controllers replace them.
func (p *Part) Forget(ctx context.Context, cluster string) error {
	nodes, err := p.tree.Nodes(ctx, cluster)
	if err != nil || len(nodes) == 0 {
		return err
	}
	root := p.tree.Root.GetClient()
	for i := range nodes {
		var pods corev1.PodList
		err = errors.Join(err, root.List(ctx, &pods, client.MatchingFields{leaf.PodsByNode: nodes[i].Name}))
		for j := range pods.Items {
			err = errors.Join(err, remove(ctx, root, &pods.Items[j], client.GracePeriodSeconds(0)))
		}
	}
	for _, kind := range configKinds {
		originals := kind.metadataList()
		err = errors.Join(err, root.List(ctx, originals))
		for i := range originals.Items {
			originals.Items[i].TypeMeta = kind.metadata().TypeMeta
			err = errors.Join(err, setOwner(ctx, root, &originals.Items[i], cluster, false))
		}
	}
	return err
}
