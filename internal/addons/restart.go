package addons

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// caAnnotation on a pod template holds the hash of the CA that the pods were last restarted for.
const caAnnotation = "kosmos.io/ca"

// RestartFor has the add-ons among objects that talk to the control plane roll once for a CA. They read it only when
// they start. The hash is empty for a cluster's first CA.
func RestartFor(objects []runtime.ApplyConfiguration, caHash string) {
	if caHash == "" {
		return
	}
	clients, mark := []string{proxyName, tenant.TunnelAgent, DNSWorkload}, map[string]string{caAnnotation: caHash}
	for _, object := range objects {
		switch workload := object.(type) {
		case *appsac.DaemonSetApplyConfiguration:
			if slices.Contains(clients, *workload.Name) {
				workload.Spec.Template.WithAnnotations(mark)
			}
		case *appsac.DeploymentApplyConfiguration:
			if slices.Contains(clients, *workload.Name) {
				workload.Spec.Template.WithAnnotations(mark)
			}
		}
	}
}
