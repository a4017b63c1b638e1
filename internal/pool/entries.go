package pool

import (
	"cmp"
	"slices"
)

// Candidate is a host node that could be a tenant's entry.
type Candidate struct {
	Name string
	// Usable tells that a new pod could start there now.
	Usable bool
	// Down tells that the node is not Ready, and Lost that this has lasted too long to wait for it.
	Down, Lost bool
	// Tenants counts those that enter there.
	Tenants int
}

// Entries chooses up to count entry nodes. Moving one changes a tenant's address, so a current one stays, in its
// place, until it is gone, or lost while another is usable. New ones are those with the fewest tenants.
func Entries(current []string, candidates []Candidate, count int) []string {
	var entries, down, lost []string
	for _, name := range current {
		switch i := slices.IndexFunc(candidates, func(c Candidate) bool { return c.Name == name }); {
		case i < 0:
		case candidates[i].Lost:
			lost = append(lost, name)
		case candidates[i].Down:
			entries, down = append(entries, name), append(down, name)
		default:
			entries = append(entries, name)
		}
	}
	// When fewer are wanted, those that are down go first.
	for _, name := range down[:min(len(down), max(0, len(entries)-count))] {
		entries = slices.DeleteFunc(entries, func(entry string) bool { return entry == name })
	}
	for _, candidate := range slices.SortedFunc(slices.Values(candidates), func(a, b Candidate) int {
		return cmp.Or(a.Tenants-b.Tenants, cmp.Compare(a.Name, b.Name))
	}) {
		if candidate.Usable && !slices.Contains(current, candidate.Name) {
			entries = append(entries, candidate.Name)
		}
	}
	entries = append(entries, lost...)
	return entries[:min(count, len(entries))]
}
