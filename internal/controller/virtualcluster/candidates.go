package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// spareCandidates is how many machines beyond those that a tenant wants are tried before the whole pool is.
const spareCandidates = 32

// candidates returns the machines to choose from, by name, and fills p.quotas. The caller holds p.claims.
func (p *pass) candidates(ctx context.Context, demand tenant.Machines, held []v1alpha1.GlobalNode) ([]v1alpha1.GlobalNode, error) {
	var quotas v1alpha1.MachineQuotaList
	all, err := index.Scan(ctx, p.host, &v1alpha1.GlobalNode{}, &v1alpha1.GlobalNodeList{})
	if err := errors.Join(err, p.host.List(ctx, &quotas)); err != nil {
		return nil, err
	}
	// Without these, machines are taken in the order of their names, so the first that will do are the best.
	if len(quotas.Items)+len(demand.Preferred)+len(demand.Floor) == 0 && p.cluster.Spec.ReplaceDeadMachinesAfter == nil {
		if first := p.firstLendable(all, held); pool.Assign(demand, p.offer(first)).Met() {
			return first, nil
		}
	}
	machines := firstByName(all, len(all))
	if err := p.readQuotas(ctx, quotas.Items, machines); err != nil || len(p.allowances()) == 0 {
		return machines, err
	}
	return machines, p.compete()
}

// firstLendable adds to held the machines that have failed the tenant, and the first that it could claim.
func (p *pass) firstLendable(all []*v1alpha1.GlobalNode, held []v1alpha1.GlobalNode) []v1alpha1.GlobalNode {
	var lendable, failed []*v1alpha1.GlobalNode
	for _, machine := range all {
		if join := machine.Status.FailedJoin; join != nil && join.ClaimRef.UID == p.cluster.UID {
			failed = append(failed, machine)
		}
		if machine.Spec.ClaimRef == nil && meta.IsStatusConditionTrue(machine.Status.Conditions, v1alpha1.ConditionLendable) {
			lendable = append(lendable, machine)
		}
	}
	machines := slices.Concat(held, firstByName(failed, len(failed)), firstByName(lendable, tenant.MachinesWanted(p.cluster.Spec)+spareCandidates))
	slices.SortStableFunc(machines, byName)
	return slices.CompactFunc(machines, func(a, b v1alpha1.GlobalNode) bool { return a.Name == b.Name })
}

// firstByName sorts machines, and copies the first.
func firstByName(machines []*v1alpha1.GlobalNode, count int) []v1alpha1.GlobalNode {
	slices.SortFunc(machines, func(a, b *v1alpha1.GlobalNode) int { return cmp.Compare(a.Name, b.Name) })
	first := make([]v1alpha1.GlobalNode, min(count, len(machines)))
	for i := range first {
		first[i] = *machines[i]
	}
	return first
}
