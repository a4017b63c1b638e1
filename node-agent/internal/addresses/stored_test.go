package addresses

import (
	"net/netip"
	"testing"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

func TestOpensFormat1(t *testing.T) {
	got, err := durable.Load[Set]("testdata/format-1/addresses.json", recordVersion)
	if want := (Set{LocalDNS: netip.MustParseAddr("169.254.20.10"), VirtualIP: netip.MustParseAddr("192.0.2.200")}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}
