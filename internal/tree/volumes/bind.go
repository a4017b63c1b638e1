package volumes

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// answer does a provisioner's work for a claim whose pod the root's scheduler wants to put on one of the leaf Nodes.
// The scheduler binds the pod only after the claim, and the member may provision only for a pod: so the mirror comes first.
func (c claims) answer(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	name := claim.Annotations[volume.AnnSelectedNode]
	if _, ours := c.Models[name]; !ours || claim.DeletionTimestamp != nil {
		return nil
	}
	node, err := c.Node(ctx, name)
	if node == nil {
		return err
	}
	_, err = c.bind(ctx, claim, node)
	if obstacle, known := condition.Of(err); known && obstacle.Stalled {
		// This asks the scheduler to choose again.
		if err := apply.Edit(ctx, c.root, claim, func() { delete(claim.Annotations, volume.AnnSelectedNode) }); err != nil {
			return err
		}
	}
	return err
}

// bind gives an unbound claim a mirror, if the member can take it.
func (c claims) bind(ctx context.Context, claim *corev1.PersistentVolumeClaim, node *corev1.Node) (*corev1.PersistentVolume, error) {
	class, err := c.rootClass(ctx, claim)
	if err != nil {
		return nil, err
	}
	if provisionedInRoot(claim, class, node) {
		return nil, inRoot(claim)
	}
	if _, err := c.newCopy(ctx, claim, class); err != nil {
		return nil, err
	}
	adopted, err := c.existingCopy(ctx, claim)
	if err != nil {
		return nil, err
	}
	nodes, policy := []corev1.Node{*node}, corev1.PersistentVolumeReclaimDelete
	if adopted != nil || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany) {
		if nodes, err = c.homes(ctx, adopted); err != nil {
			return nil, err
		}
	}
	if class != nil && class.ReclaimPolicy != nil {
		policy = *class.ReclaimPolicy
	}
	// Of two members that want one claim, the first to make the mirror has it.
	mirror := c.newMirror(claim, policy, nodes)
	if err = c.root.Create(ctx, mirror); apierrors.IsAlreadyExists(err) {
		key := client.ObjectKeyFromObject(mirror)
		mirror = &corev1.PersistentVolume{}
		err = c.Root.GetAPIReader().Get(ctx, key, mirror)
	}
	if err != nil || !c.holds(mirror) {
		return mirror, err
	}
	return mirror, c.point(ctx, claim, mirror)
}

// point settles that the claim is the mirror's, and no other volume's.
func (c claims) point(ctx context.Context, claim *corev1.PersistentVolumeClaim, mirror *corev1.PersistentVolume) error {
	return apply.Edit(ctx, c.root, claim, func() {
		claim.Spec.VolumeName = mirror.Name
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationClusterOwners, mirror.Labels[v1alpha1.LabelCluster])
	})
}

// rootClass returns nil if the root does not have the claim's class.
func (c claims) rootClass(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*storagev1.StorageClass, error) {
	name := volume.GetPersistentVolumeClaimClass(claim)
	if name == "" {
		return nil, nil
	}
	return leaf.Get[storagev1.StorageClass](ctx, c.Root.GetAPIReader(), client.ObjectKey{Name: name})
}

// provisionedInRoot tells that one of the root's provisioners is at work on a claim, whatever its pod's Node.
func provisionedInRoot(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, node *corev1.Node) bool {
	if class == nil || class.Provisioner == v1alpha1.LeafDriver || class.Provisioner == volume.NotSupportedProvisioner {
		return false
	}
	return class.VolumeBindingMode == nil || *class.VolumeBindingMode == storagev1.VolumeBindingImmediate ||
		claim.Annotations[volume.AnnStorageProvisioner] != "" && claim.Annotations[volume.AnnSelectedNode] != node.Name
}

func inRoot(claim *corev1.PersistentVolumeClaim) error {
	return condition.Stalled("VolumeInRoot", "The volume of the claim %s is the root's, and no member can use it; "+
		"run the pod on an ordinary Node, or give it a new claim whose class has volumeBindingMode WaitForFirstConsumer", claim.Name)
}

// mirrorFor returns the mirror of a claim that a pod on the leaf Node uses, and makes it if the claim is unbound.
func (c claims) mirrorFor(ctx context.Context, claim *corev1.PersistentVolumeClaim, node *corev1.Node) (mirror *corev1.PersistentVolume, err error) {
	switch claim.Spec.VolumeName {
	case "":
		mirror, err = c.bind(ctx, claim, node)
	case v1alpha1.MirrorName(claim):
		if mirror, err = leaf.Get[corev1.PersistentVolume](ctx, c.root, client.ObjectKey{Name: claim.Spec.VolumeName}); mirror == nil {
			return nil, cmp.Or[error](err, condition.Waiting("VolumeMissing", "The volume %s of the claim %s does not exist; "+
				"it is made again once the member that has the data answers", claim.Spec.VolumeName, claim.Name).RetryIn(time.Second))
		}
	default:
		return nil, inRoot(claim)
	}
	if err == nil && !c.holds(mirror) {
		err = condition.Stalled("VolumeElsewhere", "The volume of the claim %s is in the cluster %s; run the pod on a leaf Node of that", claim.Name, mirror.Labels[v1alpha1.LabelCluster])
	}
	return mirror, err
}
