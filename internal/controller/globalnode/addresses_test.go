package globalnode

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestNodeIPsFollowTheTenantsFamilies(t *testing.T) {
	listed := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.2"}}
	both := inBothFamilies(listed, []netip.Addr{netip.MustParseAddr("192.0.2.9"), netip.MustParseAddr("2001:db8::2"), netip.MustParseAddr("2001:db8::9")})
	if len(both) != 2 {
		t.Errorf("the machine has %v", both)
	}
	v4, v6 := netip.MustParsePrefix("10.77.0.0/16"), netip.MustParsePrefix("fd77::/56")
	for want, c := range map[string]struct {
		addresses []corev1.NodeAddress
		network   tenant.Network
	}{
		"[2001:db8::2 192.0.2.2] <nil>": {both, tenant.Network{Pods: []netip.Prefix{v6, v4}, Routed: true}},
		"[2001:db8::2] <nil>":           {both, tenant.Network{Pods: []netip.Prefix{v6}, Routed: true}},
		"[192.0.2.2] <nil>":             {listed, tenant.Network{Pods: []netip.Prefix{v6, v4}}},
		"pod range fd77::/56":           {listed, tenant.Network{Pods: []netip.Prefix{v4, v6}, Routed: true}},
	} {
		if got := fmt.Sprint(nodeIPs(c.addresses, c.network)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHostPorts(t *testing.T) {
	clusters := []*v1alpha1.VirtualCluster{{}, {}, {}}
	clusters[0].Spec.KubeInKubeConfig.ExternalPort = 40000
	clusters[1].Status = v1alpha1.VirtualClusterStatus{Exposure: v1alpha1.ExposureHostNetwork, PortMap: map[string]int32{"a": 33001, "b": 35000}}
	clusters[2].Status = v1alpha1.VirtualClusterStatus{Exposure: v1alpha1.ExposureNodePort, PortMap: map[string]int32{"a": 30000}}
	if got, want := hostPorts([]int32{33002, 33001}, clusters), "33001-33002,35000,40000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
