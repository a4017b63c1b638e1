package tenant_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestTheAddressForPeople(t *testing.T) {
	for want, change := range map[string]func(*tenant.Access){
		"https://192.0.2.1:20000":     func(*tenant.Access) {},
		"https://[2001:db8::1]:20000": func(a *tenant.Access) { a.Entries[0].Address = netip.MustParseAddr("2001:db8::1") },
		"https://lb.example:443":      func(a *tenant.Access) { a.Balancer = []string{"lb.example", "203.0.113.1"} },
		"https://[2001:db8::2]:443":   func(a *tenant.Access) { a.Balancer, a.Public.Host = []string{"lb.example"}, "2001:db8::2" },
		"https://192.0.2.9:20000": func(a *tenant.Access) {
			a.Balancer, a.VIP, a.Public.Host = []string{"lb.example"}, netip.MustParseAddr("192.0.2.9"), "192.0.2.9"
		},
		"https://api.example:6443": func(a *tenant.Access) { a.Public = tenant.Public{Host: "api.example", Port: 6443} },
	} {
		access := tenanttest.Access()
		if change(&access); access.URL() != want {
			t.Errorf("got %s, want %s", access.URL(), want)
		}
	}
}

func TestRefusesWhatTheCRDCannotCheck(t *testing.T) {
	for spec, want := range map[string]string{
		"dns: {zones: [{name: svc.cluster.local, forwardTo: [192.0.2.1]}]}": "spec.dns.zones[0].name",
		"dns: {upstreams: ['fe80::1%a {']}":                                 "spec.dns.upstreams[0]",
		"exposure: {loadBalancer: {annotations: {'a b': c}}}":               "spec.exposure.loadBalancer.annotations",
	} {
		if _, err := tenant.New(tenanttest.Cluster(t, "t1", spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want an error about %s", spec, err, want)
		}
	}
}
