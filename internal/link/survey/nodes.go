package survey

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Nodes returns the ClusterNodes of those that take part, without roles.
func (n Networks) Nodes(cluster string, options v1alpha1.ClusterLinkOptions, nodes []corev1.Node) (described []v1alpha1.ClusterNode, _ error) {
	addressesOf, err := addressMethod(options.AutodetectionMethod)
	if err != nil {
		return nil, err
	}
	chosen := slices.ContainsFunc(nodes, func(node corev1.Node) bool { return takesPart(&node) && node.Labels[v1alpha1.LabelGateway] == "true" })
	for i := range nodes {
		node := &nodes[i]
		if !takesPart(node) {
			continue
		}
		spec := v1alpha1.ClusterNodeSpec{ClusterName: cluster, NodeName: node.Name, InterfaceName: interfaceOf(options, node.Name)}
		for _, address := range slices.Backward(addressesOf(node)) {
			if address.Is4() {
				spec.IP = address.String()
			} else {
				spec.IP6 = address.String()
			}
		}
		texts := node.Spec.PodCIDRs
		if len(n.Blocks) > 0 {
			texts = n.Blocks[node.Name]
		}
		pods, _ := plan.ParseRanges(texts...) // Without ranges its pods are reached by way of the gateway.
		spec.PodCIDRs = plan.Texts(pods)
		described = append(described, v1alpha1.ClusterNode{
			ObjectMeta: metav1.ObjectMeta{Name: plan.NodeName(cluster, node.Name), Labels: map[string]string{v1alpha1.LabelCluster: cluster}},
			Spec:       spec, Status: v1alpha1.ClusterNodeStatus{Ready: hostnode.Ready(node), GatewayRank: rank(node, chosen)},
		})
	}
	return described, nil
}

func takesPart(node *corev1.Node) bool {
	return !hostnode.Leaf(node) && node.Labels[v1alpha1.LabelExclude] != "true" && node.Labels[corev1.LabelOSStable] != "windows"
}

// rank prefers a node whose loss leaves the control plane to replace it, and then one that no tenant will take away.
func rank(node *corev1.Node, onlyChosen bool) int64 {
	switch label := node.Labels[v1alpha1.LabelGateway]; {
	case !hostnode.Ready(node) || node.Spec.Unschedulable || label == "false" || onlyChosen && label != "true":
		return 0
	case metav1.HasLabel(node.ObjectMeta, controlPlaneLabel):
		return 1
	case node.Labels[v1alpha1.LabelNodeState] == string(v1alpha1.NodeFree):
		return 2
	}
	return 3
}

func interfaceOf(options v1alpha1.ClusterLinkOptions, node string) string {
	name := options.DefaultNICName
	if i := slices.IndexFunc(options.NICNodeNames, func(nic v1alpha1.NICNodeNames) bool { return slices.Contains(nic.NodeName, node) }); i >= 0 {
		name = options.NICNodeNames[i].InterfaceName
	}
	if name == "*" {
		return ""
	}
	return name
}

func addressMethod(method string) (func(*corev1.Node) []netip.Addr, error) {
	list, byRange := strings.CutPrefix(method, "cidr=")
	if !byRange {
		kind := corev1.NodeInternalIP
		if method == "kubernetes-external-ip" {
			kind = corev1.NodeExternalIP
		}
		return func(node *corev1.Node) []netip.Addr { return hostnode.Addresses(node.Status.Addresses, kind) }, nil
	}
	ranges, err := plan.ParseRanges(netrange.Split(list)...)
	if err != nil {
		return nil, condition.Stalled("InvalidOptions", "spec.clusterLinkOptions.autodetectionMethod: %v", err)
	}
	return func(node *corev1.Node) []netip.Addr {
		return slices.DeleteFunc(hostnode.IPs(node.Status.Addresses), func(address netip.Addr) bool {
			return !netrange.Within(netip.PrefixFrom(address, address.BitLen()), ranges...)
		})
	}, nil
}
