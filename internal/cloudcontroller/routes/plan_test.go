package routes

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestPlanRoutesOnlyWhatANodeMayHave(t *testing.T) {
	document := cloudconfig.Document{Cluster: cloud.Cluster{
		Allowance: &v1alpha1.CloudAllowance{},
		PodCIDRs:  []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd00::/48")},
	}}
	var nodes []*corev1.Node
	add := func(name string, created int64, cidrs ...string) {
		nodes = append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)}, Spec: corev1.NodeSpec{PodCIDRs: cidrs}})
		if name != "stranger" {
			document.Machines = append(document.Machines, cloud.Machine{Name: name, ProviderID: "id"})
		}
	}
	add("a-younger", 3, "10.244.0.0/23", "fd00:0:0:2::/64")
	add("older", 2, "10.244.1.0/24", "fd00:0:0:1::/64")
	add("stranger", 1, "10.244.1.0/24")
	add("wide", 1, "10.244.0.0/15")
	add("outside", 1, "10.9.0.0/24")
	add("rangeless", 1)

	routes, refusals := plan(live.NewState(document, nil), nodes)
	got := map[string]string{}
	for _, route := range routes {
		got[route.Destination.String()] = route.Node.Name
	}
	for name, err := range refusals {
		got[name] = fmt.Sprint(err)
	}
	if diff := cmp.Diff(map[string]string{
		"10.244.1.0/24": "older", "fd00:0:0:1::/64": "older", "fd00:0:0:2::/64": "a-younger",
		"a-younger": "10.244.0.0/23 overlaps 10.244.1.0/24 of the older Node older",
		"stranger":  "10.244.1.0/24 gets no route, since the Node is none of the cluster's machines",
		"wide":      "10.244.0.0/15 is outside the cluster's pod ranges [10.244.0.0/16 fd00::/48]",
		"outside":   "10.9.0.0/24 is outside the cluster's pod ranges [10.244.0.0/16 fd00::/48]",
	}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
