package v1alpha1

import corev1 "k8s.io/api/core/v1"

const (
	// LeafDriver is the CSI driver of the mirrors: the volumes that stand in the root for members' volumes. No program serves it.
	LeafDriver = "leaf.kosmos.io"
	// MirrorFinalizer holds a mirror until its reclaim policy has been carried out in the member.
	MirrorFinalizer = "kosmos.io/leaf-volume"
	// AnnotationMemberVolume holds, on a mirror, the name of the member's volume once there is one.
	AnnotationMemberVolume = "kosmos.io/member-volume"
)

// MirrorName is the name of the volume that a claim of the root is bound to if a member holds its data.
func MirrorName(claim *corev1.PersistentVolumeClaim) string { return "leaf-" + string(claim.UID) }
