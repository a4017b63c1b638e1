package virtualcluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/allow"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=cloudaccounts,verbs=list;watch

// grant is a tenant's standing in its cloud account.
type grant struct {
	tenant.Cloud
	account   v1alpha1.CloudAccount
	allowance *v1alpha1.CloudAllowance
	// refusal says why the tenant may not use the account.
	refusal error
}

// recorded tells that the account knows the tenant's mark. Until then nothing is made, since nobody would remove it.
func (g *grant) recorded() bool {
	mark := g.account.Mark(g.ID)
	return mark != nil && mark.State == v1alpha1.MarkInUse
}

// readGrant needs nothing of the spec but the account's name, so that no other fault in it keeps the grant from applying.
func (p *pass) readGrant(ctx context.Context) error {
	if p.grant = (grant{Cloud: tenant.CloudOf(p.cluster)}); !p.grant.Used() {
		return nil
	}
	var namespace corev1.Namespace
	if err := p.host.Get(ctx, client.ObjectKey{Name: p.names.Namespace}, &namespace); err != nil {
		return err
	}
	switch err := p.host.Get(ctx, client.ObjectKey{Name: p.grant.Account}, &p.grant.account); {
	case apierrors.IsNotFound(err):
		p.grant.refusal = condition.Stalled("CloudAccountMissing", "spec.cloud.account: there is no CloudAccount %s; an admin can create it", p.grant.Account)
	case err != nil:
		return err
	default:
		if p.grant.allowance, p.grant.refusal = allowanceFor(&p.grant.account, &namespace, p.names.Name); p.grant.refusal == nil {
			p.grant.refusal = p.grant.checkRoutable(p.grant.Routed)
		}
	}
	return nil
}

func allowanceFor(account *v1alpha1.CloudAccount, namespace *corev1.Namespace, cluster string) (*v1alpha1.CloudAllowance, error) {
	for i, entry := range account.Spec.Allow {
		matches, err := allow.Matches(namespace, entry.Namespaces, entry.NamespaceSelector)
		if err != nil {
			return nil, condition.Stalled("CloudNotAllowed", "CloudAccount %s has an invalid allow[%d].namespaceSelector (%v)", account.Name, i, err)
		}
		if matches && (len(entry.Clusters) == 0 || slices.Contains(entry.Clusters, cluster)) {
			return &entry.CloudAllowance, nil
		}
	}
	return nil, condition.Stalled("CloudNotAllowed", "CloudAccount %s does not allow this cluster; an admin can add it to spec.allow there", account.Name)
}
