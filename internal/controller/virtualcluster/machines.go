package virtualcluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// assignMachines claims and gives up machines. Moving them is the GlobalNode controller's work.
func (p *pass) assignMachines(ctx context.Context) error {
	if err := p.listNodes(ctx); err != nil {
		return err
	}
	shortage := p.adjustClaims(ctx)
	held, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	removal := p.removeFormerNodes(ctx, held)
	return p.firstOf(shortage, p.firstOf(p.reportMachines(held), removal))
}

func (p *pass) listNodes(ctx context.Context) error {
	if p.connection == nil {
		return nil
	}
	var nodes corev1.NodeList
	if err := p.connection.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	p.nodes = map[string]*corev1.Node{}
	for i, node := range nodes.Items {
		p.nodes[node.Name] = &nodes.Items[i]
	}
	return nil
}

// dead tells that a machine of the tenant has been silent for as long as the tenant is willing to wait.
func (p *pass) dead(machine *v1alpha1.GlobalNode) bool {
	patience, node, departure := p.cluster.Spec.ReplaceDeadMachinesAfter, p.nodes[machine.Name], machine.Status.Departure
	if patience == nil || node == nil || !machine.ClaimedBy(p.cluster) || departure == nil || !departure.Joined {
		return false
	}
	ready := condition.NodeReady(node)
	return ready.Status == corev1.ConditionUnknown && p.elapsed(ready.LastTransitionTime.Time, patience.Duration)
}

// stuck tells that a machine will not move until somebody sees to it.
func stuck(machine *v1alpha1.GlobalNode) bool {
	conditions := machine.Status.Conditions
	return !meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionAgentReady) || meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionQuarantined)
}

// reportMachines puts the held machines in the status, and says which of them the tenant is waiting for.
func (p *pass) reportMachines(held []v1alpha1.GlobalNode) error {
	status := &p.cluster.Status
	status.Nodes = nil
	var moving []string
	readyCount := 0
	for i := range held {
		machine := &held[i]
		ready := !machine.Spec.Returning && condition.Holds(machine.Status.Conditions, machine.Generation, v1alpha1.ConditionReady)
		status.Nodes = append(status.Nodes, v1alpha1.AssignedNode{Name: machine.Name, Ready: ready, Returning: machine.Spec.Returning})
		switch {
		case ready:
			readyCount++
		case machine.Spec.Returning && stuck(machine) && p.nodes[machine.Name] == nil:
			// The tenant is rid of it, and the rest is the admin's business.
		default:
			moving = append(moving, machine.Name+": "+progressOf(machine))
		}
	}
	status.ReadyNodes = fmt.Sprintf("%d/%d", readyCount, tenant.MachinesWanted(p.cluster.Spec))
	if len(moving) > 0 {
		return condition.Waiting(v1alpha1.ReasonWaitingForMachines, "%s", condition.Some(moving, "; "))
	}
	return nil
}

func progressOf(machine *v1alpha1.GlobalNode) string {
	if ready := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status != metav1.ConditionTrue {
		return ready.Message
	}
	return "It is about to move"
}

// removeFormerNodes deletes the tenant's Nodes of machines that have left it, or were replaced when dead.
func (p *pass) removeFormerNodes(ctx context.Context, held []v1alpha1.GlobalNode) error {
	for _, node := range p.nodes {
		name, lent := node.Annotations[v1alpha1.AnnotationGlobalNode]
		belongs := slices.ContainsFunc(held, func(machine v1alpha1.GlobalNode) bool {
			return machine.Name == name && (!machine.Spec.Returning || machine.Status.Location == v1alpha1.LocationTenant && !p.dead(&machine))
		})
		if lent && !belongs && node.DeletionTimestamp == nil {
			if err := p.connection.Client.Delete(ctx, node.DeepCopy(), client.Preconditions{UID: &node.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete Node %s in the cluster: %w", node.Name, err)
			}
		}
	}
	return nil
}
