package survey

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type options = v1alpha1.ClusterLinkOptions

func TestDiscover(t *testing.T) {
	answers := map[string]string{
		"kubeadm-config": `{"data": {"ClusterConfiguration": "networking:\r\n  podSubnet: \"10.244.0.0/16, FD00:0010::/56\"\r\n  serviceSubnet: 10.96.0.0/12\r\n"}}`,
		"servicecidrs":   `{"items": [{"spec": {"cidrs": ["10.96.0.0/12"]}}, {"spec": {"cidrs": ["10.96.0.0/16", "10.50.0.0/16"]}}]}`,
		"calico-node":    `{"spec": {"template": {"spec": {"containers": [{"env": [{"name": "IP", "value": "autodetect"}]}]}}}}`,
		"ippools":        `{"items": [{"spec": {"cidr": "192.168.0.0/16"}}]}`,
		"blockaffinities": `{"items": [{"spec": {"cidr": "192.168.1.0/26", "node": "a", "state": "confirmed", "deleted": "false"}},
			{"spec": {"cidr": "192.168.2.0/26", "node": "a", "state": "pending"}}, {"spec": {"cidr": "192.168.3.0/26", "node": "b", "state": "confirmed", "deleted": "true"}}]}`,
	}
	for _, test := range []struct {
		has     string
		options options
		want    string
	}{
		{"kubeadm-config", options{CNI: "calico"}, "[10.244.0.0/16 fd00:10::/56] [10.96.0.0/12] map[] <nil>"},
		{"kubeadm-config servicecidrs ippools blockaffinities", options{CNI: "flannel"}, "[10.244.0.0/16 fd00:10::/56] [10.50.0.0/16 10.96.0.0/12] map[] <nil>"},
		{"kubeadm-config ippools blockaffinities", options{CNI: "Calico", UseIPPool: true}, "[192.168.0.0/16] [10.96.0.0/12] map[a:[192.168.1.0/26]] <nil>"},
		{"kubeadm-config", options{ServiceCIDRs: []v1alpha1.LinkRange{"fd00:0:0::1/112"}}, "[10.244.0.0/16 fd00:10::/56] [fd00::/112]"},
		{"kubeadm-config blockaffinities calico-node", options{CNI: "calico"}, "set IP_AUTODETECTION_METHOD"},
		{"servicecidrs", options{}, "set spec.clusterLinkOptions.podCIDRs"},
		{"", options{PodCIDRs: []v1alpha1.LinkRange{"10.1.0.0/16"}}, "set spec.clusterLinkOptions.serviceCIDRs"},
		{"kubeadm-config", options{UseIPPool: true}, "no IPPool"},
		{"", options{PodCIDRs: []v1alpha1.LinkRange{"10.1.0.0/99"}}, `"10.1.0.0/99" is not a range`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if name := path.Base(r.URL.Path); strings.Contains(test.has, name) {
				_, _ = io.WriteString(w, answers[name])
			} else {
				http.NotFound(w, r)
			}
		}))
		found, err := Discover(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}).CoreV1().RESTClient(), test.options)
		if server.Close(); err == nil {
			err = found.Lack()
		}
		if got := fmt.Sprintln(found.Pods.CIDRs, found.Services.CIDRs, found.Blocks, err); !strings.Contains(got, test.want) {
			t.Errorf("with %q and %+v: got %s, want %s", test.has, test.options, got, test.want)
		}
	}
}

func TestNodes(t *testing.T) {
	node := func(name string, labels ...string) corev1.Node {
		n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}, Spec: corev1.NodeSpec{PodCIDRs: []string{"10.1.0.0/24"}}}
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			n.Labels[key] = value
		}
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		n.Status.Addresses = []corev1.NodeAddress{
			{Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeExternalIP, Address: "203.0.113.1"},
			{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeInternalIP, Address: "198.51.100.1"}, {Type: corev1.NodeInternalIP, Address: "2001:DB8:0::1"},
		}
		return n
	}
	cordoned := node("cordoned")
	cordoned.Spec.Unschedulable = true
	for _, test := range []struct {
		options  options
		networks Networks
		nodes    []corev1.Node
		want     string
	}{
		{nodes: []corev1.Node{node("a"), node("leaf", "kosmos.io/node=true"), node("out", "kosmos.io/exclude=true")}, want: "a.east 192.0.2.1 2001:db8::1 [10.1.0.0/24]  3;"},
		{options{AutodetectionMethod: "kubernetes-external-ip", DefaultNICName: "eth1"}, Networks{}, []corev1.Node{node("a", "kosmos-io/state=free")}, "a.east 203.0.113.1  [10.1.0.0/24] eth1 2;"},
		{
			options{AutodetectionMethod: "cidr=198.51.0.0/16", DefaultNICName: "*", NICNodeNames: []v1alpha1.NICNodeNames{{InterfaceName: "bond0", NodeName: []string{"a"}}}},
			Networks{Blocks: map[string][]string{"a": {"10.2.0.0/26"}}}, []corev1.Node{node("a", controlPlaneLabel), cordoned},
			"a.east 198.51.100.1  [10.2.0.0/26] bond0 1;cordoned.east 198.51.100.1  []  0;",
		},
		{options{AutodetectionMethod: "cidr=10.0.0.0/8"}, Networks{}, []corev1.Node{node("a"), node("b", "kosmos.io/gateway=true")}, "a.east   [10.1.0.0/24]  0;b.east   [10.1.0.0/24]  3;"},
	} {
		described, err := test.networks.Nodes("east", test.options, test.nodes)
		var got string
		for _, n := range described {
			got += fmt.Sprintf("%s %s %s %v %s %d;", n.Name, n.Spec.IP, n.Spec.IP6, n.Spec.PodCIDRs, n.Spec.InterfaceName, n.Status.GatewayRank)
		}
		if err != nil || got != test.want {
			t.Errorf("got %q, want %q: %v", got, test.want, err)
		}
	}
}
