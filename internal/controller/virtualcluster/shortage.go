package virtualcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// shortage explains an assignment that falls short, and is nil for one that does not.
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
		if why := cmp.Or(p.whyNot(machine), p.limitedByQuota(machine)); matches && why != "" {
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
