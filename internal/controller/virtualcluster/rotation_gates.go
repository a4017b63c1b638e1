package virtualcluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// deadMachinePatience is how long a machine must have been silent for a rotation to go on without it.
const deadMachinePatience = 2 * time.Minute

// stageReached returns nil once everything holds what the roots' present stage gives it.
func (p *pass) stageReached(delivered error) error {
	err := p.partsSettled()
	if err == nil {
		err = delivered
	}
	switch {
	case err == nil:
		err = p.workOnStage()
	case p.roots.Rotation.Stage == v1alpha1.RotationRetire:
		// The tokens in Secrets are refused by now, and what is waited for may itself need one.
		err = p.firstOf(err, p.sweepAtRest())
	}
	if errors.Is(err, observe.ErrPending) {
		return condition.Waiting("Rotating", "Checking that every part has it")
	}
	return err
}

// partsSettled waits for the pods that a rotation replaces.
func (p *pass) partsSettled() error {
	needed := []string{v1alpha1.ConditionEtcdReady, v1alpha1.ConditionControlPlaneReady}
	if p.roots.Rotation.Replaces(v1alpha1.RotateCA, v1alpha1.RotateServiceAccountKey) {
		needed = append(needed, v1alpha1.ConditionAddonsReady)
		if slices.ContainsFunc(slices.Collect(maps.Values(p.nodes)), func(node *corev1.Node) bool { return lent(node) && hostnode.Ready(node) }) {
			needed = append(needed, v1alpha1.ConditionTunnelReady)
		}
		// It has a way to hold that settled does not know of.
		if p.obstacles[v1alpha1.ConditionCloudReady] != nil {
			needed = append(needed, v1alpha1.ConditionCloudReady)
		}
	}
	for _, kind := range needed {
		if !p.settled(kind) {
			return condition.Waiting("Rotating", "Waiting for the condition %s", kind)
		}
	}
	if p.roots.Rotation.Replaces(v1alpha1.RotateCA) && p.plane.Supplied.HostDNS && p.supply.behind != nil {
		return condition.Waiting("Rotating", "Waiting for the supplied DNS on the host: %s", p.supply.behind.Message)
	}
	return nil
}

// machinesRenewed waits for the lent machines that lack the present CAs, or have not been through the last renewal.
func (p *pass) machinesRenewed(ctx context.Context) error {
	held, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	rotating := p.cluster.Status.Operation(v1alpha1.OperationRotation) != nil
	var behind []string
	for i := range held {
		machine := &held[i]
		if why := lagOf(machine, p.roots.MachineTrust(), rotating); why != "" && !p.passedOver(machine) {
			behind = append(behind, machine.Name+" "+why)
		}
	}
	if len(behind) > 0 {
		return condition.Waiting("WaitingForMachines", "Waiting for %d of %d machines: %s", len(behind), len(held), condition.Some(behind, "; "))
	}
	return nil
}

// lagOf says why a machine does not hold trust, or nothing if it does or need not. Conditions may be from before the
// change, so only what the machine is known to hold counts.
func lagOf(machine *v1alpha1.GlobalNode, trust string, rotating bool) string {
	status := machine.Status
	switch {
	case status.Location != v1alpha1.LocationTenant || status.Credentials != nil && status.Credentials.Trust == trust:
		return ""
	case !rotating && (machine.Spec.Returning || status.Credentials == nil):
		// It is on its way in or out, which is for MachinesReady to tell.
		return ""
	case !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionAgentReady):
		return "has no node-agent that answers: start it, or switch the machine off, and it is passed over after two minutes"
	case machine.Spec.Returning:
		return "has to finish leaving: " + progressOf(machine)
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady):
		return "waits for its turn to restart its kubelet"
	}
	return "is not ready: " + progressOf(machine)
}

// passedOver tells that neither a machine's agent nor its kubelet has been heard of for a while. The operator dials
// the agent under a CA of its own, so the machine gets what it has missed whenever it comes back.
func (p *pass) passedOver(machine *v1alpha1.GlobalNode) bool {
	if meta.IsStatusConditionTrue(machine.Status.Conditions, v1alpha1.ConditionAgentReady) {
		return false
	}
	node := p.nodes[machine.Name]
	if node == nil {
		return true
	}
	ready := condition.NodeReady(node)
	return ready.Status != corev1.ConditionTrue && ready.Status != corev1.ConditionFalse && p.elapsed(ready.LastTransitionTime.Time, deadMachinePatience)
}
