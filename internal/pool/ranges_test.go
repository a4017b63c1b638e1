package pool

import (
	"net/netip"
	"strings"
	"testing"
)

func TestFreeRange(t *testing.T) {
	ranges := func(text string) (prefixes []netip.Prefix) {
		for field := range strings.FieldsSeq(text) {
			prefixes = append(prefixes, netip.MustParsePrefix(field))
		}
		return prefixes
	}
	for _, c := range []struct{ like, allowed, taken, want string }{
		{"10.236.0.0/16", "10.128.0.0/12", "", "10.128.0.0/16"},
		{"10.236.0.0/16", "10.128.0.0/12", "10.128.0.0/15 10.130.7.0/24", "10.131.0.0/16"},
		{"10.236.0.0/16", "fd00::/8 10.1.0.0/20", "", "10.1.0.0/20"},
		{"10.236.0.0/16", "10.128.0.0/12 172.16.0.0/12", "10.0.0.0/8", "172.16.0.0/16"},
		{"10.236.0.0/16", "255.254.0.0/15", "255.254.0.0/16 255.255.0.0/16", ""},
		{"fd00:10:236::/56", "10.0.0.0/8 fd00::/8", "fd00::/9", "fd80::/56"},
		{"fd00:10:236::/56", "10.0.0.0/8", "", ""},
	} {
		got, found := FreeRange(netip.MustParsePrefix(c.like), ranges(c.allowed), ranges(c.taken))
		if found != (c.want != "") || found && got.String() != c.want {
			t.Errorf("%+v: got %s, %v", c, got, found)
		}
	}
}
