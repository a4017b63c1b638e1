package virtualcluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/pool"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

// assignMachines claims and gives up machines. Moving them is the GlobalNode controller's work.
func (p *pass) assignMachines(ctx context.Context) error {
	shortage := p.adjustClaims(ctx)
	held, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	moving := p.reportMachines(held)
	return p.firstOf(shortage, p.firstOf(moving, p.removeFormerNodes(ctx, held)))
}

func (p *pass) heldMachines(ctx context.Context) ([]v1alpha1.GlobalNode, error) {
	var machines v1alpha1.GlobalNodeList
	err := p.host.List(ctx, &machines, index.ClaimedBy(p.key))
	slices.SortFunc(machines.Items, byName)
	return slices.DeleteFunc(machines.Items, func(machine v1alpha1.GlobalNode) bool { return !machine.ClaimedBy(p.cluster) }), err
}

func byName(a, b v1alpha1.GlobalNode) int { return cmp.Compare(a.Name, b.Name) }

func (p *pass) adjustClaims(ctx context.Context) error {
	demand := p.plane.Machines
	machines, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	assignment := pool.Assign(demand, p.offer(machines))
	if !assignment.Met() || slices.ContainsFunc(demand.Preferred, func(name string) bool { return !slices.Contains(assignment.Machines, name) }) {
		p.claims.Lock()
		defer p.claims.Unlock()
		var all v1alpha1.GlobalNodeList
		if err := p.host.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		machines = slices.SortedFunc(slices.Values(all.Items), byName)
		assignment = pool.Assign(demand, p.offer(machines))
	}
	for i := range machines {
		if err := p.setClaim(ctx, &machines[i], slices.Contains(assignment.Machines, machines[i].Name)); err != nil {
			return err
		}
	}
	return p.shortage(assignment, machines)
}

// offer returns those of machines that the tenant has or could have.
func (p *pass) offer(machines []v1alpha1.GlobalNode) []pool.Machine {
	var offered []pool.Machine
	for i := range machines {
		if machine := &machines[i]; p.whyNot(machine) == "" {
			standing := pool.Free
			if machine.Spec.Returning {
				standing = pool.Leaving
			} else if machine.ClaimedBy(p.cluster) {
				standing = pool.Held
			}
			offered = append(offered, pool.Machine{Name: machine.Name, Labels: machine.Spec.Labels, Allocatable: machine.Status.Allocatable, Standing: standing})
		}
	}
	return offered
}

// whyNot says why the tenant cannot have machine, and is empty if it can.
func (p *pass) whyNot(machine *v1alpha1.GlobalNode) string {
	lendable := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionLendable)
	switch {
	case machine.DeletionTimestamp != nil:
		return "being deleted"
	case machine.ClaimedBy(p.cluster) && (!machine.Spec.Returning || machine.Status.Location == v1alpha1.LocationTenant):
		return ""
	case machine.Spec.Returning:
		return "on its way back"
	case machine.Spec.ClaimRef != nil:
		return "occupied"
	case lendable == nil || lendable.ObservedGeneration != machine.Generation:
		return "not examined yet"
	case lendable.Status != metav1.ConditionTrue:
		return lendable.Message
	case !p.plane.AcceptsKubelet(machine.Status.KubeletVersion):
		return fmt.Sprintf("its kubelet %s cannot serve Kubernetes %s", machine.Status.KubeletVersion, p.plane.Version)
	}
	for _, address := range hostnode.IPs(machine.Status.Addresses) {
		if prefix, overlaps := p.plane.Network.Overlap(address); overlaps {
			return fmt.Sprintf("its address lies in the cluster's range %s", prefix)
		}
	}
	return ""
}

// setClaim is one compare-and-swap: it fails if the GlobalNode has changed since it was judged.
func (p *pass) setClaim(ctx context.Context, cached *v1alpha1.GlobalNode, wanted bool) error {
	if !wanted && !cached.ClaimedBy(p.cluster) {
		return nil
	}
	machine := cached.DeepCopy()
	return apply.Edit(ctx, p.host, machine, func() {
		machine.Spec.Returning = !wanted
		// A tenant can ask for a hold, and only an admin can lift it.
		machine.Spec.Hold = machine.Spec.Hold || p.cluster.Spec.ReturnPolicy == v1alpha1.ReturnHold && !cached.Spec.Returning
		if machine.Spec.ClaimRef == nil {
			machine.Spec.State = v1alpha1.NodeOccupied
			machine.Spec.ClaimRef = &v1alpha1.ClaimRef{Namespace: p.cluster.Namespace, Name: p.cluster.Name, UID: p.cluster.UID}
			controllerutil.AddFinalizer(machine, v1alpha1.Finalizer)
		}
	})
}

func (p *pass) shortage(assignment pool.Assignment, machines []v1alpha1.GlobalNode) error {
	if assignment.Met() {
		return nil
	}
	if assignment.Found == nil {
		var lacking []string
		for _, name := range slices.Sorted(maps.Keys(assignment.Lacking)) {
			lacking = append(lacking, fmt.Sprintf("%s %s", name, new(assignment.Lacking[name])))
		}
		return condition.Stalled(v1alpha1.ReasonInsufficientResources,
			"The largest machines to be had fall short of spec.promoteResources.resources by %s; raise nodeCount, or lower the floor", strings.Join(lacking, " and "))
	}
	var short, passedOver []string
	var unmet []tenant.Policy
	for i, policy := range p.plane.Machines.Policies {
		if assignment.Found[i] < policy.Count {
			short, unmet = append(short, fmt.Sprintf("spec.promotePolicies[%d] wants %d and can have %d", i, policy.Count, assignment.Found[i])), append(unmet, policy)
		}
	}
	for i := range machines {
		machine := &machines[i]
		matches := slices.ContainsFunc(unmet, func(policy tenant.Policy) bool { return policy.Selector.Matches(labels.Set(machine.Spec.Labels)) })
		if why := p.whyNot(machine); matches && why != "" {
			passedOver = append(passedOver, machine.Name+": "+why)
		}
	}
	detail := "No other machine matches"
	if len(passedOver) > 0 {
		detail = "Passed over: " + condition.Some(passedOver, "; ")
	}
	return condition.Stalled(v1alpha1.ReasonInsufficientMachines, "Too few free machines: %s. Free one with `kosmosctl node free NAME`, or lower nodeCount. %s",
		condition.Some(short, ", "), detail)
}

// reportMachines puts the held machines in the status, and says which of them are not where they belong.
func (p *pass) reportMachines(held []v1alpha1.GlobalNode) error {
	status := &p.cluster.Status
	status.Nodes = nil
	var moving []string
	for _, machine := range held {
		ready := !machine.Spec.Returning && condition.Holds(machine.Status.Conditions, machine.Generation, v1alpha1.ConditionReady)
		status.Nodes = append(status.Nodes, v1alpha1.AssignedNode{Name: machine.Name, Ready: ready, Returning: machine.Spec.Returning})
		if ready {
			continue
		}
		progress := "about to move"
		if c := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionReady); c != nil && c.Status != metav1.ConditionTrue {
			progress = c.Message
		}
		moving = append(moving, machine.Name+": "+progress)
	}
	status.ReadyNodes = fmt.Sprintf("%d/%d", len(held)-len(moving), tenant.MachinesWanted(p.cluster.Spec))
	if len(moving) > 0 {
		return condition.Waiting("WaitingForMachines", "%s", condition.Some(moving, "; "))
	}
	return nil
}

// removeFormerNodes deletes the tenant's Nodes of machines that have left it.
func (p *pass) removeFormerNodes(ctx context.Context, held []v1alpha1.GlobalNode) error {
	if p.connection == nil {
		return nil
	}
	var nodes corev1.NodeList
	if err := p.connection.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		name, lent := node.Annotations[v1alpha1.AnnotationGlobalNode]
		belongs := slices.ContainsFunc(held, func(machine v1alpha1.GlobalNode) bool {
			return machine.Name == name && (!machine.Spec.Returning || machine.Status.Location == v1alpha1.LocationTenant)
		})
		if lent && !belongs && node.DeletionTimestamp == nil {
			if err := p.connection.Client.Delete(ctx, node.DeepCopy(), client.Preconditions{UID: &node.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete Node %s in the cluster: %w", node.Name, err)
			}
		}
	}
	return nil
}
