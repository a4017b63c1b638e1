package volumes

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const defaultClass = "storageclass.kubernetes.io/is-default-class"

// newCopy returns what the member gets of a claim. rootClass may be nil.
func (c claims) newCopy(ctx context.Context, claim *corev1.PersistentVolumeClaim, rootClass *storagev1.StorageClass) (*corev1.PersistentVolumeClaim, error) {
	if c.Reserved(claim.Namespace) {
		return nil, condition.Stalled("ReservedNamespace", "Nothing of the namespace %s is copied to members; run the pod on an ordinary Node", claim.Namespace)
	}
	// There the name would mean one of the member's own claims or snapshots.
	if claim.Spec.DataSource != nil || claim.Spec.DataSourceRef != nil {
		return nil, condition.Stalled("DataSourceUnsupported", "The claim %s has a dataSource, which a member cannot read; run the pod on an ordinary Node", claim.Name)
	}
	copied := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: claim.Namespace, Name: claim.Name, Labels: labels.Merge(claim.Labels, c.Marks()),
			Annotations: map[string]string{v1alpha1.AnnotationGlobal: "true", v1alpha1.AnnotationRootUID: string(claim.UID)},
		},
		Spec: *claim.Spec.DeepCopy(),
	}
	for key, value := range claim.Annotations {
		// Some provisioners take settings from annotations. Those of Kubernetes tell of the binding in the root.
		if !strings.Contains(key, "kubernetes.io/") && !strings.HasPrefix(key, "kosmos") {
			copied.Annotations[key] = value
		}
	}
	copied.Spec.VolumeName = ""
	name := volume.GetPersistentVolumeClaimClass(claim)
	if name == "" {
		return copied, nil
	}
	switch class, err := leaf.Get[storagev1.StorageClass](ctx, c.Manager.GetAPIReader(), client.ObjectKey{Name: name}); {
	case err != nil:
		return nil, err
	case class != nil:
		copied.Spec.StorageClassName = &name
	case rootClass != nil && rootClass.Annotations[defaultClass] == "true":
		copied.Spec.StorageClassName = nil
	default:
		return nil, condition.Stalled("NoSuchClass", "The cluster %s has no StorageClass %s for the claim %s; make one there, or use the default class", c.Cluster.Name, name, claim.Name)
	}
	return copied, nil
}

// existingCopy returns the member's copy of a claim, or nil if the name is free there. It fails for any other claim of that name.
func (c claims) existingCopy(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolumeClaim, error) {
	key := client.ObjectKeyFromObject(claim)
	copied, err := leaf.Get[corev1.PersistentVolumeClaim](ctx, c.Manager.GetAPIReader(), key)
	switch {
	case copied == nil:
		return nil, err
	case copied.DeletionTimestamp != nil:
		return nil, going(c.Cluster.Name, claim)
	case !c.Made(copied):
		return nil, condition.Stalled("ClaimNameTaken", "The cluster %s has a claim %s of its own, which is left alone; give this one another name", c.Cluster.Name, claim.Name)
	case c.OriginalUID(copied) == claim.UID:
		return copied, nil
	}
	mirrors, err := mirrorsBy(ctx, c.root, byClaim, key.String())
	if err != nil {
		return nil, err
	}
	for i := range mirrors {
		if originOf(&mirrors[i]).uid == c.OriginalUID(copied) && mirrors[i].Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			return nil, going(c.Cluster.Name, claim)
		}
	}
	return nil, condition.Stalled("ClaimRetained", "The cluster %s has kept the data of an earlier claim %s. Delete that claim there, or take its data over by running there "+
		"`kubectl annotate -n %s pvc %[2]s --overwrite %[4]s=%[5]s`", c.Cluster.Name, claim.Name, claim.Namespace, v1alpha1.AnnotationRootUID, claim.UID)
}

func going(cluster string, claim *corev1.PersistentVolumeClaim) error {
	return condition.Waiting("ClaimTerminating", "A claim %s is still being deleted in the cluster %s", claim.Name, cluster).RetryIn(2 * time.Second)
}

// ensureCopy never replaces one that had a volume, which would hand the pod an empty one in place of its data.
func (c claims) ensureCopy(ctx context.Context, claim *corev1.PersistentVolumeClaim, mirror *corev1.PersistentVolume) (*corev1.PersistentVolumeClaim, error) {
	if copied, err := c.existingCopy(ctx, claim); copied != nil || err != nil {
		return copied, err
	}
	if err := c.lost(claim, mirror); err != nil {
		return nil, err
	}
	class, err := c.rootClass(ctx, claim)
	if err != nil {
		return nil, err
	}
	copied, err := c.newCopy(ctx, claim, class)
	if err != nil {
		return nil, err
	}
	return copied, c.member.Create(ctx, copied)
}

// lost is asked about a claim that has no copy, and gives nil if it never had data.
func (c claims) lost(claim *corev1.PersistentVolumeClaim, mirror *corev1.PersistentVolume) error {
	data := mirror.Annotations[v1alpha1.AnnotationMemberVolume]
	if data == "" {
		return nil
	}
	return condition.Stalled("VolumeLost", "The claim %s was deleted in the cluster %s, where its volume was %s. Restore it there, or begin with an empty volume by running "+
		"`kubectl annotate pv %s %s-`", claim.Name, c.Cluster.Name, data, mirror.Name, v1alpha1.AnnotationMemberVolume)
}
