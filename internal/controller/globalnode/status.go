package globalnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// noteAgent copies the agent's report into the status.
func (p *pass) noteAgent() {
	agent, status := p.link.Status, &p.machine.Status
	status.AgentVersion = condition.Clip(agent.AgentVersion, maxVersion)
	switch agent.Cluster {
	case agentapi.Home:
		status.Location = v1alpha1.LocationHome
	case agentapi.NoCluster:
		status.Location = v1alpha1.LocationNowhere
	default:
		status.Location = v1alpha1.LocationTenant
	}
	p.noteKubelet()
	if status.Location != v1alpha1.LocationTenant {
		status.Credentials = nil
	}
	if agent.Phase == agentapi.Quarantined {
		condition.Set(&status.Conditions, p.machine.Generation, v1alpha1.ConditionQuarantined, true, "CleanUpFailed", agent.Problem)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionQuarantined)
	}
}

// finish is the one exit of a pass: it reports result, which is nil if the machine is where it belongs.
func (p *pass) finish(ctx context.Context, result error) (reconcile.Result, error) {
	if apierrors.IsConflict(result) {
		return outcome(0, result)
	}
	status, claim := &p.machine.Status, p.machine.Spec.ClaimRef
	status.ObservedGeneration, status.VirtualCluster = p.machine.Generation, ""
	if claim != nil {
		status.VirtualCluster = claim.Name
		p.record(v1alpha1.ConditionReady, result, "InTenant", "It is a Ready Node of "+claim.Key().String())
	} else {
		p.record(v1alpha1.ConditionReady, result, "InHost", "It is a Ready Node of "+p.homeName())
	}
	p.record(v1alpha1.ConditionAgentReady, p.agentProblem, "Ready", "Its node-agent answers")
	p.record(v1alpha1.ConditionLendable, p.unlendable(), "Lendable", "It can be lent")
	p.recordMove(result)

	var failure error
	moving := errors.Is(result, observe.ErrPending) && p.link != nil
	if result != nil && !errors.Is(result, observe.ErrPending) {
		obstacle, expected := condition.Of(result)
		moving = slices.Contains([]string{reasonDraining, reasonLeaving, reasonJoining}, obstacle.Reason)
		if p.retry = condition.Soonest(p.retry, obstacle.Retry); !expected {
			failure = result
		}
	}
	if !moving {
		p.moves.release(p.machine.Name)
	}
	return outcome(p.retry, errors.Join(failure, client.IgnoreNotFound(p.save(ctx))))
}

func (p *pass) recordMove(result error) {
	status := &p.machine.Status
	if errors.Is(result, observe.ErrPending) {
		return
	}
	if !p.draining {
		status.DrainStartTime = nil
	}
	arrived := status.Departure != nil && status.Departure.Joined && p.machine.Spec.ClaimRef != nil && !p.machine.Spec.Returning
	if result != nil && status.Departure != nil && !arrived {
		if step, _ := condition.Of(result); step.Reason != reasonOnHold {
			condition.Set(&status.Conditions, p.machine.Generation, v1alpha1.ConditionMoving, true, step.Reason, step.Message)
			return
		}
	}
	meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionMoving)
}

// outcome retries soon and quietly after a conflict, which only means that the pass decided on an outdated view.
func outcome(retry time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: retry}, nil
}

// record leaves a condition as it is while there is no news, so that a restart of the operator writes nothing.
func (p *pass) record(kind string, problem error, reason, message string) {
	if errors.Is(problem, observe.ErrPending) {
		return
	}
	if problem != nil {
		obstacle, _ := condition.Of(problem)
		reason, message = obstacle.Reason, obstacle.Message
	}
	condition.Set(&p.machine.Status.Conditions, p.machine.Generation, kind, problem == nil, reason, message)
}

// save writes the status if it has changed.
func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.saved, p.machine.Status) {
		return nil
	}
	if err := p.root.Status().Update(ctx, p.machine); err != nil {
		return fmt.Errorf("update the status: %w", err)
	}
	p.announce(ctx)
	p.saved = *p.machine.Status.DeepCopy()
	return nil
}

// announce tells of each step of a move.
func (p *pass) announce(ctx context.Context) {
	before := meta.FindStatusCondition(p.saved.Conditions, v1alpha1.ConditionReady)
	after := meta.FindStatusCondition(p.machine.Status.Conditions, v1alpha1.ConditionReady)
	if before == nil || after == nil || before.Reason == after.Reason {
		return
	}
	log.FromContext(ctx).Info("Machine changed", "reason", after.Reason, "message", after.Message)
	kind := corev1.EventTypeNormal
	if after.Status != metav1.ConditionTrue && slices.Contains([]string{"Quarantined", "Unreachable", "DrainBlocked", "AgentRetrying", "JoinFailed", "Untrusted"}, after.Reason) {
		kind = corev1.EventTypeWarning
	}
	p.events.Eventf(p.machine, nil, kind, after.Reason, "Move", "%s", condition.Clip(after.Message, 1000))
}
