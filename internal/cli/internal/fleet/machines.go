package fleet

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (t *tally) addMachine(machine *v1alpha1.GlobalNode) {
	n, conditions := notes{t, kindMachine, machine}, machine.Status.Conditions
	t.Machines.Total++
	quarantined, moving := find(conditions, v1alpha1.ConditionQuarantined, metav1.ConditionTrue), find(conditions, v1alpha1.ConditionMoving, metav1.ConditionTrue)
	unready, unlendable := find(conditions, v1alpha1.ConditionReady, metav1.ConditionFalse), find(conditions, v1alpha1.ConditionLendable, metav1.ConditionFalse)
	switch {
	case quarantined != nil:
		t.Machines.Unavailable++
		n.add(Fault, v1alpha1.ConditionQuarantined, quarantined.Message, quarantined.LastTransitionTime)
	case moving != nil:
		t.Machines.Moving++
		n.work(moving.Reason, moving.Message, moving.LastTransitionTime)
	case machine.Spec.Hold && machine.Status.Location == v1alpha1.LocationNowhere:
		t.Machines.Held++
		n.add(Warning, "OnHold", "It is in no cluster until `kosmosctl node release "+machine.Name+"`", metav1.Time{})
	case machine.Spec.ClaimRef != nil:
		t.Machines.Lent++
		if silent := find(conditions, v1alpha1.ConditionAgentReady, metav1.ConditionFalse); unready != nil {
			n.outage(unready)
		} else if silent != nil {
			n.quote(Warning, silent)
		}
	case machine.Spec.State != v1alpha1.NodeFree:
		// Most of a host's Nodes have no agent, and need none.
		t.Machines.Reserved++
	case find(conditions, v1alpha1.ConditionLendable, metav1.ConditionTrue) != nil:
		t.Machines.Lendable++
	case unlendable != nil:
		t.Machines.Unavailable++
		n.quote(Warning, unlendable)
	default:
		t.Machines.Unavailable++
		n.unseen()
	}
}
