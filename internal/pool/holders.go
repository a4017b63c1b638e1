package pool

import (
	"cmp"
	"slices"
)

// maxHolders is enough to lose one while another is being replaced.
const maxHolders = 3

// Contender is a tenant's Node that could hold its virtual IP.
type Contender struct {
	Name string
	// Well tells that it is Ready and is not being drained.
	Well bool
	// Holder and Master tell what it is now.
	Holder, Master bool
}

// Holders chooses the Nodes that may hold a virtual IP, the master first. A change restarts keepalived on all, so
// one that is unwell stays until another can take its place.
func Holders(contenders []Contender) []string {
	rank := func(c Contender) int {
		switch {
		case c.Well && c.Holder:
			return 0
		case c.Well:
			return 1
		}
		return 2
	}
	chosen := slices.DeleteFunc(slices.Clone(contenders), func(c Contender) bool { return !c.Well && !c.Holder })
	slices.SortFunc(chosen, func(a, b Contender) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	chosen = chosen[:min(len(chosen), maxHolders)]
	if len(chosen) == 0 {
		return nil
	}
	master := max(0, slices.IndexFunc(chosen, func(c Contender) bool { return c.Master }))
	var backups []string
	for i, c := range chosen {
		if i != master {
			backups = append(backups, c.Name)
		}
	}
	slices.Sort(backups)
	return append([]string{chosen[master].Name}, backups...)
}
