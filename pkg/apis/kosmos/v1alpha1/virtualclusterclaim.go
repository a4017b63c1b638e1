package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// LabelClaimUID holds the UID of a VirtualClusterClaim, on its cluster and on its Secret.
	LabelClaimUID = "kosmos.io/claim-uid"
	// AnnotationClaim names a cluster's VirtualClusterClaim, as NAMESPACE/NAME.
	AnnotationClaim = "kosmos.io/claim"
)

// VirtualClusterClaim takes one ready cluster out of a VirtualClusterPool. The cluster's admin kubeconfig is put in
// the Secret <name>-kubeconfig, under the key kubeconfig. Deleting the claim deletes the cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=vcclaim,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool.name`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.status.virtualCluster`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiryTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 242",message="metadata.name must have at most 242 characters, since a Secret is named after it"
type VirtualClusterClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the pool.
	// +required
	Spec VirtualClusterClaimSpec `json:"spec"`
	// status names the cluster.
	// +optional
	Status VirtualClusterClaimStatus `json:"status,omitzero"`
}

// VirtualClusterClaimList is a list of VirtualClusterClaims.
//
// +kubebuilder:object:root=true
type VirtualClusterClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VirtualClusterClaim `json:"items"`
}

// VirtualClusterClaimSpec asks for a cluster.
type VirtualClusterClaimSpec struct {
	// pool is where the cluster comes from.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	Pool PoolReference `json:"pool"`

	// lifetime has the claim and its cluster deleted so long after status.boundTime. It can be changed until then.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be a duration from 1s to 87600h, such as 90m"
	// +optional
	Lifetime *metav1.Duration `json:"lifetime,omitempty"`
}

// PoolReference names a VirtualClusterPool.
type PoolReference struct {
	// namespace is the claim's unless set.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// name is the pool's.
	// +kubebuilder:validation:MaxLength=34
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Name string `json:"name"`
}

// VirtualClusterClaimStatus tells which cluster a claim has.
type VirtualClusterClaimStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, which holds while the cluster is ready and the Secret has its kubeconfig, and otherwise
	// Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// virtualCluster is the cluster's name, in the pool's namespace. A claim never gets a second one.
	// +optional
	VirtualCluster string `json:"virtualCluster,omitempty"`

	// endpoint is the URL of its API server.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// boundTime is when the claim got its cluster.
	// +optional
	BoundTime *metav1.Time `json:"boundTime,omitempty"`

	// expiryTime is when the claim will be deleted.
	// +optional
	ExpiryTime *metav1.Time `json:"expiryTime,omitempty"`
}

// PoolKey returns the namespace and name of the claim's pool.
func (c *VirtualClusterClaim) PoolKey() types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(c.Spec.Pool.Namespace, c.Namespace), Name: c.Spec.Pool.Name}
}

// SecretKey returns the namespace and name of the Secret with the kubeconfig.
func (c *VirtualClusterClaim) SecretKey() types.NamespacedName {
	return types.NamespacedName{Namespace: c.Namespace, Name: c.Name + "-kubeconfig"}
}
