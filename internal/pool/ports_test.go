package pool

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

func TestParsePorts(t *testing.T) {
	for file, want := range map[string][]int32{
		"portsPool: [02000]": {2000},
		"# a comment\nportsPool:\n  - 33002\n  - 33001\nclusterPorts: []\n":   {33002, 33001},
		"\uFEFFportspool:\r\n- 1024 - 1026\r\n- '49151'\r\n- 1025\r\n---\r\n": {1024, 1025, 1026, 49151},
	} {
		if got, err := ParsePorts([]byte(file)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %v, %v; want %v", file, got, err, want)
		}
	}
	for file, want := range map[string]string{
		"":                                     "lists no port",
		"portPool: [2000]":                     "portPool",
		"portsPool: 2000":                      "line 1: portsPool must hold a list",
		"portsPool:\n- 2000\n- 1023":           `line 3: portsPool[1]: "1023"`,
		"portsPool: [49152]":                   `"49152"`,
		"portsPool: [2000.5]":                  `"2000.5"`,
		"portsPool: [3000-2000]":               `"3000-2000"`,
		"portsPool: [2000 2001]":               `"2000 2001"`,
		"portsPool: [2000]\nportspool: [3000]": "the same key",
	} {
		if _, err := ParsePorts([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %s", file, err, want)
		}
	}
}

func TestAssignPorts(t *testing.T) {
	ports := func(p ...int32) tenant.Ports {
		return tenant.Ports{APIServer: p[0], TunnelAgent: p[1], TunnelServer: p[2], TunnelHealth: p[3], TunnelAdmin: p[4]}
	}
	var none tenant.Ports
	for _, c := range []struct {
		name    string
		current tenant.Ports
		fixed   int32
		taken   []int32
		want    tenant.Ports
		err     error
	}{
		{"in the pool's order, past what is taken", none, 0, []int32{2}, ports(1, 3, 4, 5, 6), nil},
		{"ports that have left the pool stay", ports(11, 12, 13, 14, 15), 0, nil, ports(11, 12, 13, 14, 15), nil},
		{"gaps are filled", ports(1, 0, 2, 0, 3), 0, nil, ports(1, 4, 2, 5, 3), nil},
		{"a fixed port outside the pool", none, 6443, nil, ports(6443, 1, 2, 3, 4), nil},
		{"a fixed port is not given twice", none, 2, nil, ports(2, 1, 3, 4, 5), nil},
		{"a fixed port displaces the tenant's own", ports(1, 2, 3, 4, 5), 3, nil, ports(3, 2, 6, 4, 5), nil},
		{"a fixed port that is taken", ports(1, 2, 3, 4, 5), 7, []int32{7}, ports(1, 2, 3, 4, 5), ErrPortTaken},
		{"all or nothing", none, 0, []int32{1, 2, 3}, none, ErrPoolExhausted},
	} {
		if got, err := AssignPorts(c.current, c.fixed, span(1, 7), sets.New(c.taken...).Has); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %v, %v; want %v, %v", c.name, got, err, c.want, c.err)
		}
	}
}

func TestTheDefaultPoolServes200Tenants(t *testing.T) {
	taken := sets.New[int32]()
	for i := range 200 {
		ports, err := AssignPorts(tenant.Ports{}, 0, DefaultPorts(), taken.Has)
		for _, port := range ports.Map() {
			taken.Insert(port)
		}
		if err != nil || taken.Len() != 5*(i+1) {
			t.Fatalf("tenant %d got %v, %v", i, ports, err)
		}
	}
}
