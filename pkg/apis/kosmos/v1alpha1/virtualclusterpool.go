package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// LabelPool names, on a VirtualCluster, the VirtualClusterPool that made it.
const LabelPool = "kosmos.io/pool"

// VirtualClusterPool keeps ready VirtualClusters in its namespace, for VirtualClusterClaims to take.
// Deleting it deletes those that nobody has claimed.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=vcpool,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.size,statuspath=.status.ready
// +kubebuilder:printcolumn:name="Size",type=integer,JSONPath=`.spec.size`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Claimed",type=integer,JSONPath=`.status.claimed`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,32}[a-z0-9])?$')",message="metadata.name must start with a letter and have at most 34 lower-case letters, digits and hyphens, since clusters are named after it"
type VirtualClusterPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which clusters to keep, and for whom.
	// +required
	Spec VirtualClusterPoolSpec `json:"spec"`
	// status counts the pool's clusters and claims.
	// +optional
	Status VirtualClusterPoolStatus `json:"status,omitzero"`
}

// VirtualClusterPoolList is a list of VirtualClusterPools.
//
// +kubebuilder:object:root=true
type VirtualClusterPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VirtualClusterPool `json:"items"`
}

// VirtualClusterPoolSpec says which clusters to keep, and for whom.
//
// +kubebuilder:validation:XValidation:rule="self.size <= self.maxClusters",message="size must not exceed maxClusters"
type VirtualClusterPoolSpec struct {
	// size is how many unclaimed clusters to keep. With 0, each claim waits for a new one.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +required
	Size int32 `json:"size"`

	// maxClusters limits the pool's clusters, with those that are claimed or being deleted. Lowering it takes none
	// from a claim.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +kubebuilder:default=20
	// +optional
	MaxClusters int32 `json:"maxClusters,omitempty"`

	// template is what each cluster is made from. A change replaces the unclaimed ones.
	// +optional
	Template VirtualClusterTemplate `json:"template,omitzero"`

	// allow lists the other namespaces that may claim. The pool's own always may.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Allow []NamespaceGrant `json:"allow,omitempty"`
}

// VirtualClusterTemplate describes VirtualClusters.
type VirtualClusterTemplate struct {
	// metadata is put on each.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`

	// spec is that of a VirtualCluster. It has no schema here, so a mistake in it shows in the condition Ready.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Spec *runtime.RawExtension `json:"spec,omitempty"`
}

// TemplateMetadata is the part of an object's metadata that a template can set.
type TemplateMetadata struct {
	// labels are the object's labels.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// annotations are the object's annotations.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// VirtualClusterPoolStatus counts a pool's clusters and claims.
type VirtualClusterPoolStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, which holds while the pool is full, and otherwise Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ready counts the clusters that a claim can have at once.
	// +optional
	Ready int32 `json:"ready"`

	// claimed counts the clusters that claims have.
	// +optional
	Claimed int32 `json:"claimed"`

	// waiting counts the claims that wait for a cluster.
	// +optional
	Waiting int32 `json:"waiting"`
}
