package virtualcluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// joinBackoff is how long a tenant passes over a machine that failed to join it.
const joinBackoff = 10 * time.Minute

// maxFailedMachines is how many may have failed lately before a tenant stops taking others.
const maxFailedMachines = 2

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
	demand.Preferred = slices.DeleteFunc(slices.Clone(demand.Preferred), func(name string) bool {
		return slices.ContainsFunc(machines, func(machine v1alpha1.GlobalNode) bool { return machine.Name == name && p.dead(&machine) })
	})
	assignment := pool.Assign(demand, p.offer(machines))
	content := assignment.Met() &&
		!slices.ContainsFunc(demand.Preferred, func(name string) bool { return !slices.Contains(assignment.Machines, name) }) &&
		!slices.ContainsFunc(machines, func(machine v1alpha1.GlobalNode) bool { return p.dead(&machine) })
	var failing error
	// A cluster that is stalled would only keep more machines from the others.
	if !content && p.overall == nil {
		p.claims.Lock()
		defer p.claims.Unlock()
		if machines, err = p.candidates(ctx, demand, machines); err != nil {
			return err
		}
		if failing = p.keepsFailing(machines); failing == nil {
			assignment = pool.Assign(demand, p.offer(machines), p.allowances()...)
		}
	}
	for i := range machines {
		if err := p.setClaim(ctx, &machines[i], slices.Contains(assignment.Machines, machines[i].Name)); err != nil {
			return err
		}
	}
	if failing != nil && !assignment.Met() {
		return failing
	}
	return p.shortage(assignment, machines)
}

// offer returns those of machines that the tenant has or could have.
func (p *pass) offer(machines []v1alpha1.GlobalNode) []pool.Machine {
	var offered []pool.Machine
	for i := range machines {
		if machine := &machines[i]; p.whyNot(machine) == "" {
			standing := pool.Free
			switch {
			case machine.Spec.Returning:
				standing = pool.Leaving
			case p.dead(machine):
				standing = pool.Dead
			case machine.ClaimedBy(p.cluster):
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
	case machine.ClaimedBy(p.cluster) && (!machine.Spec.Returning || p.couldStay(machine)):
		return ""
	case p.failedLately(machine):
		return "it failed to join: " + machine.Status.FailedJoin.Message
	case machine.Spec.Returning:
		return "on its way back"
	case machine.Spec.ClaimRef != nil:
		return "occupied"
	case p.nodes[machine.Name] != nil && !lent(p.nodes[machine.Name]):
		return "the cluster has a Node of its own with that name"
	case lendable == nil || lendable.ObservedGeneration != machine.Generation:
		return "not examined yet"
	case lendable.Status != metav1.ConditionTrue:
		return lendable.Message
	case !p.plane.AcceptsKubelet(machine.Status.KubeletVersion):
		return p.plane.WhyNotKubelet(machine.Status.KubeletVersion)
	}
	for _, address := range hostnode.IPs(machine.Status.Addresses) {
		if prefix, overlaps := p.plane.Network.Overlap(address); overlaps {
			return fmt.Sprintf("its address lies in the cluster's range %s", prefix)
		}
	}
	for _, pods := range p.plane.Network.Pods {
		if _, found := hostnode.OfFamily(hostnode.Addresses(machine.Status.Addresses, corev1.NodeInternalIP), pods.Addr()); !found && p.plane.Network.Routed {
			return fmt.Sprintf("it has no address in the family of the cluster's range %s", pods)
		}
	}
	return p.refusedByQuota(machine)
}

// couldStay tells whether a machine that was given up is still a working member, whose return can be called off.
func (p *pass) couldStay(machine *v1alpha1.GlobalNode) bool {
	node, departure := p.nodes[machine.Name], machine.Status.Departure
	return departure != nil && departure.Joined && !stuck(machine) && node != nil && hostnode.Ready(node)
}

// keepsFailing stops a cluster from working through the whole pool when the fault is not in one machine.
func (p *pass) keepsFailing(machines []v1alpha1.GlobalNode) error {
	var failed []string
	for i := range machines {
		machine := &machines[i]
		dirty := machine.ClaimedBy(p.cluster) && machine.Status.Location == v1alpha1.LocationHome &&
			meta.IsStatusConditionTrue(machine.Status.Conditions, v1alpha1.ConditionQuarantined)
		if dirty || p.failedLately(machine) {
			failed = append(failed, machine.Name)
		}
	}
	if len(failed) < maxFailedMachines {
		return nil
	}
	return condition.Stalled("JoinsKeepFailing", "No more machines are claimed for now, since these could not be moved here: %s; `kubectl describe globalnode` says why",
		condition.Some(failed, ", "))
}

func (p *pass) failedLately(machine *v1alpha1.GlobalNode) bool {
	failed := machine.Status.FailedJoin
	if failed == nil || failed.ClaimRef.UID != p.cluster.UID {
		return false
	}
	return !p.elapsed(failed.Time.Time, joinBackoff)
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
