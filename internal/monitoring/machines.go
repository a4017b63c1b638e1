package monitoring

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// A machine that is well and at rest has no series of its own.
var (
	machineCount = newGauge("machines", "The machines of a host, by their state.", "host", "state")
	machineUnmet = newGauge("machine_unmet_condition", "1 for Ready or AgentReady of a machine that is not reserved, while it is false.", "machine", "tenant", "condition", "reason")
	moveStart    = newGauge("machine_move_start_timestamp_seconds", "When a machine began the move that it is on.", "machine", "tenant")
)

type machineState string

const (
	quarantined machineState = "quarantined"
	moving      machineState = "moving"
	lent        machineState = "lent"
	held        machineState = "held"
	reserved    machineState = "reserved"
	lendable    machineState = "lendable"
	// unavailable is a free machine that cannot be lent.
	unavailable machineState = "unavailable"
)

var machineStates = []machineState{quarantined, moving, lent, held, reserved, lendable, unavailable}

func stateOf(machine *v1alpha1.GlobalNode) machineState {
	holds := func(condition string) bool { return meta.IsStatusConditionTrue(machine.Status.Conditions, condition) }
	switch {
	case holds(v1alpha1.ConditionQuarantined):
		return quarantined
	case holds(v1alpha1.ConditionMoving):
		return moving
	case machine.Spec.ClaimRef != nil:
		return lent
	case machine.Spec.Hold:
		return held
	case machine.Spec.State == v1alpha1.NodeReserved:
		return reserved
	case holds(v1alpha1.ConditionLendable):
		return lendable
	}
	return unavailable
}

func (s scrape) machines(machines []v1alpha1.GlobalNode) {
	counts := map[string]map[machineState]int{}
	for i := range machines {
		machine := &machines[i]
		home, state := hostLabel(machine.Spec.HomeCluster), stateOf(machine)
		if counts[home] == nil {
			counts[home] = map[machineState]int{}
		}
		if counts[home][state]++; state != reserved {
			s.machine(machine)
		}
	}
	for home, count := range counts {
		for _, state := range machineStates {
			s.number(machineCount, float64(count[state]), home, string(state))
		}
	}
}

func (s scrape) machine(machine *v1alpha1.GlobalNode) {
	holder := func() string {
		if claim := machine.Spec.ClaimRef; claim != nil {
			return claim.Key().String()
		}
		return ""
	}
	for _, condition := range machine.Status.Conditions {
		switch condition.Type {
		case v1alpha1.ConditionMoving:
			s.number(moveStart, float64(condition.LastTransitionTime.Unix()), machine.Name, holder())
		case v1alpha1.ConditionReady, v1alpha1.ConditionAgentReady:
			if condition.Status == metav1.ConditionFalse {
				s.number(machineUnmet, 1, machine.Name, holder(), condition.Type, condition.Reason)
			}
		}
	}
}
