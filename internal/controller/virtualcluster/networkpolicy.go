package virtualcluster

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/controlplane"
)

// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=get;list;watch;create;patch;delete

func (p *pass) keepNetworkPolicy(ctx context.Context) error {
	if !p.NetworkPolicies {
		return p.objects.Remove(ctx, &networkingv1.NetworkPolicy{ObjectMeta: p.meta(controlplane.NetworkPolicyName(p.names))})
	}
	return apply.All(ctx, p.objects, p.plane.NetworkPolicy(controlplane.EtcdCallers{
		OperatorNamespace: p.Namespace, JobLabels: backupjob.PodLabels(p.names.Name), Pods: p.pods,
	}))
}
