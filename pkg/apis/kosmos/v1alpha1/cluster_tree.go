package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The marks of leaf Nodes, and of what is copied to members.
const (
	// LeafNode is a label with the value "true" on each leaf Node, and the key of its NoSchedule taint.
	LeafNode = "kosmos.io/node"
	// AnnotationOwnedByCluster holds, on a leaf Node, the name of its Cluster.
	AnnotationOwnedByCluster = "kosmos-io/owned-by-cluster"
	// AnnotationClusterOwners lists, on an object of the root, the Clusters that have a copy, separated by commas.
	AnnotationClusterOwners = "kosmos-io/cluster-owners"
	// AnnotationGlobal is "true" on a member's copy of an object of the root.
	AnnotationGlobal = "kosmos.io/global"
	// LabelRoot holds, on all that a root makes in a member, the UID of the root's namespace kube-system.
	LabelRoot = "kosmos.io/root"
	// LabelCluster holds the name of the Cluster that an object was made for.
	LabelCluster = "kosmos.io/cluster"
	// AnnotationLeafMode tells, on a leaf Node, how its member is divided.
	AnnotationLeafMode = "leafNodeMode"
	// LabelPod is "true" on a member's copy of a pod.
	LabelPod = "kosmos-io/pod"
	// AnnotationRootUID holds, on that copy, the UID of the root's pod.
	AnnotationRootUID = "kosmos.io/root-uid"
	// AnnotationLeafNode holds, on that copy, the name of the leaf Node that the root's pod is bound to.
	AnnotationLeafNode = "kosmos.io/leaf-node"
	// AnnotationClusterSelector holds, on a pod of the root, its placement within the member as JSON.
	AnnotationClusterSelector = "kosmos.io/cluster-selector"
	// AnnotationDaemonSetAllow lets a pod of one of the root's DaemonSets run in the member.
	AnnotationDaemonSetAllow = "kosmos-io/daemonset-allow"
	// AnnotationAbandon, set to "true" on a Cluster, lets it leave although its member cannot be cleaned up.
	AnnotationAbandon = "kosmos.io/abandon"
)

// ConditionTreeReady tells that a Cluster's leaf Nodes exist, and that its member answers.
const ConditionTreeReady = "TreeReady"

// ClusterTreeOptions say how a member appears in the root.
type ClusterTreeOptions struct {
	// enable gives the member leaf Nodes. Pods that are bound to those run in the member.
	// +kubebuilder:default=true
	// +optional
	Enable *bool `json:"enable,omitempty"`

	// leafModels divide the member into leaf Nodes. Without a selector in the first there is one Node, kosmos-<cluster>,
	// for all of it; with nodeName one for each node named; with labelSelector one for each group.
	// +kubebuilder:validation:MaxItems=5000
	// +listType=atomic
	// +optional
	LeafModels []LeafModel `json:"leafModels,omitempty"`
}

// LeafModel describes one leaf Node.
type LeafModel struct {
	// leafNodeName names a group, whose Node is kosmos-<leafNodeName>-<index>.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	LeafNodeName string `json:"leafNodeName,omitempty"`

	// labels are put on the leaf Node.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// taints are put on the leaf Node, beside the one that marks it as a leaf.
	// +listType=atomic
	// +optional
	Taints []corev1.Taint `json:"taints,omitempty"`

	// nodeSelector chooses the member's nodes that the leaf Node stands for.
	// +optional
	NodeSelector LeafNodeSelector `json:"nodeSelector,omitzero"`
}

// LeafNodeSelector chooses nodes of a member.
type LeafNodeSelector struct {
	// nodeName names one node of the member, whose leaf Node has the same name.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// labelSelector chooses a group of the member's nodes, which share one leaf Node.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// ClusterTreeStatus tells of a member's leaf Nodes.
type ClusterTreeStatus struct {
	// leafNodeItems are the leaf Nodes.
	// +listType=atomic
	// +optional
	LeafNodeItems []LeafNodeItem `json:"leafNodeItems,omitempty"`
}

// LeafNodeItem names a leaf Node.
type LeafNodeItem struct {
	// leafNodeName is the Node's name in the root.
	LeafNodeName string `json:"leafNodeName"`
}
