package controlplane

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	policyac "k8s.io/client-go/applyconfigurations/policy/v1"

	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// Budget returns the PodDisruptionBudget with which a drain of the host leaves a part this many ready pods.
func (p Plane) Budget(part tenant.Part, needed int32) *policyac.PodDisruptionBudgetApplyConfiguration {
	labels := p.PartLabels(part)
	return policyac.PodDisruptionBudget(p.Workload(part), p.Namespace).WithLabels(labels).WithSpec(policyac.PodDisruptionBudgetSpec().
		WithSelector(podspec.Selector(labels)).WithMinAvailable(intstr.FromInt32(needed)).
		// A tenant that is broken anyway must not hold up the host.
		WithUnhealthyPodEvictionPolicy(policyv1.AlwaysAllow))
}
