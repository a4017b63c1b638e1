package alibaba

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const membersPerCall = 20

// memberWrite is one call. It either reweighs, or adds and removes in one step.
type memberWrite struct {
	group                *group
	add, remove, reweigh []member
}

func (o owner) has(m member) bool { return o.owns(m.Description) }

func (g *group) hasOutsiders(o owner) bool {
	return slices.ContainsFunc(g.members, func(m member) bool { return !o.has(m) })
}

func (g *group) membersOf(o owner) []member {
	return slices.DeleteFunc(slices.Clone(g.members), func(m member) bool { return !o.has(m) })
}

// planGroups keeps within the balancer's quota of backends wherever the result does: groups that shrink come first, and
// members are swapped. A group that is being replaced serves until its successor does, unless the balancer is atQuota
// and emptying the one is sure to make room for the other.
func (p *plan) planGroups(o owner, wanted []wantedGroup, b *balancer, atQuota bool) error {
	p.groups = map[frontend]*group{}
	var changes [][]memberWrite
	for _, want := range wanted {
		g, err := want.find(o, b)
		if err != nil {
			return err
		}
		for _, f := range want.frontends {
			p.groups[f] = g
		}
		changes = append(changes, planMembers(o, g, want.members))
	}
	slices.SortStableFunc(changes, func(a, b []memberWrite) int { return cmp.Compare(growth(a), growth(b)) })
	writes := slices.Concat(changes...)

	surplus := 0
	for _, g := range b.groups {
		if !p.uses(g) {
			surplus += len(g.membersOf(o))
		}
	}
	p.planUnwanted(o, b, atQuota && growth(writes) <= surplus)
	p.members = append(p.members, writes...)
	return nil
}

func (p *plan) uses(g *group) bool {
	for _, used := range p.groups {
		if used == g {
			return true
		}
	}
	return false
}

// planUnwanted retires the groups that have something of the Service's and serve none of its ports.
func (p *plan) planUnwanted(o owner, b *balancer, emptyFirst bool) {
	for _, g := range b.groups {
		if p.uses(g) || !o.owns(g.name) && !slices.ContainsFunc(g.members, o.has) {
			continue
		}
		p.retire = append(p.retire, g)
		if emptyFirst {
			p.members = append(p.members, planMembers(o, g, nil)...)
		}
	}
}

func (want wantedGroup) find(o owner, b *balancer) (*group, error) {
	if want.joins == "" {
		// Of two with one name, the one that serves stays.
		return cmp.Or(
			find(b.groups, func(g *group) bool { return g.name == want.mark && g.inUse(b) }),
			find(b.groups, func(g *group) bool { return g.name == want.mark }),
			&group{name: want.mark},
		), nil
	}
	g := b.group(want.joins)
	switch {
	case g == nil:
		return nil, cloud.Refuse("%svgroup-port: the load balancer %s has no group %s", annotationPrefix, b.id, want.joins)
	case o.owns(g.name) || o.yields(g.name):
		return nil, cloud.Refuse("%svgroup-port: the group %s belongs to a Service, and goes with it", annotationPrefix, g.id)
	}
	return g, nil
}

func growth(writes []memberWrite) (n int) {
	for _, write := range writes {
		n += len(write.add) - len(write.remove)
	}
	return n
}

// planMembers touches only members with the owner's mark. Between its writes the group is never larger than both before
// and after, and never smaller.
func planMembers(o owner, g *group, want []member) (writes []memberWrite) {
	present, wanted := map[target]member{}, sets.New[target]()
	for _, m := range g.members {
		present[m.target] = m
	}
	var add, reweigh []member
	for _, m := range want {
		wanted.Insert(m.target)
		if have, found := present[m.target]; !found {
			add = append(add, m)
		} else if o.has(have) && have != m {
			reweigh = append(reweigh, m)
		}
	}
	remove := slices.DeleteFunc(g.membersOf(o), func(m member) bool { return wanted.Has(m.target) })
	for len(add)+len(remove) > 0 || g.id == "" && len(writes) == 0 {
		adds, removes := min(len(add), membersPerCall), min(len(remove), membersPerCall)
		writes = append(writes, memberWrite{group: g, add: add[:adds], remove: remove[:removes]})
		add, remove = add[adds:], remove[removes:]
	}
	for members := range slices.Chunk(reweigh, membersPerCall) {
		writes = append(writes, memberWrite{group: g, reweigh: members})
	}
	return writes
}

// result returns the members that the group has after the write.
func (w memberWrite) result() []member {
	dropped := sets.New[target]()
	for _, m := range slices.Concat(w.remove, w.reweigh) {
		dropped.Insert(m.target)
	}
	kept := slices.DeleteFunc(slices.Clone(w.group.members), func(m member) bool { return dropped.Has(m.target) })
	return slices.Concat(kept, w.add, w.reweigh)
}
