package virtualcluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// turnOf returns nil if an upgrade or a rotation may begin. Each restarts the same pods, and judges them by its own change.
func (p *pass) turnOf(kind v1alpha1.OperationKind) error {
	for _, other := range p.cluster.Status.Operations {
		switch other.Kind {
		case kind:
		case v1alpha1.OperationUpgrade:
			// Its first and last stages can last for ever, and must not keep a leaked key trusted.
			if upgrade.MovesControlPlane(&p.cluster.Status) {
				return condition.Waiting("Queued", "%s waits until the upgrade has moved the control plane and the add-ons; see the condition %s", kind, v1alpha1.ConditionUpToDate)
			}
		default:
			return condition.Waiting("Queued", "%s waits for the end of the operation %s", kind, other.Kind)
		}
	}
	if p.cluster.Spec.Sleep {
		return condition.Waiting("Queued", "%s waits until the cluster is awake", kind)
	}
	return nil
}

// reach notes that an operation is at one of its stages. The caller saves that before it acts on it.
func reach[Stage ~string](p *pass, kind v1alpha1.OperationKind, subject string, stages []Stage, stage Stage) {
	status, now := &p.cluster.Status, metav1.Now()
	if status.Operation(kind) == nil {
		status.Operations = append(status.Operations, v1alpha1.Operation{Kind: kind, StartTime: now})
	}
	operation := status.Operation(kind)
	if operation.Stage != string(stage) {
		operation.Stage, operation.StageTime = string(stage), now
	}
	operation.Subject, operation.Step, operation.Steps = subject, int32(slices.Index(stages, stage)+1), int32(len(stages))
}

func (p *pass) endOperation(kind v1alpha1.OperationKind) {
	status := &p.cluster.Status
	status.Operations = slices.DeleteFunc(status.Operations, func(operation v1alpha1.Operation) bool { return operation.Kind == kind })
}

// announceOperations tells of each stage that has begun and each operation that has ended since the last save.
func (p *pass) announceOperations() {
	for _, now := range p.cluster.Status.Operations {
		if before := p.saved.Operation(now.Kind); before == nil || before.Stage != now.Stage {
			p.events.Eventf(p.cluster, nil, corev1.EventTypeNormal, string(now.Kind)+now.Stage, "Reconcile", "%s %s: stage %d of %d, %s", now.Kind, now.Subject, now.Step, now.Steps, now.Stage)
		}
	}
	for _, before := range p.saved.Operations {
		if p.cluster.Status.Operation(before.Kind) != nil {
			continue
		}
		if before.Kind == v1alpha1.OperationRotation && p.cluster.Status.Certificates.Rotation != nil {
			p.events.Eventf(p.cluster, nil, corev1.EventTypeNormal, "RotationOverlap", "Reconcile", "Rotation %s: the new is in use, and the old is accepted until the overlap ends", before.Subject)
		} else {
			p.events.Eventf(p.cluster, nil, corev1.EventTypeNormal, string(before.Kind)+"Ended", "Reconcile", "%s %s has ended", before.Kind, before.Subject)
		}
	}
}

// settled tells that this pass has seen each of these conditions hold. One that merely stands from an earlier pass
// says nothing of what has been applied since.
func (p *pass) settled(kinds ...string) bool {
	return !slices.ContainsFunc(kinds, func(kind string) bool { return !p.seenToHold.Has(kind) })
}
