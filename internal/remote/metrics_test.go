package remote

import (
	"context"
	"slices"
	"testing"
)

type countedServers []string

func (c *countedServers) Increment(_ context.Context, _, _, server string) { *c = append(*c, server) }

func TestTenantsAddNoSeries(t *testing.T) {
	var counted countedServers
	for _, server := range []string{"10.96.0.7:443", "10.96.0.1:443", "10.96.0.8:443"} {
		together{&counted, "10.96.0.1:443"}.Increment(t.Context(), "200", "GET", server)
	}
	if want := (countedServers{"other", "10.96.0.1:443", "other"}); !slices.Equal(counted, want) {
		t.Errorf("got %q, want %q", counted, want)
	}
}
