package virtualcluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/allow"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// quota is a MachineQuota as it applies to one namespace.
type quota struct {
	name     string
	machines labels.Selector
	// refusal says why the namespace gets none of the machines.
	refusal string
	// limit is nil if there is none.
	limit *int32
	// held counts the machines that the namespace has of these.
	held int
}

func (p *pass) readQuotas(ctx context.Context, quotas []v1alpha1.MachineQuota, machines []v1alpha1.GlobalNode) error {
	if len(quotas) == 0 {
		return nil
	}
	var namespace corev1.Namespace
	if err := p.host.Get(ctx, client.ObjectKey{Name: p.cluster.Namespace}, &namespace); err != nil {
		return err
	}
	slices.SortFunc(quotas, func(a, b v1alpha1.MachineQuota) int { return cmp.Compare(a.Name, b.Name) })
	for i := range quotas {
		q := newQuota(&quotas[i], &namespace)
		for _, machine := range machines {
			// A machine on hold has no claim, and is of no more use to the pool than one that has.
			claim, departure := machine.Spec.ClaimRef, machine.Status.Departure
			if (claim != nil && claim.Namespace == namespace.Name || departure != nil && departure.Namespace == namespace.Name) && q.covers(&machine) {
				q.held++
			}
		}
		p.quotas = append(p.quotas, q)
	}
	return nil
}

// newQuota reads a selector that is invalid as strictly as it can, so that a slip opens nothing.
func newQuota(object *v1alpha1.MachineQuota, namespace *corev1.Namespace) quota {
	q := quota{name: object.Name}
	var err error
	if q.machines, err = metav1.LabelSelectorAsSelector(cmp.Or(object.Spec.MachineSelector, &metav1.LabelSelector{})); err != nil {
		q.machines, q.refusal = labels.Everything(), fmt.Sprintf("has an invalid machineSelector (%v)", err)
		return q
	}
	for i, allowed := range object.Spec.Allow {
		matches, err := allow.Matches(namespace, allowed.Namespaces, allowed.NamespaceSelector)
		if err != nil {
			q.refusal = fmt.Sprintf("has an invalid allow[%d].namespaceSelector (%v)", i, err)
			return q
		}
		if matches {
			q.limit = allowed.MaxMachines
			return q
		}
	}
	q.refusal = "does not admit this namespace"
	return q
}

func (q quota) covers(machine *v1alpha1.GlobalNode) bool {
	return q.machines.Matches(labels.Set(machine.Spec.Labels))
}

func (p *pass) refusedByQuota(machine *v1alpha1.GlobalNode) string {
	for _, q := range p.quotas {
		if q.refusal != "" && q.covers(machine) {
			return "MachineQuota " + q.name + " " + q.refusal
		}
	}
	return ""
}

// limitedByQuota names a limit that may be why a free machine was not taken.
func (p *pass) limitedByQuota(machine *v1alpha1.GlobalNode) string {
	missing := tenant.MachinesWanted(p.cluster.Spec) - len(p.cluster.Status.Nodes)
	for _, q := range p.quotas {
		if q.limit != nil && machine.Spec.ClaimRef == nil && q.covers(machine) && q.held+missing > int(*q.limit) {
			return fmt.Sprintf("MachineQuota %s allows this namespace %d, and it holds %d", q.name, *q.limit, q.held)
		}
	}
	return ""
}

func (p *pass) allowances() []pool.Allowance {
	var allowances []pool.Allowance
	for _, q := range p.quotas {
		if q.limit != nil {
			allowances = append(allowances, pool.Allowance{Selector: q.machines, Left: int(*q.limit) - q.held})
		}
	}
	return allowances
}
