package globalnode

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/drain"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// The reasons of Ready while a move makes progress. Only these keep the machine's slot, so that one that is stuck
// holds up no other.
const (
	reasonDraining = "Draining"
	reasonLeaving  = "Leaving"
	reasonJoining  = "Joining"
)

// converge takes the next step towards where the machine belongs. Its result is nil when the machine is there.
func (p *pass) converge(ctx context.Context) error {
	if p.cluster != nil && p.cluster.Spec.Paused {
		return condition.Stalled("Paused", "Its VirtualCluster is paused")
	}
	if err := errors.Join(p.endOrphanedClaim(ctx), p.labelHostNode(ctx)); err != nil {
		return err
	}
	if p.link == nil {
		return p.withoutAgent(ctx)
	}
	agent := p.link.Status
	p.noteAgent()
	if err := p.spendToken(ctx); err != nil {
		return err
	}
	if p.machine.Spec.ClaimRef == nil && p.machine.Status.Departure == nil {
		return p.unclaimed()
	}

	belongs := p.destination()
	if agent.Cluster != agentapi.Home && belongs != agentapi.Home {
		if err := p.deleteHostNode(ctx); err != nil {
			return err
		}
	}
	switch {
	case agent.Phase == agentapi.Quarantined:
		return condition.Stalled("Quarantined", "It cannot be cleaned, and joins no cluster until it can: %s", agent.Problem)
	case agent.Phase == agentapi.Leaving:
		return p.working(reasonLeaving, "It is leaving its cluster")
	case agent.Cluster != belongs && agent.Cluster != agentapi.NoCluster:
		return p.leave(ctx)
	case belongs == agentapi.NoCluster:
		return p.hold(ctx)
	case belongs == agentapi.Home:
		return p.comeHome(ctx)
	default:
		return p.serveTenant(ctx)
	}
}

// destination is the cluster that the machine belongs in.
func (p *pass) destination() agentapi.ClusterID {
	spec := p.machine.Spec
	switch {
	case spec.ClaimRef != nil && !spec.Returning:
		return agentapi.ClusterID(spec.ClaimRef.UID)
	case spec.Hold && p.link.Status.Cluster != agentapi.Home:
		return agentapi.NoCluster
	default:
		return agentapi.Home
	}
}

func (p *pass) endOrphanedClaim(ctx context.Context) error {
	if p.machine.Spec.ClaimRef == nil || p.cluster != nil && p.machine.DeletionTimestamp == nil {
		return nil
	}
	return p.editSpec(ctx, func() { p.machine.Spec.Returning = true })
}

func (p *pass) withoutAgent(ctx context.Context) error {
	spec := p.machine.Spec
	switch {
	case spec.ClaimRef == nil && p.machine.Status.Departure == nil:
		return p.hostNodeReady()
	case errors.Is(p.agentProblem, observe.ErrPending):
	case p.machine.DeletionTimestamp != nil:
		// Deleting its GlobalNode is how an admin writes a dead machine off.
		return p.endClaim(ctx, false)
	case spec.Returning && p.machine.Status.Departure == nil:
		// No order was ever sent, so the machine is still at home.
		return errors.Join(p.endClaim(ctx, false), p.hostNodeReady())
	}
	return p.agentProblem
}

// unclaimed only looks: without a claim, or a departure under one, nothing authorises touching the machine.
func (p *pass) unclaimed() error {
	if p.link.Status.Cluster != agentapi.Home {
		return condition.Stalled("Astray", "It is not in the host, and no claim explains why; docs/machines.md says how to call it back")
	}
	return p.hostNodeReady()
}

// working reports an order that the agent is carrying out.
func (p *pass) working(reason, message string) error {
	if problem := p.link.Status.Problem; problem != "" {
		return condition.Waiting("AgentRetrying", "%s, and the node-agent keeps failing: %s", message, problem)
	}
	return condition.Waiting(reason, "%s", message)
}

func (p *pass) leave(ctx context.Context) error {
	empty := p.emptyTenantNode
	if p.link.Status.Cluster == agentapi.Home {
		empty = p.emptyHostNode
	}
	if err := empty(ctx); err != nil {
		return err
	}
	if err := p.takeSlot(); err != nil {
		return err
	}
	if _, err := order(ctx, "leave", p.link.Leave, p.nextOrder()); err != nil {
		return err
	}
	return condition.Waiting(reasonLeaving, "It is leaving its cluster")
}

func (p *pass) takeSlot() error {
	if !p.moves.take(p.machine.Name) {
		return condition.Waiting("Queued", "It waits for its turn: at most %d machines move at once", p.MaxParallelMoves)
	}
	return nil
}

// evict drains the machine's Node. The pods of a whole cluster are not watched, so it asks to be called again.
func (p *pass) evict(ctx context.Context, cluster kubernetes.Interface) error {
	progress, err := drain.Pass(ctx, cluster, p.machine.NodeName())
	switch {
	case err != nil:
		return err
	case len(progress.Blocked) > 0:
		return condition.Waiting("DrainBlocked", "These pods cannot be evicted yet; make room for them elsewhere, or set kubeInKubeConfig.forceDestroy: %s",
			condition.Some(progress.Blocked, ", ")).RetryIn(3 * time.Second)
	case len(progress.Stopping) > 0:
		return condition.Waiting(reasonDraining, "Waiting for evicted pods to end: %s", condition.Some(progress.Stopping, ", ")).RetryIn(500 * time.Millisecond)
	}
	return nil
}

func (p *pass) hold(ctx context.Context) error {
	if err := p.endClaim(ctx, true); err != nil {
		return err
	}
	return condition.Stalled("OnHold", "It is in no cluster; `kosmosctl node release %s` returns it to the host", p.machine.Name)
}

// endClaim frees the machine with one compare-and-swap.
func (p *pass) endClaim(ctx context.Context, hold bool) error {
	if p.machine.Spec.ClaimRef == nil {
		return nil
	}
	return p.editSpec(ctx, func() {
		spec := &p.machine.Spec
		spec.State, spec.ClaimRef, spec.Returning, spec.Hold = v1alpha1.NodeFree, nil, false, hold
		controllerutil.RemoveFinalizer(p.machine, v1alpha1.Finalizer)
	})
}
