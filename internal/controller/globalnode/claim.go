package globalnode

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// writeOffPatience is how long an agent must have been silent for its machine to be forgotten, so that a restart
// is not taken for a death.
const writeOffPatience = time.Minute

func (p *pass) startReturn(ctx context.Context) error {
	return p.editSpec(ctx, func() { p.machine.Spec.Returning = true })
}

// unordered tells that the machine is at home, and that no order to leave can be on its way to it.
func (p *pass) unordered() bool {
	status := p.machine.Status
	return status.Location == v1alpha1.LocationHome && (status.Departure == nil || status.Departure.OrderTime == nil)
}

// endHopelessClaim starts the return of a machine whose tenant is gone, or that cannot get out of the host, so that
// its tenant can take another.
func (p *pass) endHopelessClaim(ctx context.Context) error {
	orphaned := p.cluster == nil || p.machine.DeletionTimestamp != nil
	silent := p.link == nil && !errors.Is(p.agentProblem, observe.ErrPending) && p.unordered()
	dirty := p.link != nil && p.link.Status.Cluster == agentapi.Home && p.link.Status.Phase == agentapi.Quarantined
	if p.machine.Spec.ClaimRef != nil && (orphaned || silent || dirty || p.homeDown() && p.unordered()) {
		return p.startReturn(ctx)
	}
	return nil
}

// rollBackLateJoin passes result on, and starts the return of a machine that is taking too long to reach its tenant.
func (p *pass) rollBackLateJoin(ctx context.Context, result error) error {
	spec, departure := p.machine.Spec, p.machine.Status.Departure
	if departure == nil || errors.Is(result, observe.ErrPending) || apierrors.IsConflict(result) {
		return result
	}
	if result == nil || p.cluster == nil || p.cluster.Spec.Paused || spec.ClaimRef == nil || spec.Returning || departure.OrderTime == nil || departure.Joined {
		departure.JoinDeadline = nil
		return result
	}
	if departure.JoinDeadline == nil {
		departure.JoinDeadline = new(metav1.NewTime(time.Now().Add(p.JoinTimeout)).Rfc3339Copy())
	}
	// The time for which no operator ran is not the machine's fault.
	if left := max(time.Until(departure.JoinDeadline.Time), p.JoinTimeout-time.Since(p.leading())); left > 0 {
		p.retry = condition.Soonest(p.retry, left)
		return result
	}
	p.machine.Status.FailedJoin = &v1alpha1.FailedJoin{ClaimRef: *spec.ClaimRef, Time: metav1.Now(), Message: condition.Clip(result.Error(), 400)}
	if err := p.save(ctx); err != nil {
		return err
	}
	if err := p.startReturn(ctx); err != nil {
		return err
	}
	return condition.Waiting("JoinFailed", "It did not join within %s, and returns to the host: %v", p.JoinTimeout, result)
}

func (p *pass) withoutAgent(ctx context.Context) error {
	spec, status := p.machine.Spec, p.machine.Status
	switch {
	case spec.ClaimRef == nil && status.Departure == nil:
		return p.hostNodeReady()
	case errors.Is(p.agentProblem, observe.ErrPending):
	case spec.Returning && p.unordered():
		return p.stayHome(ctx)
	case p.machine.DeletionTimestamp != nil:
		return p.writeOff(ctx)
	}
	return p.agentProblem
}

// writeOff lets the GlobalNode of a dead machine be deleted.
func (p *pass) writeOff(ctx context.Context) error {
	left := writeOffPatience
	if agent := meta.FindStatusCondition(p.machine.Status.Conditions, v1alpha1.ConditionAgentReady); agent != nil && agent.Status != metav1.ConditionTrue {
		left -= time.Since(agent.LastTransitionTime.Time)
	}
	if left > 0 {
		p.retry = left
		return p.agentProblem
	}
	return p.endClaim(ctx, false)
}

// unclaimed only looks, since nothing authorises touching the machine. The exception is an admin's hold on one that
// is astray.
func (p *pass) unclaimed(ctx context.Context) error {
	switch {
	case p.link.Status.Cluster == agentapi.Home:
		return p.hostNodeReady()
	case !p.machine.Spec.Hold:
		return condition.Stalled("Astray", "It is not in the host, and no claim explains why; to call it back, set spec.hold and then run `kosmosctl node release %s`", p.machine.Name)
	}
	if err := p.advance(ctx, func(d *v1alpha1.Departure) { d.Admitted = true }); err != nil {
		return err
	}
	return condition.Waiting(reasonLeaving, "It is leaving its cluster")
}

func (p *pass) hold(ctx context.Context) error {
	if err := p.endClaim(ctx, true); err != nil {
		return err
	}
	return condition.Stalled(reasonOnHold, "It is in no cluster; `kosmosctl node release %s` returns it to the host", p.machine.Name)
}

// endClaim frees the machine with one compare-and-swap.
func (p *pass) endClaim(ctx context.Context, hold bool) error {
	return p.editSpec(ctx, func() {
		spec := &p.machine.Spec
		if spec.Hold = hold; spec.ClaimRef != nil {
			spec.State, spec.ClaimRef, spec.Returning = v1alpha1.NodeFree, nil, false
		}
		controllerutil.RemoveFinalizer(p.machine, v1alpha1.Finalizer)
	})
}
