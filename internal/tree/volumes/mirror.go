package volumes

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// origin says what a mirror stands for. It is kept in the volume's handle, which cannot be edited.
type origin struct {
	// member is the member's ID, which outlasts the name of a Cluster.
	member string
	claim  client.ObjectKey
	uid    types.UID
}

func (o origin) handle() string {
	return strings.Join([]string{o.member, o.claim.Namespace, o.claim.Name, string(o.uid)}, "/")
}

// originOf gives the zero value for any other volume.
func originOf(mirror *corev1.PersistentVolume) origin {
	if source := mirror.Spec.CSI; source != nil && source.Driver == v1alpha1.LeafDriver {
		if parts := strings.Split(source.VolumeHandle, "/"); len(parts) == 4 {
			return origin{parts[0], client.ObjectKey{Namespace: parts[1], Name: parts[2]}, types.UID(parts[3])}
		}
	}
	return origin{}
}

func isMirror(candidate *corev1.PersistentVolume) bool { return originOf(candidate) != origin{} }

// holds tells that a volume of the root is a mirror for this member.
func (c claims) holds(mirror *corev1.PersistentVolume) bool { return originOf(mirror).member == c.ID }

// serves tells that the claim, which may be nil, is bound to the mirror or can still be.
func serves(mirror *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && claim.UID == originOf(mirror).uid && (claim.Spec.VolumeName == "" || claim.Spec.VolumeName == mirror.Name)
}

func mirrorsBy(ctx context.Context, root client.Reader, index, key string) ([]corev1.PersistentVolume, error) {
	var mirrors corev1.PersistentVolumeList
	err := root.List(ctx, &mirrors, client.MatchingFields{index: key})
	return mirrors.Items, err
}

// newMirror returns one that only pods on the given leaf Nodes can use.
func (c claims) newMirror(claim *corev1.PersistentVolumeClaim, policy corev1.PersistentVolumeReclaimPolicy, nodes []corev1.Node) *corev1.PersistentVolume {
	var hostnames []string
	for i := range nodes {
		hostnames = append(hostnames, nodes[i].Labels[corev1.LabelHostname])
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: v1alpha1.MirrorName(claim), Labels: map[string]string{v1alpha1.LabelCluster: c.Cluster.Name},
			// With this, Kubernetes leaves the reclaiming to the driver.
			Annotations: map[string]string{volume.AnnDynamicallyProvisioned: v1alpha1.LeafDriver},
			Finalizers:  []string{v1alpha1.MirrorFinalizer},
		},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: v1alpha1.LeafDriver, VolumeHandle: origin{c.ID, client.ObjectKeyFromObject(claim), claim.UID}.handle(),
			}},
			ClaimRef:    &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName: volume.GetPersistentVolumeClaimClass(claim), PersistentVolumeReclaimPolicy: policy,
			// The scheduler matches a volume against labels only, never against a Node's name.
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: v1alpha1.LeafNode, Operator: corev1.NodeSelectorOpIn, Values: []string{"true"}},
					{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: hostnames},
				},
			}}}},
		},
	}
}

// reaching returns those of the leaf Nodes that stand for a node on which the copy, which may be nil, can be used.
func (c claims) reaching(ctx context.Context, copied *corev1.PersistentVolumeClaim, leaves []corev1.Node) ([]corev1.Node, error) {
	data := &corev1.PersistentVolume{}
	if copied != nil && copied.Status.Phase == corev1.ClaimBound {
		if err := c.member.Get(ctx, client.ObjectKey{Name: copied.Spec.VolumeName}, data); err != nil {
			return nil, err
		}
	}
	var nodes corev1.NodeList
	if err := c.member.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(leaves), func(leafNode corev1.Node) bool {
		model, current := c.Models[leafNode.Name]
		for i := range nodes.Items {
			if node := &nodes.Items[i]; current && model.Covers(node) && volume.CheckNodeAffinity(data, node.Labels) == nil {
				return false
			}
		}
		return true
	}), nil
}

// homes returns all of the Cluster's leaf Nodes that reach the copy, and at least one.
func (c claims) homes(ctx context.Context, copied *corev1.PersistentVolumeClaim) ([]corev1.Node, error) {
	leaves, err := c.Tree.Nodes(ctx, c.Cluster.Name)
	if err != nil {
		return nil, err
	}
	homes, err := c.reaching(ctx, copied, leaves)
	if err == nil && len(homes) == 0 {
		err = condition.Waiting("VolumeOutOfReach", "No leaf Node of the Cluster %s stands for a node that can use the volume; check its leafModels",
			c.Cluster.Name).RetryIn(10 * time.Second)
	}
	return homes, err
}

// repin replaces a mirror that leads to the wrong leaf Nodes, as it does after leafModels have changed. A volume's
// affinity cannot be edited.
func (c claims) repin(ctx context.Context, claim, copied *corev1.PersistentVolumeClaim, mirror *corev1.PersistentVolume) error {
	leaves, err := c.Tree.Nodes(ctx, c.Cluster.Name)
	if err != nil {
		return err
	}
	pinned := slices.DeleteFunc(leaves, func(node corev1.Node) bool { return volume.CheckNodeAffinity(mirror, node.Labels) != nil })
	if right, err := c.reaching(ctx, copied, pinned); err != nil || len(right) > 0 && len(right) == len(pinned) {
		return err
	}
	homes, err := c.homes(ctx, copied)
	if err != nil {
		return err
	}
	next := c.newMirror(claim, mirror.Spec.PersistentVolumeReclaimPolicy, homes)
	next.Annotations, next.Spec.Capacity = mirror.Annotations, mirror.Spec.Capacity
	if err := c.root.Delete(ctx, mirror, client.Preconditions{UID: &mirror.UID, ResourceVersion: &mirror.ResourceVersion}); err != nil {
		return err
	}
	// Kubernetes would keep it for as long as it is bound.
	if err := c.root.Patch(ctx, mirror, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))); client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.root.Create(ctx, next))
}

// restore makes a mirror that has been lost. Its reclaim policy went with it, so this one keeps the data.
func (c claims) restore(ctx context.Context, claim, copied *corev1.PersistentVolumeClaim) error {
	homes, err := c.homes(ctx, copied)
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.root.Create(ctx, c.newMirror(claim, corev1.PersistentVolumeReclaimRetain, homes)))
}

// reclaim carries out a mirror's policy if its claim is gone. No cache is trusted with that.
func (c claims) reclaim(ctx context.Context, mirror *corev1.PersistentVolume) error {
	from := originOf(mirror)
	claim, err := leaf.Get[corev1.PersistentVolumeClaim](ctx, c.Root.GetAPIReader(), from.claim)
	if err != nil || serves(mirror, claim) {
		return err
	}
	if mirror, err = leaf.Get[corev1.PersistentVolume](ctx, c.Root.GetAPIReader(), client.ObjectKeyFromObject(mirror)); mirror == nil {
		return err
	}
	copied, err := leaf.Get[corev1.PersistentVolumeClaim](ctx, c.Manager.GetAPIReader(), from.claim)
	if err != nil {
		return err
	}
	hasCopy := copied != nil && c.OriginalUID(copied) == from.uid
	if hasCopy && mirror.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return letGo(ctx, c.root, mirror)
	}
	if hasCopy {
		if err := c.member.Delete(ctx, copied, client.Preconditions{UID: &copied.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if err := letGo(ctx, c.root, mirror); err != nil {
		return err
	}
	return client.IgnoreNotFound(c.root.Delete(ctx, mirror, client.Preconditions{UID: &mirror.UID}))
}
