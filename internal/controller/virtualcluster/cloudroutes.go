package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// pinCloud keeps a new tenant from starting unless its account admits it, and settles its routes: neither can be
// corrected afterwards. The addresses must be locked until pinned is saved.
func (p *pass) pinCloud(ctx context.Context, pinned *v1alpha1.Pinned) error {
	spec, grant := p.cluster.Spec, &p.grant
	switch {
	case grant.account.DeletionTimestamp != nil:
		return condition.Stalled("CloudNotAllowed", "CloudAccount %s is being deleted, and takes no new cluster", grant.Account)
	case grant.refusal != nil:
		return grant.refusal
	}
	routes := ptr.Deref(spec.Cloud.Routes, pinned.Network.PodNetwork == v1alpha1.PodNetworkRouted && len(grant.allowance.PodCIDRs) > 0)
	if pinned.Cloud = (v1alpha1.Cloud{Account: grant.Account, Routes: &routes}); !routes {
		return nil
	}
	taken, err := p.rangesInTable(ctx)
	if err != nil {
		return err
	}
	pods := tenant.Prefixes(pinned.Network.PodCIDRs)
	if chosen := len(spec.Network.PodCIDRs) > 0 || spec.KubeInKubeConfig.ClusterCIDR != "" || p.heritage.pinned != nil; !chosen {
		for i, like := range pods {
			var found bool
			if pods[i], found = pool.FreeRange(like, tenant.Prefixes(grant.allowance.PodCIDRs), slices.Concat(taken, tenant.Prefixes(pinned.Network.ServiceCIDRs))); !found {
				return condition.Stalled("PodRangeTaken", "CloudAccount %s has no free pod range like %s for this cluster; an admin can add to podCIDRs there",
					grant.Account, like).RetryIn(poolRetry)
			}
			pinned.Network.PodCIDRs[i] = v1alpha1.CIDR(pods[i].String())
		}
	}
	for _, own := range pods {
		if slices.ContainsFunc(taken, own.Overlaps) {
			return condition.Stalled("PodRangeTaken", "spec.network.podCIDRs: %s overlaps the range of another cluster in the same route table; choose another, or leave the field out",
				own).RetryIn(poolRetry)
		}
	}
	return grant.checkRoutable(pods)
}

func (g *grant) checkRoutable(ranges []netip.Prefix) error {
	for _, pods := range ranges {
		if routeTableOf(&g.account) == "" {
			return condition.Stalled("CloudNotAllowed", "The cluster needs routes, and CloudAccount %s has no azure.routeTable; an admin can name one", g.Account)
		}
		if !netrange.Within(pods, tenant.Prefixes(g.allowance.PodCIDRs)...) {
			return condition.Stalled("CloudNotAllowed", "CloudAccount %s allows this cluster routes within %v, and not to its pod range %s; an admin can add to podCIDRs there",
				g.Account, g.allowance.PodCIDRs, pods)
		}
	}
	return nil
}

// rangesInTable returns the pod ranges that have routes where the tenant's would be, through any account, and even
// if their cluster is gone.
func (p *pass) rangesInTable(ctx context.Context) (taken []netip.Prefix, _ error) {
	var accounts v1alpha1.CloudAccountList
	var clusters v1alpha1.VirtualClusterList
	if err := errors.Join(p.host.List(ctx, &accounts, client.UnsafeDisableDeepCopy), p.host.List(ctx, &clusters, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	sharing := map[string]bool{}
	for i, account := range accounts.Items {
		if sharing[account.Name] = routeTableOf(&accounts.Items[i]) == routeTableOf(&p.grant.account); sharing[account.Name] {
			for _, mark := range account.Status.Marks {
				taken = append(taken, tenant.Prefixes(mark.PodCIDRs)...)
			}
		}
	}
	// One that has just been pinned has no mark yet.
	for i := range clusters.Items {
		if other := tenant.CloudOf(&clusters.Items[i]); sharing[other.Account] {
			taken = append(taken, other.Routed...)
		}
	}
	return taken, nil
}

// routeTableOf is the same for accounts whose routes meet, and empty for one that can have none.
func routeTableOf(account *v1alpha1.CloudAccount) string {
	if alibaba := account.Spec.Alibaba; alibaba != nil {
		return string(alibaba.VPCID)
	}
	azure := account.Spec.Azure
	if azure == nil || azure.RouteTable.Name == "" {
		return ""
	}
	return strings.ToLower(azure.SubscriptionID + "/" + string(cmp.Or(azure.RouteTable.ResourceGroup, azure.ResourceGroup)+"/"+azure.RouteTable.Name))
}
