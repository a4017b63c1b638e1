package volumes

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// Step is a leaf.PodStep that makes the copies of a pod's claims. It comes after all that choose the pod's node.
func (p *Part) Step(ctx context.Context, l *leaf.Leaf, node *corev1.Node, original, pod *corev1.Pod) error {
	c, unbound := p.in(l), false
	for i := range pod.Spec.Volumes {
		source := &pod.Spec.Volumes[i]
		generated := source.Ephemeral != nil
		if generated {
			// The root has made a claim from the template, and the member must not make a second.
			source.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: ephemeral.VolumeClaimName(original, source)}}
		}
		if source.PersistentVolumeClaim == nil {
			continue
		}
		name := source.PersistentVolumeClaim.ClaimName
		claim, err := leaf.Get[corev1.PersistentVolumeClaim](ctx, c.root, client.ObjectKey{Namespace: original.Namespace, Name: name})
		if claim == nil || claim.DeletionTimestamp != nil || generated && ephemeral.VolumeIsForPod(original, claim) != nil {
			return cmp.Or[error](err, condition.Waiting("ClaimMissing", "The claim %s does not exist, is being deleted, or was made for another pod", name).RetryIn(2*time.Second))
		}
		mirror, err := c.mirrorFor(ctx, claim, node)
		if err != nil {
			return err
		}
		copied, err := c.ensureCopy(ctx, claim, mirror)
		if err != nil {
			return err
		}
		unbound = unbound || copied.Status.Phase != corev1.ClaimBound
	}
	// A pod that names its node passes the scheduler by, and only that binds a claim which waits for its first consumer.
	if unbound && pod.Spec.NodeName != "" {
		leaf.Confine(&pod.Spec, leaf.NodeNamed(pod.Spec.NodeName))
		pod.Spec.NodeName = ""
	}
	return nil
}
