package virtualcluster

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=cloudaccounts,verbs=list;watch

// grant is a tenant's standing in its cloud account.
type grant struct {
	account   v1alpha1.CloudAccount
	allowance *v1alpha1.CloudAllowance
	// refusal says why the tenant may not use the account.
	refusal error
}

// readGrant keeps a new tenant from starting unless it is admitted, since neither its account nor its ranges can be
// corrected afterwards. One that runs loses only what the cloud does for it.
func (p *pass) readGrant(ctx context.Context) error {
	if !p.plane.Cloud.Used() {
		return nil
	}
	var namespace corev1.Namespace
	if err := p.host.Get(ctx, client.ObjectKey{Name: p.names.Namespace}, &namespace); err != nil {
		return err
	}
	switch err := p.host.Get(ctx, client.ObjectKey{Name: p.plane.Cloud.Account}, &p.grant.account); {
	case apierrors.IsNotFound(err):
		p.grant.refusal = condition.Stalled("CloudAccountMissing", "spec.cloud.account: there is no CloudAccount %s; an admin can create it", p.plane.Cloud.Account)
	case err != nil:
		return err
	default:
		p.grant.allowance, p.grant.refusal = allowanceFor(&p.grant.account, &namespace, p.plane.Tenant)
	}
	switch {
	case p.cluster.Status.Pinned != nil:
		return nil
	case p.grant.account.DeletionTimestamp != nil:
		return condition.Stalled("CloudNotAllowed", "CloudAccount %s is being deleted, and takes no new cluster", p.plane.Cloud.Account)
	case p.grant.refusal != nil:
		return p.grant.refusal
	}
	return p.checkRoutesApart(ctx)
}

func allowanceFor(account *v1alpha1.CloudAccount, namespace *corev1.Namespace, t *tenant.Tenant) (*v1alpha1.CloudAllowance, error) {
	for i, entry := range account.Spec.Allow {
		matches, err := namespaceMatches(namespace, entry.Namespaces, entry.NamespaceSelector)
		if err != nil {
			return nil, condition.Stalled("CloudNotAllowed", "CloudAccount %s has an invalid allow[%d].namespaceSelector (%v)", account.Name, i, err)
		}
		if matches && (len(entry.Clusters) == 0 || slices.Contains(entry.Clusters, t.Name)) {
			return &entry.CloudAllowance, checkRoutable(account, entry.PodCIDRs, t)
		}
	}
	return nil, condition.Stalled("CloudNotAllowed", "CloudAccount %s does not allow this cluster; an admin can add it to spec.allow there", account.Name)
}

func checkRoutable(account *v1alpha1.CloudAccount, allowed []v1alpha1.CIDR, t *tenant.Tenant) error {
	if !t.Cloud.Routes {
		return nil
	}
	if azure := account.Spec.Azure; azure != nil && azure.RouteTable.Name == "" {
		return condition.Stalled("CloudNotAllowed", "spec.cloud.routes: CloudAccount %s has no azure.routeTable; an admin can name one", account.Name)
	}
	for _, pods := range t.Network.Pods {
		if !slices.ContainsFunc(prefixesOf(allowed), func(whole netip.Prefix) bool { return whole.Bits() <= pods.Bits() && whole.Overlaps(pods) }) {
			return condition.Stalled("CloudNotAllowed", "spec.cloud.routes: CloudAccount %s allows this cluster routes within %v, and not to %s; change spec.network.podCIDRs, or an admin can add to podCIDRs there",
				account.Name, allowed, pods)
		}
	}
	return nil
}

// checkRoutesApart must be followed by the pinning of the ranges under the same lock.
func (p *pass) checkRoutesApart(ctx context.Context) error {
	if !p.plane.Cloud.Routes {
		return nil
	}
	var others v1alpha1.VirtualClusterList
	if err := p.host.List(ctx, &others, index.UsingAccount(p.plane.Cloud.Account), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var taken []netip.Prefix
	for i := range others.Items {
		taken = append(taken, routedRanges(&others.Items[i])...)
	}
	for _, pods := range p.plane.Network.Pods {
		if slices.ContainsFunc(taken, pods.Overlaps) {
			return condition.Stalled("PodRangeTaken", "spec.cloud.routes: the pod range %s overlaps that of another cluster with routes in CloudAccount %s; choose another in spec.network.podCIDRs",
				pods, p.plane.Cloud.Account).RetryIn(poolRetry)
		}
	}
	return nil
}

// routedRanges returns the pod ranges that a cluster may have routes to in its account.
func routedRanges(cluster *v1alpha1.VirtualCluster) []netip.Prefix {
	if !cluster.Spec.Cloud.Routes || cluster.Status.Pinned == nil {
		return nil
	}
	return prefixesOf(cluster.Status.Pinned.Network.PodCIDRs)
}

func prefixesOf(ranges []v1alpha1.CIDR) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range ranges {
		// The CRDs admit only ranges.
		if prefix, err := netip.ParsePrefix(string(text)); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
