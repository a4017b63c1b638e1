package pool

import (
	"slices"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// matching is a bipartite matching of machines to the places in policies.
type matching struct {
	policies []tenant.Policy
	members  [][]Machine
}

// match offers each machine in turn. Making room never drops a machine that has a place, so the result is as
// large as any, and among those it has the earliest machines.
func match(policies []tenant.Policy, machines []Machine, allowances ...Allowance) *matching {
	m := &matching{policies: policies, members: make([][]Machine, len(policies))}
	// A policy that had no room to make will have none until something else changes.
	tried := make([]bool, len(policies))
	spent := make([]int, len(allowances))
	for _, machine := range machines {
		costs := spends(machine, allowances)
		if slices.ContainsFunc(costs, func(i int) bool { return spent[i] >= allowances[i].Left }) || !m.place(machine, tried) {
			continue
		}
		clear(tried)
		for _, i := range costs {
			spent[i]++
		}
	}
	return m
}

// spends returns the indexes of the allowances that claiming machine counts against.
func spends(machine Machine, allowances []Allowance) []int {
	var indexes []int
	for i, allowance := range allowances {
		if machine.Standing == Free && allowance.Selector.Matches(machine.Labels) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// place finds machine a place, moving others to different policies if that makes room.
func (m *matching) place(machine Machine, tried []bool) bool {
	for i, policy := range m.policies {
		if len(m.members[i]) < policy.Count && policy.Selector.Matches(machine.Labels) {
			m.members[i] = append(m.members[i], machine)
			return true
		}
	}
	for i, policy := range m.policies {
		if tried[i] || !policy.Selector.Matches(machine.Labels) {
			continue
		}
		tried[i] = true
		for j, member := range m.members[i] {
			if m.place(member, tried) {
				m.members[i][j] = machine
				return true
			}
		}
	}
	return false
}

func (m *matching) complete() bool {
	return slices.EqualFunc(m.members, m.policies, func(members []Machine, policy tenant.Policy) bool { return len(members) == policy.Count })
}

func (m *matching) counts() []int {
	counts := make([]int, len(m.members))
	for i, members := range m.members {
		counts[i] = len(members)
	}
	return counts
}

func (m *matching) machines() []Machine { return slices.Concat(m.members...) }
