package leafscheduler

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/leafscheduler/distribution"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// placement is what limits the Nodes of one pod, beyond what the stock scheduler knows.
type placement struct {
	rule distribution.Rule
	// inRoot and inMember each name a claim whose data is there, or can only be there, if the pod has one.
	inRoot, inMember string
}

func ruleOf(ctx context.Context, root client.Reader, pod *corev1.Pod) (distribution.Rule, error) {
	var namespaced v1alpha1.DistributionPolicyList
	var clusterWide v1alpha1.ClusterDistributionPolicyList
	if err := cmp.Or(
		root.List(ctx, &namespaced, client.InNamespace(pod.Namespace), client.UnsafeDisableDeepCopy),
		root.List(ctx, &clusterWide, client.UnsafeDisableDeepCopy),
	); err != nil {
		return distribution.Rule{}, fmt.Errorf("read the distribution policies: %w", err)
	}
	return distribution.For(pod, namespaced.Items, clusterWide.Items), nil
}

func placementOf(ctx context.Context, root client.Reader, pod *corev1.Pod) (p placement, err error) {
	if p.rule, err = ruleOf(ctx, root, pod); err != nil {
		return p, err
	}
	for _, source := range pod.Spec.Volumes {
		var name string
		switch {
		case source.PersistentVolumeClaim != nil:
			name = source.PersistentVolumeClaim.ClaimName
		case source.Ephemeral != nil:
			name = ephemeral.VolumeClaimName(pod, &source)
		default:
			continue
		}
		// The scheduler has seen the claim, so if it is missing this cache is behind, and the error brings a retry.
		var claim corev1.PersistentVolumeClaim
		if err := root.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &claim); err != nil {
			return p, fmt.Errorf("read the claim %s: %w", name, err)
		}
		var class storagev1.StorageClass
		if err := root.Get(ctx, client.ObjectKey{Name: volume.GetPersistentVolumeClaimClass(&claim)}, &class); client.IgnoreNotFound(err) != nil {
			return p, fmt.Errorf("read the class of the claim %s: %w", name, err)
		}
		switch bound := claim.Spec.VolumeName; {
		case bound != "" && bound != v1alpha1.MirrorName(&claim):
			p.inRoot = name
		case bound != "" || claim.Annotations[v1alpha1.AnnotationClusterOwners] != "" || class.Provisioner == v1alpha1.LeafDriver:
			p.inMember = name
		case class.Provisioner == volume.NotSupportedProvisioner: // The scheduler would bind it to one of the root's volumes.
			p.inRoot = name
		}
	}
	return p, nil
}

// refusal says why the pod may not run on a Node. It is empty if it may.
func (p placement) refusal(node *corev1.Node) string {
	switch leaf := hostnode.Leaf(node); {
	case leaf && p.inRoot != "":
		return cmp.Or(p.rule.Refusal(node), fmt.Sprintf("node(s) were leaf Nodes, and the volume of claim %q belongs in the root", p.inRoot))
	case !leaf && p.inMember != "":
		return cmp.Or(p.rule.Refusal(node), fmt.Sprintf("node(s) were not leaf Nodes, and the volume of claim %q belongs in a member", p.inMember))
	}
	return p.rule.Refusal(node)
}
