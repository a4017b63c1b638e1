package volumes

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// reconcile deals with all that has a claim's name: the claim, its copy, and the mirrors of it and of earlier ones.
func (c claims) reconcile(ctx context.Context, key client.ObjectKey) error {
	claim, err := leaf.Get[corev1.PersistentVolumeClaim](ctx, c.root, key)
	if err != nil {
		return err
	}
	mirrors, err := mirrorsBy(ctx, c.root, byClaim, key.String())
	if err != nil {
		return err
	}
	var mirror *corev1.PersistentVolume
	for i := range mirrors {
		if one := &mirrors[i]; serves(one, claim) {
			mirror = one
		} else if c.holds(one) {
			if err := c.reclaim(ctx, one); err != nil {
				return err
			}
		}
	}
	switch {
	case claim == nil || mirror != nil && !c.holds(mirror):
		return nil
	case mirror == nil && claim.Spec.VolumeName == "":
		err = c.answer(ctx, claim)
	case mirror != nil || claim.Spec.VolumeName == v1alpha1.MirrorName(claim):
		err = c.sync(ctx, claim, mirror)
	}
	if obstacle, known := condition.Of(err); known {
		c.events.Eventf(claim, nil, corev1.EventTypeWarning, obstacle.Reason, "Provision", "%s", condition.Clip(obstacle.Message, 1000))
	}
	return err
}

// sync takes a nil mirror for one that is lost.
func (c claims) sync(ctx context.Context, claim *corev1.PersistentVolumeClaim, mirror *corev1.PersistentVolume) error {
	copied, err := leaf.Get[corev1.PersistentVolumeClaim](ctx, c.member, client.ObjectKeyFromObject(claim))
	if err != nil {
		return err
	}
	if copied != nil && c.OriginalUID(copied) != claim.UID {
		copied = nil
	}
	switch {
	case mirror == nil && copied == nil:
		return nil
	case mirror == nil:
		// Its owner may be replacing it just now.
		if owned, err := c.owns(ctx, claim.Annotations[v1alpha1.AnnotationClusterOwners]); err != nil || !owned {
			return err
		}
		return c.restore(ctx, claim, copied)
	}
	owned, err := c.owns(ctx, mirror.Labels[v1alpha1.LabelCluster])
	if err != nil {
		return err
	}
	if err := c.describe(ctx, mirror, copied, owned); err != nil {
		return err
	}
	if err := c.point(ctx, claim, mirror); err != nil {
		return err
	}
	var trouble error
	if copied == nil {
		trouble = c.lost(claim, mirror)
	} else if copied.Status.Phase == corev1.ClaimBound {
		trouble = c.resize(ctx, claim, copied)
		trouble = cmp.Or(c.report(ctx, claim, copied, trouble), trouble)
	}
	if !owned {
		return trouble
	}
	return cmp.Or(c.repin(ctx, claim, copied, mirror), trouble)
}

// owns tells that what the named Cluster has made is this one's: it is that Cluster, or that one has left.
func (c claims) owns(ctx context.Context, name string) (bool, error) {
	if name == "" || name == c.Cluster.Name {
		return true, nil
	}
	owner, err := leaf.Get[v1alpha1.Cluster](ctx, c.root, client.ObjectKey{Name: name})
	return owner == nil || !owner.StaysInTree(), err
}

// describe puts on the mirror what is known of the member's volume.
func (c claims) describe(ctx context.Context, mirror *corev1.PersistentVolume, copied *corev1.PersistentVolumeClaim, owned bool) error {
	return apply.Edit(ctx, c.root, mirror, func() {
		if owned {
			metav1.SetMetaDataLabel(&mirror.ObjectMeta, v1alpha1.LabelCluster, c.Cluster.Name)
		}
		if mirror.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(mirror, v1alpha1.MirrorFinalizer)
		}
		if copied == nil || copied.Status.Phase != corev1.ClaimBound {
			return
		}
		metav1.SetMetaDataAnnotation(&mirror.ObjectMeta, v1alpha1.AnnotationMemberVolume, copied.Spec.VolumeName)
		if size := copied.Status.Capacity.Storage(); size.Sign() > 0 {
			mirror.Spec.Capacity[corev1.ResourceStorage] = *size
		}
	})
}

// resize passes on the two things that can be changed in a bound claim.
func (c claims) resize(ctx context.Context, claim, copied *corev1.PersistentVolumeClaim) error {
	changed := copied.DeepCopy()
	err := apply.Edit(ctx, c.member, changed, func() {
		if size := claim.Spec.Resources.Requests.Storage(); size.Cmp(*copied.Status.Capacity.Storage()) > 0 {
			changed.Spec.Resources.Requests[corev1.ResourceStorage] = *size
		}
		changed.Spec.VolumeAttributesClassName = cmp.Or(claim.Spec.VolumeAttributesClassName, copied.Spec.VolumeAttributesClassName)
	})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return condition.Stalled("ChangeRefused", "The cluster %s refuses the change: %v", c.Cluster.Name, err).RetryIn(time.Minute)
	}
	return err
}

// report gives the root's claim the status of its copy. The binding stays Kubernetes's to report.
func (c claims) report(ctx context.Context, claim, copied *corev1.PersistentVolumeClaim, resizing error) error {
	refusal, refused := condition.Of(resizing)
	if claim.Status.Phase != corev1.ClaimBound || resizing != nil && !refused {
		return nil
	}
	status := copied.Status.DeepCopy()
	status.Phase, status.AccessModes = claim.Status.Phase, claim.Status.AccessModes
	if refused {
		isError := func(c corev1.PersistentVolumeClaimCondition) bool {
			return c.Type == corev1.PersistentVolumeClaimControllerResizeError
		}
		since := metav1.Now()
		if i := slices.IndexFunc(claim.Status.Conditions, isError); i >= 0 {
			since = claim.Status.Conditions[i].LastTransitionTime
		}
		status.Conditions = append(slices.DeleteFunc(status.Conditions, isError), corev1.PersistentVolumeClaimCondition{
			Type: corev1.PersistentVolumeClaimControllerResizeError, Status: corev1.ConditionTrue,
			LastTransitionTime: since, Reason: refusal.Reason, Message: condition.Clip(refusal.Message, 1000),
		})
	}
	// The root's own controllers keep the other conditions.
	theirs := slices.DeleteFunc(status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool { return !tellsOfChange(c) })
	status.Conditions = append(slices.DeleteFunc(slices.Clone(claim.Status.Conditions), tellsOfChange), theirs...)
	if equality.Semantic.DeepEqual(*status, claim.Status) {
		return nil
	}
	claim.Status = *status
	return c.root.Status().Update(ctx, claim)
}

func tellsOfChange(c corev1.PersistentVolumeClaimCondition) bool {
	return slices.Contains([]corev1.PersistentVolumeClaimConditionType{
		corev1.PersistentVolumeClaimResizing, corev1.PersistentVolumeClaimFileSystemResizePending,
		corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimNodeResizeError,
		corev1.PersistentVolumeClaimVolumeModifyingVolume, corev1.PersistentVolumeClaimVolumeModifyVolumeError,
	}, c.Type)
}
