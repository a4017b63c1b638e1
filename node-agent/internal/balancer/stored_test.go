package balancer

import (
	"slices"
	"testing"
)

func TestOpensFormat1(t *testing.T) {
	b := &balancer{record: "testdata/format-1/balancer.json"}
	if got := b.candidates(t.Context()); !slices.Equal(got, []string{"192.0.2.11:20000", "[2001:db8::14]:20000"}) {
		t.Errorf("got %q", got)
	}
}
