// Package hostnode reads what the controllers need from the host's Nodes.
package hostnode

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Addresses returns the IP addresses in list that have one of these types.
func Addresses(list []corev1.NodeAddress, kinds ...corev1.NodeAddressType) []netip.Addr {
	var addresses []netip.Addr
	for _, entry := range list {
		if address, err := netip.ParseAddr(entry.Address); err == nil && slices.Contains(kinds, entry.Type) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// IPs returns all IP addresses in list.
func IPs(list []corev1.NodeAddress) []netip.Addr {
	return Addresses(list, corev1.NodeInternalIP, corev1.NodeExternalIP)
}

// PodIP returns the address that a pod on node's own network has.
func PodIP(node *corev1.Node) netip.Addr {
	list := node.Status.Addresses
	return cmp.Or(slices.Concat(Addresses(list, corev1.NodeInternalIP), Addresses(list, corev1.NodeExternalIP))...)
}

// OfFamily returns the first of addresses that has the IP family of like.
func OfFamily(addresses []netip.Addr, like netip.Addr) (netip.Addr, bool) {
	for _, address := range addresses {
		if address.Is4() == like.Is4() {
			return address, true
		}
	}
	return netip.Addr{}, false
}

// Ready tells whether node's kubelet is healthy.
func Ready(node *corev1.Node) bool { return condition.NodeReady(node).Status == corev1.ConditionTrue }

// Leaf tells that node stands for another cluster, and is no machine.
func Leaf(node *corev1.Node) bool { return node.Labels[v1alpha1.LeafNode] == "true" }

// WithoutLeaves returns a copy of nodes that has only machines.
func WithoutLeaves(nodes []corev1.Node) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool { return Leaf(&node) })
}

// PodPatience is how long past its grace period a pod is waited for.
const PodPatience = 15 * time.Second

// MayStillRun gives up on a pod in the end: one on a node that is down stays for as long as the Node does.
func MayStillRun(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil || time.Since(pod.DeletionTimestamp.Time) < PodPatience
}

// Changed passes over heartbeats and the other updates of a Node that no decision depends on.
func Changed() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*corev1.Node), e.ObjectNew.(*corev1.Node)
		wasReady, isReady := condition.NodeReady(before), condition.NodeReady(after)
		return wasReady.Status != isReady.Status || wasReady.Message != isReady.Message ||
			!maps.Equal(before.Labels, after.Labels) ||
			!equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
			!slices.Equal(before.Status.Addresses, after.Status.Addresses) ||
			!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) ||
			before.Status.NodeInfo.KubeletVersion != after.Status.NodeInfo.KubeletVersion
	}}
}
