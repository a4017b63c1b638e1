package controlplane

import (
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// JobPod returns a pod with no containers that runs where t's control plane may. It reads only t's node label,
// placement and pull secrets.
func JobPod(t *tenant.Tenant) *coreac.PodSpecApplyConfiguration {
	pod := Plane{Tenant: t}.pod("")
	pod.Affinity.PodAntiAffinity = nil
	return pod
}
