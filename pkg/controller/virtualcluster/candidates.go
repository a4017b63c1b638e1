package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/pool"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

// spareCandidates is how many machines beyond those that a tenant wants are tried before the whole pool is.
const spareCandidates = 32

// candidates returns the machines to choose from, by name, and fills p.quotas. The caller holds p.claims.
func (p *pass) candidates(ctx context.Context, demand tenant.Machines, held []v1alpha1.GlobalNode) ([]v1alpha1.GlobalNode, error) {
	var quotas v1alpha1.MachineQuotaList
	if err := p.host.List(ctx, &quotas); err != nil {
		return nil, err
	}
	// Without these, machines are taken in the order of their names, so the first that will do are the best.
	if len(quotas.Items)+len(demand.Preferred)+len(demand.Floor) == 0 && p.cluster.Spec.ReplaceDeadMachinesAfter == nil {
		if first, err := p.firstLendable(ctx, held); err != nil || pool.Assign(demand, p.offer(first)).Met() {
			return first, err
		}
	}
	var all v1alpha1.GlobalNodeList
	if err := p.host.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	machines := firstByName(all.Items, len(all.Items))
	if err := p.readQuotas(ctx, quotas.Items, machines); err != nil || len(p.allowances()) == 0 {
		return machines, err
	}
	return machines, p.compete()
}

// firstLendable adds to held the machines that have failed the tenant, and the first that it could claim.
func (p *pass) firstLendable(ctx context.Context, held []v1alpha1.GlobalNode) ([]v1alpha1.GlobalNode, error) {
	var lendable, failed v1alpha1.GlobalNodeList
	err := errors.Join(p.host.List(ctx, &lendable, index.Lendable(), client.UnsafeDisableDeepCopy),
		p.host.List(ctx, &failed, index.FailedToJoin(p.cluster.UID), client.UnsafeDisableDeepCopy))
	machines := slices.Concat(held, failed.Items, firstByName(lendable.Items, tenant.MachinesWanted(p.cluster.Spec)+spareCandidates))
	slices.SortStableFunc(machines, byName)
	return slices.CompactFunc(machines, func(a, b v1alpha1.GlobalNode) bool { return a.Name == b.Name }), err
}

// firstByName sorts pointers, since a GlobalNode is large.
func firstByName(machines []v1alpha1.GlobalNode, count int) []v1alpha1.GlobalNode {
	order := make([]*v1alpha1.GlobalNode, len(machines))
	for i := range machines {
		order[i] = &machines[i]
	}
	slices.SortFunc(order, func(a, b *v1alpha1.GlobalNode) int { return cmp.Compare(a.Name, b.Name) })
	first := make([]v1alpha1.GlobalNode, min(count, len(order)))
	for i := range first {
		first[i] = *order[i]
	}
	return first
}
