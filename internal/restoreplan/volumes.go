package restoreplan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubenest-io/kubenest/internal/hostnode"
)

// Apart tells that nodes can mount each of two volumes, and none both. A volume that no node can mount is lost, and a
// restore is the cure for that.
func Apart(a, b *corev1.PersistentVolume, nodes []corev1.Node) bool {
	mounted := func(volumes ...*corev1.PersistentVolume) bool {
		return slices.ContainsFunc(nodes, func(node corev1.Node) bool {
			return hostnode.Ready(&node) && !slices.ContainsFunc(volumes, func(volume *corev1.PersistentVolume) bool { return !reaches(&node, volume) })
		})
	}
	return mounted(a) && mounted(b) && !mounted(a, b)
}

func reaches(node *corev1.Node, volume *corev1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return true
	}
	matches, err := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required).Match(node)
	return matches || err != nil
}
