package pool

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestParseVIPs(t *testing.T) {
	for file, want := range map[string]string{
		"":                          "[]",
		"# none yet\nvipPool:\n":    "[]",
		"vipPool: [192.0.2.8/30]":   "[192.0.2.9 192.0.2.10]",
		"vipPool: [192.0.2.9/31]":   "[192.0.2.8 192.0.2.9]",
		"vipPool: [2001:DB8::/126]": "[2001:db8::1 2001:db8::2 2001:db8::3]",
		"\uFEFFvippool:\r\n- 192.0.2.255 - 192.0.3.0 \r\n- ' 192.0.2.1'\r\n---\r\n": "[192.0.2.255 192.0.3.0 192.0.2.1]",
	} {
		if got, err := ParseVIPs([]byte(file)); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gives %v, %v; want %s", file, got, err, want)
		}
	}
	for file, want := range map[string]string{
		"vipPools: [192.0.2.1]":                "vipPools",
		"vipPool: 192.0.2.1":                   "line 1: vipPool must hold a list",
		"- 192.0.2.1":                          "expected keys and values",
		"vipPool: [192.0.2.9-192.0.2.1]":       `"192.0.2.9-192.0.2.1"`,
		"vipPool: [192.0.2.1-9]":               `"192.0.2.1-9"`,
		"vipPool: ['192.0.2.1-2001:db8::1']":   `"192.0.2.1-2001:db8::1"`,
		"vipPool:\n- 127.0.0.1":                `line 2: vipPool[0]: "127.0.0.1"`,
		"vipPool: [224.0.0.18]":                `"224.0.0.18"`,
		"vipPool: ['2001:db8::1%a b']":         "2001:db8::1%a b",
		"vipPool: ['2001:db8::/64']":           "limit of 65536",
		"vipPool: []\nVIPPool: [192.0.2.1]":    "the same key",
		"vipPool: []\n---\nvipPool: [1.1.1.1]": "document",
	} {
		if _, err := ParseVIPs([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %s", file, err, want)
		}
	}
}

func TestAssignVIP(t *testing.T) {
	addresses := func(hosts ...byte) (all []netip.Addr) {
		for _, host := range hosts {
			all = append(all, netip.AddrFrom4([4]byte{192, 0, 2, host}))
		}
		return all
	}
	for _, c := range []struct {
		name           string
		choices, taken []netip.Addr
		want           []netip.Addr
		err            error
	}{
		{"the first that is free", nil, addresses(1), addresses(2), nil},
		{"the first choice that is offered and free", addresses(9, 3, 2, 1), addresses(3), addresses(2), nil},
		{"a choice outside the pool", addresses(9), nil, nil, ErrVIPNotOffered},
		{"a choice that another has", addresses(2), addresses(2), nil, ErrVIPsTaken},
		{"none left", nil, addresses(1, 2, 3), nil, ErrVIPsTaken},
	} {
		got, err := AssignVIP(c.choices, addresses(1, 2, 3), func(address netip.Addr) bool { return slices.Contains(c.taken, address) })
		if !errors.Is(err, c.err) || err == nil && got != c.want[0] {
			t.Errorf("%s: got %v, %v; want %v, %v", c.name, got, err, c.want, c.err)
		}
	}
}

func TestHolders(t *testing.T) {
	// After the name: + is well, h a holder, m the master.
	for given, want := range map[string]string{
		"":                  "",
		"a":                 "",
		"d+ c+ b+ a":        "b c d",
		"a+ b+h c+hm d+h":   "c b d",
		"a+h bhm":           "b a",
		"a+ b+h chm d+h":    "b a d",
		"a+ c+h":            "c a",
		"a+hm b+hm c+h d+h": "a b c",
	} {
		var contenders []Contender
		for text := range strings.FieldsSeq(given) {
			has := func(mark string) bool { return strings.Contains(text[1:], mark) }
			contenders = append(contenders, Contender{Name: text[:1], Well: has("+"), Holder: has("h"), Master: has("m")})
		}
		if got := strings.Join(Holders(contenders), " "); got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}
