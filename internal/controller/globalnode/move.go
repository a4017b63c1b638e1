package globalnode

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// The reasons of Ready while a move makes progress. Only these keep the machine's slot, so that one that is stuck
// holds up no other.
const (
	reasonDraining = "Draining"
	reasonLeaving  = "Leaving"
	reasonJoining  = "Joining"
)

const reasonOnHold = "OnHold"

// converge takes the next step towards where the machine belongs. Its result is nil when the machine is there.
func (p *pass) converge(ctx context.Context) error {
	if p.cluster != nil && p.cluster.Spec.Paused {
		return condition.Stalled("Paused", "Its VirtualCluster is paused")
	}
	if err := errors.Join(p.endHopelessClaim(ctx), p.labelHostNode(ctx)); err != nil {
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
		return p.unclaimed(ctx)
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
	case spec.Hold && p.exposed():
		return agentapi.NoCluster
	default:
		return agentapi.Home
	}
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
	if err := p.advance(ctx, func(d *v1alpha1.Departure) { d.OrderTime, d.Joined = cmp.Or(d.OrderTime, new(metav1.Now())), false }); err != nil {
		return err
	}
	if _, err := order(ctx, "leave", p.link.Leave, p.nextOrder()); err != nil {
		return err
	}
	return condition.Waiting(reasonLeaving, "It is leaving its cluster")
}

func (p *pass) takeSlot() error {
	if !p.moves.take(p.machine.Name) {
		return condition.Waiting("Queued", "It waits for its turn: at most %d machines move at once", p.MaxParallelMoves).RetryIn(slotLease / 4)
	}
	return nil
}
