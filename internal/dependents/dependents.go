// Package dependents finds, in the root, what would be stranded if a member left.
package dependents

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// All are all uses. Something may depend on one that the spec has dropped.
var All = memberrights.Uses{Machines: true, ControlPlanes: true, Tree: true}

// Of returns a sentence for each kind of thing that depends on these uses of a Cluster, with names and the cure.
// root must read from the API server.
func Of(ctx context.Context, root client.Reader, cluster string, uses memberrights.Uses) ([]string, error) {
	var sentences []string
	for _, kind := range []struct {
		applies bool
		find    func(context.Context, client.Reader, string) ([]string, error)
		format  string
	}{
		{uses.Machines, machines, "Machines of it are away: %s. Scale their VirtualClusters down, and `kosmosctl node release` those that are held"},
		{uses.ControlPlanes, controlPlanes, "It hosts VirtualClusters: %s. Move them with `kosmosctl migrate`, or delete them"},
		{uses.ControlPlanes, retained, "It has the retained data of %s. Create them again and move them, or delete the Secrets with the label " + v1alpha1.LabelRetainedFrom},
		{uses.ControlPlanes, backups, "Backups are on its volumes: %s. Delete them"},
		{uses.Tree, pods, "Pods run on its leaf Nodes: %s. Drain those Nodes, or delete the pods"},
		{uses.Tree, claims, "PersistentVolumeClaims have their data in it: %s. Delete them"},
	} {
		if !kind.applies {
			continue
		}
		names, err := kind.find(ctx, root, cluster)
		// A root that is itself a tenant has no pool.
		if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("find what depends on Cluster %s: %w", cluster, err)
		}
		if len(names) > 0 {
			sentences = append(sentences, fmt.Sprintf(kind.format, condition.Some(names, ", ")))
		}
	}
	return sentences, nil
}

func machines(ctx context.Context, root client.Reader, cluster string) (names []string, err error) {
	var pool v1alpha1.GlobalNodeList
	err = root.List(ctx, &pool)
	for i := range pool.Items {
		switch machine := &pool.Items[i]; {
		case machine.Spec.HomeCluster != cluster:
		case machine.Spec.ClaimRef != nil:
			names = append(names, fmt.Sprintf("%s (lent to %s)", machine.Name, machine.Spec.ClaimRef.Key()))
		case machine.Spec.Hold || machine.Status.Departure != nil:
			names = append(names, machine.Name)
		}
	}
	return names, err
}

func controlPlanes(ctx context.Context, root client.Reader, cluster string) (names []string, err error) {
	var tenants v1alpha1.VirtualClusterList
	err = root.List(ctx, &tenants)
	for i := range tenants.Items {
		status, name := &tenants.Items[i].Status, client.ObjectKeyFromObject(&tenants.Items[i]).String()
		switch move := status.Migration; {
		case status.Host == cluster:
			names = append(names, name)
		case move != nil && !move.Stage.Ended() && (move.From == cluster || move.To == cluster):
			names = append(names, name+" (migrating)")
		case slices.ContainsFunc(status.Leftovers, func(left v1alpha1.Leftover) bool { return left.Host == cluster }):
			names = append(names, name+" (not cleared after its migration)")
		}
	}
	return names, err
}

func retained(ctx context.Context, root client.Reader, cluster string) (names []string, err error) {
	var secrets corev1.SecretList
	err = root.List(ctx, &secrets, client.HasLabels{v1alpha1.LabelRetainedFrom})
	for i := range secrets.Items {
		var former v1alpha1.VirtualCluster
		if json.Unmarshal(secrets.Items[i].Data[backupplan.RemainsKey], &former) == nil && former.Status.Host == cluster && former.Status.Pinned != nil && former.Status.Pinned.DataStore == "" {
			names = append(names, client.ObjectKeyFromObject(&former).String())
		}
	}
	return names, err
}

func backups(ctx context.Context, root client.Reader, cluster string) (names []string, err error) {
	var all v1alpha1.VirtualClusterBackupList
	err = root.List(ctx, &all)
	for i := range all.Items {
		if backup := &all.Items[i]; backup.Stored() && !backup.Discarded() && backup.Status.Site.Host == cluster && backup.Status.Location != nil && backup.Status.Location.Storage.Volume != nil {
			names = append(names, client.ObjectKeyFromObject(backup).String())
		}
	}
	return names, err
}

func pods(ctx context.Context, root client.Reader, cluster string) ([]string, error) {
	return Pods(ctx, root, cluster, func(string) bool { return true })
}

// Pods names those that work on the chosen ones among a Cluster's leaf Nodes.
func Pods(ctx context.Context, root client.Reader, cluster string, chosen func(node string) bool) (names []string, err error) {
	var leaves corev1.NodeList
	if err := root.List(ctx, &leaves, client.MatchingLabels{v1alpha1.LeafNode: "true"}); err != nil {
		return nil, err
	}
	for i := range leaves.Items {
		if leaves.Items[i].Annotations[v1alpha1.AnnotationOwnedByCluster] != cluster || !chosen(leaves.Items[i].Name) {
			continue
		}
		var bound corev1.PodList
		if err := root.List(ctx, &bound, client.MatchingFields{"spec.nodeName": leaves.Items[i].Name}); err != nil {
			return nil, err
		}
		for j := range bound.Items {
			if pod := &bound.Items[j]; WorksOnLeaf(pod) {
				names = append(names, client.ObjectKeyFromObject(pod).String())
			}
		}
	}
	return names, nil
}

// WorksOnLeaf passes over the pods that have ended, and those that a DaemonSet puts on any Node and that go with it.
func WorksOnLeaf(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return !condition.PodEnded(pod) && (owner == nil || owner.Kind != "DaemonSet")
}

func claims(ctx context.Context, root client.Reader, cluster string) (names []string, err error) {
	var volumes corev1.PersistentVolumeList
	err = root.List(ctx, &volumes, client.MatchingLabels{v1alpha1.LabelCluster: cluster})
	for i := range volumes.Items {
		if claim := volumes.Items[i].Spec.ClaimRef; claim != nil && volumes.Items[i].Status.Phase == corev1.VolumeBound {
			names = append(names, claim.Namespace+"/"+claim.Name)
		}
	}
	return names, err
}
