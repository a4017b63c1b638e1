package cloudsim

import (
	"errors"
	"net/netip"
	"testing"
)

func TestLoopbacksShareNoAddress(t *testing.T) {
	t.Parallel()
	seen := map[netip.Prefix]bool{}
	for range 50 { // Blocks picked blindly would all but surely collide.
		loopback, err := NewLoopback()
		must(t, err)
		t.Cleanup(func() { must(t, loopback.Close()) })
		subnet := loopback.Ranges().IPv4.Subnet
		if seen[subnet] {
			t.Errorf("two have %s", subnet)
		}
		seen[subnet] = true
	}
}

func TestAllocateFillsARangeAndReusesWhatIsReleased(t *testing.T) {
	t.Parallel()
	loopback := newRig(t, Options{}).loopback
	from := netip.PrefixFrom(loopback.Ranges().IPv4.Private.Addr(), 30)
	var last netip.Addr
	for range 3 {
		var err error
		last, err = Allocate(loopback, from)
		must(t, err)
	}
	if address, err := Allocate(loopback, from); !errors.Is(err, ErrRangeFull) {
		t.Errorf("a full range gave %s, %v", address, err)
	}
	must(t, loopback.Release(last))
	if address, err := Allocate(loopback, from); address != last {
		t.Errorf("got %s, %v; want %s", address, err, last)
	}
}

func TestLoopbackDialsOnlyIPv4Loopback(t *testing.T) {
	t.Parallel()
	loopback := newRig(t, Options{}).loopback
	if _, err := loopback.Probe(t.Context(), TCP, netip.MustParseAddrPort("[::1]:0")); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
