package v1alpha1

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// RootCluster is the name of the Cluster that stands for the one in which Kubenest is installed.
	RootCluster = "kosmos-control-cluster"
	// AnnotationClusterRole has the value RoleRoot on that Cluster.
	AnnotationClusterRole = "kosmos.io/cluster-role"
	// RoleRoot is the value of AnnotationClusterRole.
	RoleRoot = "root"
	// LabelActualCluster has the same value on Clusters that stand for one real cluster.
	LabelActualCluster = "kosmos.io/actual-cluster-name"
	// ClusterFinalizer holds a Cluster while machines, control planes, pods or volumes depend on it.
	ClusterFinalizer = "kosmos.io/cluster-controller"
	// TreeFinalizer holds a Cluster until its leaf Nodes, and all that was copied to it, are gone.
	TreeFinalizer = "kosmos.io/clustertree"
	// AnnotationTreeWithdrawn has the tree leave a Cluster whatever its spec says. `kosmosctl uninstall` sets it for a while.
	AnnotationTreeWithdrawn = "kosmos.io/tree-withdrawn"
)

// The marks of a member's credential.
const (
	// AnnotationRenewAfter holds, on the Secret, the time from which the operator replaces its token. A Secret without
	// it is never written.
	AnnotationRenewAfter = "kosmos.io/renew-after"
	// AnnotationTenant holds, on a Cluster that stands for a VirtualCluster, that one's namespace, a slash and its name.
	AnnotationTenant = "kosmos.io/tenant"
)

// Conditions of a Cluster. It also has Ready, and for its hostOptions MachinesReady and ControlPlanesReady.
const (
	// ConditionReachable tells that the member answers the root, and accepts its credential.
	ConditionReachable = "Reachable"
	// ConditionCredentialsReady tells that the credential has the rights that the spec needs, and will last.
	ConditionCredentialsReady = "CredentialsReady"
	// ConditionControlPlanesReady tells that control planes can run in the member.
	ConditionControlPlanesReady = "ControlPlanesReady"
	// ConditionLinkReady tells that each Ready Node has its tunnels. Ready does not count it.
	ConditionLinkReady = "LinkReady"
	// ConditionDNSReady tells that a linked leaf resolves multi-cluster names. It is present with the module coredns.
	ConditionDNSReady = "DNSReady"
)

// Cluster is another Kubernetes cluster that has joined this one, the root. It can lend its machines, run tenants'
// control planes, and appear here as leaf Nodes. `kosmosctl join cluster` makes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Nodes",type=string,JSONPath=`.status.readyNodes`
// +kubebuilder:printcolumn:name="Network_Type",type=string,JSONPath=`.spec.clusterLinkOptions.networkType`
// +kubebuilder:printcolumn:name="IP_Family",type=string,JSONPath=`.spec.clusterLinkOptions.ipFamily`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must have at most 63 lower-case letters, digits and hyphens, since it goes into labels"
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how to reach the cluster, and what it is used for.
	// +kubebuilder:default={}
	// +optional
	Spec ClusterSpec `json:"spec"`
	// status tells of its health and capacity.
	// +optional
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cluster `json:"items"`
}

// ClusterSpec says how to reach a cluster, and what it is used for.
//
// +kubebuilder:validation:XValidation:rule="!has(self.kubeconfig) || !has(self.credentialsSecret)",message="set either kubeconfig or credentialsSecret"
type ClusterSpec struct {
	// credentialsSecret names a Secret in the operator's namespace, whose key kubeconfig leads to the cluster.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	CredentialsSecret string `json:"credentialsSecret,omitempty"`

	// kubeconfig leads to the cluster, as in Kosmos. Whoever may read this object can use it, and it is not renewed:
	// prefer credentialsSecret.
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	Kubeconfig []byte `json:"kubeconfig,omitempty"`

	// namespace is the one in the cluster that holds Kubenest's service account.
	// +kubebuilder:default=kosmos-system
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// imageRepository is where the cluster pulls those of Kubenest's own images that run in it.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ImageRepository string `json:"imageRepository,omitempty"`

	// hostOptions make the cluster a host beside the root.
	// +optional
	HostOptions HostOptions `json:"hostOptions,omitzero"`

	// clusterTreeOptions make the cluster appear in the root as leaf Nodes.
	// +optional
	ClusterTreeOptions *ClusterTreeOptions `json:"clusterTreeOptions,omitempty"`

	// clusterLinkOptions connect the cluster's pod network to the others'.
	// +optional
	ClusterLinkOptions *ClusterLinkOptions `json:"clusterLinkOptions,omitempty"`
}

// HostOptions say what a member does for VirtualClusters. The root always does both.
type HostOptions struct {
	// machines gives each of its Nodes a GlobalNode, in the state reserved.
	// +optional
	Machines bool `json:"machines,omitempty"`

	// controlPlanes lets it run the control planes of VirtualClusters.
	// +optional
	ControlPlanes bool `json:"controlPlanes,omitempty"`

	// allow lists the namespaces whose VirtualClusters may run there; without it all may. Tightening it puts none out.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Allow []NamespaceGrant `json:"allow,omitempty"`

	// maxControlPlanes is how many control planes may run in the cluster. Without it there is no limit. Lowering it puts none out.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxControlPlanes *int32 `json:"maxControlPlanes,omitempty"`
}

// ClusterStatus tells of a cluster's health and capacity.
type ClusterStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions tell of the cluster's health, and of each use that the spec asks for.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// clusterID is the UID of its namespace kube-system. Once it is set, credentials that lead elsewhere are refused.
	// +optional
	ClusterID string `json:"clusterID,omitempty"`

	// credentialsExpiry is when the credential in use ends, if it says so.
	// +optional
	CredentialsExpiry *metav1.Time `json:"credentialsExpiry,omitempty"`

	// kubernetesVersion is that of its API server.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// readyNodes is for display: its Ready Nodes, a slash, and all its Nodes.
	// +optional
	ReadyNodes string `json:"readyNodes,omitempty"`

	// allocatable is what its Ready Nodes offer pods together.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`

	// clusterTreeStatus tells of its leaf Nodes.
	// +optional
	ClusterTreeStatus ClusterTreeStatus `json:"clusterTreeStatus,omitzero"`

	// clusterLinkStatus tells of its networks.
	// +optional
	ClusterLinkStatus ClusterLinkStatus `json:"clusterLinkStatus,omitzero"`
}

// IsRoot tells that c stands for the cluster that it is stored in.
func (c *Cluster) IsRoot() bool {
	return c.Name == RootCluster || c.Annotations[AnnotationClusterRole] == RoleRoot
}

// ActualName is shared by all Clusters that stand for the same real cluster as c.
func (c *Cluster) ActualName() string { return cmp.Or(c.Labels[LabelActualCluster], c.Name) }

// IsLeaf tells that c is to appear in the root as leaf Nodes.
func (c *Cluster) IsLeaf() bool {
	tree := c.Spec.ClusterTreeOptions
	return !c.IsRoot() && tree != nil && (tree.Enable == nil || *tree.Enable)
}

// StaysInTree tells that the tree serves c. It does so for a deleted Cluster too, while its pods or volumes hold that.
func (c *Cluster) StaysInTree() bool {
	return c.IsLeaf() && !c.released() && c.Annotations[AnnotationTreeWithdrawn] != "true"
}

// AbandonmentDone tells that c stays, and that neither the tree nor the link has yet to let go of it.
func (c *Cluster) AbandonmentDone() bool {
	return c.DeletionTimestamp == nil && (c.StaysInTree() || !slices.Contains(c.Finalizers, TreeFinalizer)) &&
		(c.StaysLinked() || !slices.Contains(c.Finalizers, LinkFinalizer))
}

// released tells that c is deleted, and that nothing depends on it any more.
func (c *Cluster) released() bool {
	return c.DeletionTimestamp != nil && !slices.Contains(c.Finalizers, ClusterFinalizer)
}
