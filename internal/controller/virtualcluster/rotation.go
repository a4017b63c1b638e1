package virtualcluster

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type rotationState struct {
	// stageWork tells what is left to do inside a tenant, which is nothing once it is done.
	stageWork *observe.Set[string]
	// staleMembers are the pods of etcd that serve an earlier certificate.
	staleMembers *observe.Set[[]string]
}

func (r *reconciler) setupRotation() {
	r.stageWork, r.staleMembers = newObserver[string](r.observers), newObserver[[]string](r.observers)
}

// rotate takes a rotation or a renewal a stage further once all else has taken the last one in. It changes only the
// roots, from which the next pass makes everything else.
func (p *pass) rotate(ctx context.Context) error {
	if p.cluster.Status.Operation(v1alpha1.OperationRestore) != nil {
		// The data may be about to change for some that needs an old key. The restore may wait for Ready.
		return nil
	}
	spec, now := p.cluster.Spec.Certificates, time.Now()
	if asks(spec.RenewAt, p.roots.Renewed) {
		if !spec.RenewAt.After(now) {
			return p.changeRoots(ctx, p.roots.Renew)
		}
		p.retry = condition.Soonest(p.retry, spec.RenewAt.Sub(now))
	}
	due, next := dueRotation(spec.RotateAt, p.roots, now)
	if !next.IsZero() {
		p.retry = condition.Soonest(p.retry, next.Sub(now))
	}
	delivered := p.firstOf(p.etcdRenewed(ctx), p.machinesRenewed(ctx))
	switch rotation := p.roots.Rotation; {
	case rotation == nil && len(due.Targets) == 0:
		return p.firstOf(delivered, p.sweepAtRest())
	case rotation == nil:
		return p.beginRotation(ctx, due)
	case rotation.Stage == v1alpha1.RotationTrust && expired(p.roots, rotation.Targets, now):
		return p.changeRoots(ctx, p.roots.Advance)
	case rotation.Stage == v1alpha1.RotationOverlap && expired(p.roots, v1alpha1.RotationTargets(), now):
		return p.changeRoots(ctx, p.roots.EndUnchecked)
	case rotation.Stage == v1alpha1.RotationOverlap:
		if over, err := p.overlapOver(due); err != nil || !over {
			return p.firstOf(err, p.firstOf(delivered, p.sweepAtRest()))
		}
	}
	if err := p.stageReached(delivered); err != nil {
		return p.explainStage(err)
	}
	return p.changeRoots(ctx, p.roots.Advance)
}

func (p *pass) beginRotation(ctx context.Context, due pki.Rotation) error {
	if !expired(p.roots, due.Targets, time.Now()) {
		if err := p.turnOf(v1alpha1.OperationRotation); err != nil {
			return err
		}
		if !p.settled(v1alpha1.ConditionEtcdReady, v1alpha1.ConditionControlPlaneReady) {
			return condition.Waiting("Queued", "The rotation of %s begins once the control plane is ready", subjectOf(due.Targets))
		}
	}
	return p.changeRoots(ctx, func(now time.Time) (pki.Files, error) { return p.roots.Begin(due, now) })
}

// overlapOver tells whether the old may be retired. Until then the cluster is Ready, unless another rotation waits.
func (p *pass) overlapOver(due pki.Rotation) (bool, error) {
	if p.nodes == nil {
		return false, p.disconnected()
	}
	o := overlap{
		rotation: *p.roots.Rotation, spec: p.cluster.Spec.Certificates, validity: p.plane.CertificateValidity,
		queued: len(due.Targets) > 0, lastEnded: p.roots.Ended,
	}
	for _, node := range p.nodes {
		o.outsiders = o.outsiders || !lent(node) && node.CreationTimestamp.Time.Before(o.rotation.StageTime)
	}
	end := o.end()
	p.cluster.Status.Certificates.Rotation.OverlapEndTime = new(metav1.NewTime(end))
	switch {
	case p.elapsed(end, 0):
		return true, p.turnOf(v1alpha1.OperationRotation)
	case o.queued:
		return false, condition.Waiting("Queued", "The rotation of %s begins after the overlap of the last one, which lasts until %s; `kosmosctl certs rotate-ca %s -n %s --finish` ends it now",
			subjectOf(due.Targets), end.UTC().Format(time.RFC3339), p.names.Name, p.names.Namespace)
	}
	return false, nil
}

// explainStage says which stage an obstacle holds up.
func (p *pass) explainStage(err error) error {
	rotation := p.roots.Rotation
	obstacle, expected := condition.Of(err)
	if !expected {
		return err
	}
	explained := *obstacle
	explained.Message = "Rotating " + subjectOf(rotation.Targets) + ", stage " + string(rotation.Stage) + ": " + obstacle.Message
	return &explained
}

// changeRoots is a compare-and-swap, so a decision made on outdated roots changes nothing. The write brings the next pass.
func (p *pass) changeRoots(ctx context.Context, change func(time.Time) (pki.Files, error)) error {
	files, err := change(time.Now())
	if err != nil {
		return err
	}
	roots, err := pki.ParseRoots(files)
	if err != nil {
		return err
	}
	if err := apply.Edit(ctx, p.host, p.rootSecret, func() {
		p.rootSecret.Data = files
		metav1.SetMetaDataAnnotation(&p.rootSecret.ObjectMeta, v1alpha1.AnnotationFormat, roots.Format())
	}); err != nil {
		return err
	}
	// No upgrade may begin in what is left of this pass.
	p.followRotation(roots.Rotation)
	return condition.Waiting("Replacing", "Handing out new certificates and keys")
}

// followRotation shows a rotation as an operation, which others wait for. An overlap may last months, and is none.
func (p *pass) followRotation(rotation *pki.Rotation) {
	status := &p.cluster.Status.Certificates
	if rotation == nil {
		status.Rotation = nil
	} else if status.Rotation == nil || status.Rotation.Stage != rotation.Stage {
		status.Rotation = &v1alpha1.RotationStatus{Targets: rotation.Targets, Stage: rotation.Stage}
	}
	if rotation == nil || rotation.Stage == v1alpha1.RotationOverlap {
		p.endOperation(v1alpha1.OperationRotation)
		return
	}
	reach(p, v1alpha1.OperationRotation, subjectOf(rotation.Targets), v1alpha1.RotationStages(), rotation.Stage)
}
