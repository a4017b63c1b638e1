package pool

import (
	"strings"
	"testing"
)

func TestEntries(t *testing.T) {
	candidates := []Candidate{
		{Name: "busy", Usable: true, Tenants: 5}, {Name: "b", Usable: true}, {Name: "a", Usable: true}, {Name: "rebooting", Down: true}, {Name: "lost", Lost: true},
	}
	for _, c := range []struct {
		name, current string
		count         int
		want          string
	}{
		{"fewest tenants, then name", "", 2, "a b"},
		{"only usable nodes are new entries", "", 9, "a b busy"},
		{"growing keeps the address", "busy", 2, "busy a"},
		{"shrinking keeps the address", "busy a", 1, "busy"},
		{"shrinking keeps what works", "rebooting a", 1, "a"},
		{"a short outage moves nothing", "rebooting", 1, "rebooting"},
		{"a deleted node is replaced", "gone", 1, "a"},
		{"a lost node is replaced", "lost busy", 2, "busy a"},
		{"a lost node stays if there is no other", "lost a", 4, "a b busy lost"},
	} {
		if got := strings.Join(Entries(strings.Fields(c.current), candidates, c.count), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
