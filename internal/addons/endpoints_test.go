package addons

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func twoEntries(change func(*tenant.Access)) tenant.Access {
	access := tenanttest.Access()
	access.Entries = append(access.Entries, tenant.Entry{Node: "host-2", Address: netip.MustParseAddr("192.0.2.2")})
	change(&access)
	return access
}

func TestServicesLeadToWhatAnswers(t *testing.T) {
	const both, second = "192.0.2.1 192.0.2.2", "192.0.2.2"
	const external, tunnel = "api-server-external-service", "konnectivity-server"
	for _, c := range []struct {
		name, mode string
		change     func(*tenant.Access)
		want       map[string]string
	}{
		{"all is well", "hostNetwork", func(*tenant.Access) {},
			map[string]string{external: both + " 20000", tunnel: both + " 20001", "kube-dns": both + " 30053"}},
		{"a replica is not ready", "hostNetwork", func(a *tenant.Access) { a.Entries[0].NoAPIServer, a.Entries[0].NoTunnel = true, true },
			map[string]string{external: second + " 20000", tunnel: second + " 20001", "kube-dns": both + " 30053"}},
		{"an empty source wipes nothing", "hostNetwork", func(a *tenant.Access) {
			a.Entries[0].NoAPIServer, a.Entries[0].NoTunnel, a.Entries[0].Down, a.Entries[1].Down = true, true, true, true
		}, map[string]string{external: both + " 20000", tunnel: both + " 20001", "kube-dns": both + " 30053"}},
		{"a node is down", "nodePort", func(a *tenant.Access) { a.Entries[0].Down = true },
			map[string]string{"kubernetes": second + " 20000", external: second + " 20000", tunnel: second + " 20001", "kube-dns": second + " 30053"}},
		{"the API server does not know its address", "hostNetwork", func(a *tenant.Access) { a.Entries[1].NotPodIP = true },
			map[string]string{"kubernetes": both + " 20000", external: both + " 20000", tunnel: both + " 20001", "kube-dns": both + " 30053"}},
		{"a balancer with only a name", "loadBalancer", func(a *tenant.Access) { a.Balancer = []string{"lb.example"} },
			map[string]string{"kubernetes": both + " 20000", external: both + " 20000", tunnel: both + " 20001", "kube-dns": both + " 30053"}},
		{"a balancer in both families, and a virtual IP", "loadBalancer", func(a *tenant.Access) {
			a.Balancer, a.VIP = []string{"lb.example", "203.0.113.1", "2001:db8::1"}, netip.MustParseAddr("192.0.2.99")
		}, map[string]string{
			"kubernetes": "203.0.113.1 443", external: "203.0.113.1 443", external + "-ipv6": "2001:db8::1 443", "api-server-virtual-ip": "203.0.113.1 443",
			tunnel: "203.0.113.1 8132", "kube-dns": both + " 30053",
		}},
	} {
		got := map[string]string{}
		for _, object := range objects(t, "kubeInKubeConfig: {apiServerServiceType: "+c.mode+"}", twoEntries(c.change)) {
			if slice, ok := object.(*discoveryac.EndpointSliceApplyConfiguration); ok {
				for _, endpoint := range slice.Endpoints {
					got[*slice.Name] += endpoint.Addresses[0] + " "
				}
				got[*slice.Name] += fmt.Sprint(*slice.Ports[0].Port)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}

func TestAnEntryThatIsDownRollsNothing(t *testing.T) {
	well, ill := twoEntries(func(*tenant.Access) {}), twoEntries(func(a *tenant.Access) { a.Entries[0].Down = true })
	if diff := cmp.Diff(pods(t, "", well), pods(t, "", ill)); diff != "" {
		t.Error(diff)
	}
	if aliases := pods(t, "", ill)["kube-proxy"].Spec.HostAliases; len(aliases) != 2 {
		t.Errorf("kube-proxy knows %d addresses, want both", len(aliases))
	}
}

func TestTheNodePortGivesWayToTheTenantsRange(t *testing.T) {
	for ports, fixed := range map[string]bool{"30000-31000": true, "40000-41000": false} {
		var got []bool
		for _, object := range apiServerServices(tenanttest.New(t, "t1", "controlPlane: {apiServer: {extraArgs: [--service-node-port-range="+ports+"]}}"), tenanttest.Access()) {
			if service, ok := object.(*coreac.ServiceApplyConfiguration); ok {
				got = append(got, service.Spec.Ports[0].NodePort != nil)
			}
		}
		if len(got) != 1 || got[0] != fixed {
			t.Errorf("with %s: got %v, want one Service with a fixed node port = %t", ports, got, fixed)
		}
	}
}

func TestKeepalivedNeverUsesMulticast(t *testing.T) {
	holders := []Holder{{"a", netip.MustParseAddr("192.0.2.11")}, {"b", netip.MustParseAddr("192.0.2.12")}}
	for _, c := range []struct {
		holders []Holder
		self    int
		want    string
	}{
		{holders, 0, "virtual_router_id 1 priority 150 advert_int 1 unicast_src_ip 192.0.2.11 unicast_peer { 192.0.2.12 }"},
		{holders, 1, "priority 125 advert_int 1 unicast_src_ip 192.0.2.12 unicast_peer { 192.0.2.11 }"},
		{holders[:1], 0, "unicast_peer { 192.0.2.0 }"},
	} {
		if got := strings.Join(strings.Fields(keepalivedConfig(netip.MustParseAddr("192.0.2.255"), c.holders, c.self)), " "); !strings.Contains(got, c.want) {
			t.Errorf("%q lacks %q", got, c.want)
		}
	}
}

func TestRollPastCountsOnlyADaemonSetsOwnNodes(t *testing.T) {
	nodes := make([]corev1.Node, 8)
	for i := range nodes {
		nodes[i].Labels = map[string]string{corev1.LabelOSStable: "linux", v1alpha1.LabelKeepalivedNode: fmt.Sprint(i < 3)}
	}
	nodes[7].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	access := twoEntries(func(a *tenant.Access) { a.VIP = netip.MustParseAddr("192.0.2.99") })
	all := append(objects(t, "", access), Keepalived(tenanttest.New(t, "t1", ""), access, nil)...)
	RollPast(all, nodes)
	got := map[string]string{}
	for _, object := range all {
		if daemonSet, ok := object.(*appsac.DaemonSetApplyConfiguration); ok {
			got[*daemonSet.Name] = daemonSet.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable.String()
		}
	}
	if got["kube-proxy"] != "3" || got["keepalived"] != "25%" {
		t.Errorf("got %v", got)
	}
}
