// Package pool decides which machine, port and entry node goes to whom. It does no I/O.
package pool

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// Standing is how a machine relates to the tenant that is choosing. A lower one is chosen first.
type Standing int

// The standings.
const (
	// Held machines are the tenant's already.
	Held Standing = iota
	// Leaving machines were given up, but are still members of the tenant.
	Leaving
	// Free machines may be claimed.
	Free
	// Dead machines are the tenant's, and are kept only if no other will do.
	Dead
)

// Allowance limits how many of the free machines that Selector matches may be claimed.
type Allowance struct {
	Selector labels.Selector
	Left     int
}

// Machine is one that a tenant has or could have.
type Machine struct {
	Name        string
	Labels      labels.Set
	Allocatable corev1.ResourceList
	Standing    Standing
}

// Assignment is the answer to what a tenant asks of the pool.
type Assignment struct {
	// Machines are the names of those that the tenant should hold, sorted.
	Machines []string
	// Found says, for each policy, how many machines could be had for it. It is nil if every policy is met.
	Found []int
	// Lacking says how far below the floor the best machines are.
	Lacking corev1.ResourceList
}

// Met tells whether the tenant gets all that it asks for.
func (a Assignment) Met() bool { return a.Found == nil && len(a.Lacking) == 0 }

// Assign chooses machines so that every policy is met, if any choice meets them; with allowances that bind, it may
// miss such a choice. It takes preferred machines
// first, then by Standing, then by name. If the demand cannot be met, the tenant only keeps what it holds and needs,
// so that two tenants never each sit on half of what one of them could use.
func Assign(demand tenant.Machines, machines []Machine, allowances ...Allowance) Assignment {
	machines = slices.SortedFunc(slices.Values(machines), func(a, b Machine) int {
		return cmp.Or(byPreference(demand, a, b), byStanding(a, b), cmp.Compare(a.Name, b.Name))
	})

	var assignment Assignment
	chosen := match(demand.Policies, machines, allowances...)
	if !chosen.complete() && len(allowances) > 0 {
		// An allowance may have gone to a machine that another could have stood in for.
		spending := func(a, b Machine) int { return len(spends(a, allowances)) - len(spends(b, allowances)) }
		chosen = match(demand.Policies, slices.SortedStableFunc(slices.Values(machines), spending), allowances...)
	}
	if chosen.complete() {
		chosen, assignment.Lacking = reachFloor(demand, machines, chosen, allowances)
	} else {
		assignment.Found = chosen.counts()
	}
	if !assignment.Met() {
		chosen = match(demand.Policies, slices.DeleteFunc(machines, func(m Machine) bool { return m.Standing != Held && m.Standing != Dead }))
	}
	for _, machine := range chosen.machines() {
		assignment.Machines = append(assignment.Machines, machine.Name)
	}
	slices.Sort(assignment.Machines)
	return assignment
}

// order compares machines; the lesser is chosen first.
type order func(a, b Machine) int

// reachFloor tries other orders until one reaches the floor: the largest machines in each of its resources beside
// the preferred ones, then those that the tenant has, then the largest alone. Finding the best mix for several
// resources at once is a knapsack problem, which this does not try.
func reachFloor(demand tenant.Machines, machines []Machine, first *matching, allowances []Allowance) (*matching, corev1.ResourceList) {
	var withPreferred, largest []order
	for _, name := range slices.Sorted(maps.Keys(demand.Floor)) {
		bySize := func(a, b Machine) int { return b.Allocatable.Name(name, resource.DecimalSI).Cmp(a.Allocatable[name]) }
		largest = append(largest, bySize)
		withPreferred = append(withPreferred, func(a, b Machine) int { return cmp.Or(byPreference(demand, a, b), bySize(a, b)) })
	}
	chosen, short := first, lacking(demand.Floor, first.machines())
	for _, next := range slices.Concat(withPreferred, []order{byStanding}, largest) {
		if len(short) == 0 {
			break
		}
		chosen = match(demand.Policies, slices.SortedStableFunc(slices.Values(machines), next), allowances...)
		short = lacking(demand.Floor, chosen.machines())
	}
	return chosen, short
}

func byStanding(a, b Machine) int { return cmp.Compare(a.Standing, b.Standing) }

func byPreference(demand tenant.Machines, a, b Machine) int {
	rank := func(m Machine) int {
		if slices.Contains(demand.Preferred, m.Name) {
			return 0
		}
		return 1
	}
	return rank(a) - rank(b)
}

func lacking(floor corev1.ResourceList, machines []Machine) corev1.ResourceList {
	short := floor.DeepCopy()
	for name, left := range short {
		for _, machine := range machines {
			left.Sub(machine.Allocatable[name])
		}
		if short[name] = left; left.Sign() <= 0 {
			delete(short, name)
		}
	}
	return short
}
