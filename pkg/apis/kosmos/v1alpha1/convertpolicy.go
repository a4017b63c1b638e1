package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationConvertPolicy holds, on a member's copy of a pod, the name of the policy that has changed it.
const AnnotationConvertPolicy = "kosmos-io/convert-policy"

// PodConvertPolicy changes the copies that members get of its namespace's pods. A ClusterPodConvertPolicy that matches
// the same pod takes its place.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=pcp,categories=kosmos-io
type PodConvertPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which pods are changed, and how.
	// +required
	Spec PodConvertPolicySpec `json:"spec"`
}

// PodConvertPolicyList is a list of PodConvertPolicies.
//
// +kubebuilder:object:root=true
type PodConvertPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PodConvertPolicy `json:"items"`
}

// ClusterPodConvertPolicy changes the copies that members get of pods, in every namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
type ClusterPodConvertPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which pods are changed, and how.
	// +required
	Spec PodConvertPolicySpec `json:"spec"`
}

// ClusterPodConvertPolicyList is a list of ClusterPodConvertPolicies.
//
// +kubebuilder:object:root=true
type ClusterPodConvertPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterPodConvertPolicy `json:"items"`
}

// PodConvertPolicySpec says which pods are changed, and how. Of several policies of one kind that match, the first by
// name applies. Copies that exist are not changed.
type PodConvertPolicySpec struct {
	// labelSelector is matched against a pod's labels. An empty one matches all.
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",message="an operator is In or NotIn with values, or Exists or DoesNotExist without"
	// +required
	LabelSelector metav1.LabelSelector `json:"labelSelector"`

	// leafNodeSelector is matched against the labels of the pod's leaf Node. Without it all match.
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",message="an operator is In or NotIn with values, or Exists or DoesNotExist without"
	// +optional
	LeafNodeSelector *metav1.LabelSelector `json:"leafNodeSelector,omitempty"`

	// converters make the changes. A policy without any is passed over.
	// +optional
	Converters *Converters `json:"converters,omitempty"`
}

// Converters each change one field of a pod's spec.
type Converters struct {
	// schedulerNameConverter changes schedulerName.
	// +optional
	SchedulerNameConverter *SchedulerNameConverter `json:"schedulerNameConverter,omitempty"`

	// nodeNameConverter changes nodeName.
	// +optional
	NodeNameConverter *NodeNameConverter `json:"nodeNameConverter,omitempty"`

	// nodeSelectorConverter changes nodeSelector.
	// +optional
	NodeSelectorConverter *NodeSelectorConverter `json:"nodeSelectorConverter,omitempty"`

	// tolerationConverter changes tolerations.
	// +optional
	TolerationConverter *TolerationConverter `json:"tolerationConverter,omitempty"`

	// affinityConverter changes affinity.
	// +optional
	AffinityConverter *AffinityConverter `json:"affinityConverter,omitempty"`

	// topologySpreadConstraintsConverter changes topologySpreadConstraints.
	// +optional
	TopologySpreadConstraintsConverter *TopologySpreadConstraintsConverter `json:"topologySpreadConstraintsConverter,omitempty"`

	// hostAliasesConverter changes hostAliases.
	// +optional
	HostAliasesConverter *HostAliasesConverter `json:"hostAliasesConverter,omitempty"`
}

// ConvertType is what a converter does to its field.
//
// +kubebuilder:validation:Enum=add;replace;remove
type ConvertType string

// The values of ConvertType.
const (
	ConvertAdd     ConvertType = "add"
	ConvertReplace ConvertType = "replace"
	ConvertRemove  ConvertType = "remove"
)

// Conversion is what all converters have.
type Conversion struct {
	// convertType is add, which sets the field if the pod has none and merges nothing; replace; or remove, which clears it.
	// +required
	ConvertType ConvertType `json:"convertType"`
}

// SchedulerNameConverter changes a pod's schedulerName.
//
// +kubebuilder:validation:XValidation:rule="self.convertType == 'remove' || has(self.schedulerName)",message="add and replace need schedulerName"
type SchedulerNameConverter struct {
	Conversion `json:",inline"`

	// schedulerName names a scheduler of the member.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SchedulerName string `json:"schedulerName,omitempty"`
}

// NodeNameConverter changes a pod's nodeName.
//
// +kubebuilder:validation:XValidation:rule="self.convertType == 'remove' || has(self.nodeName)",message="add and replace need nodeName"
type NodeNameConverter struct {
	Conversion `json:",inline"`

	// nodeName names a node of the member, among those that the leaf Node stands for.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	NodeName string `json:"nodeName,omitempty"`
}

// NodeSelectorConverter changes a pod's nodeSelector.
//
// +kubebuilder:validation:XValidation:rule="self.convertType == 'remove' || has(self.nodeSelector)",message="add and replace need nodeSelector"
type NodeSelectorConverter struct {
	Conversion `json:",inline"`

	// nodeSelector is matched against the labels of the member's nodes.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

// TolerationConverter changes a pod's tolerations.
//
// +kubebuilder:validation:XValidation:rule="self.convertType == 'remove' || has(self.tolerations)",message="add and replace need tolerations"
type TolerationConverter struct {
	Conversion `json:",inline"`

	// tolerations are for the taints of the member's nodes.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// AffinityConverter changes a pod's affinity.
//
// +kubebuilder:validation:XValidation:rule="self.convertType == 'remove' || has(self.affinity)",message="add and replace need affinity"
type AffinityConverter struct {
	Conversion `json:",inline"`

	// affinity refers to the member's nodes and pods.
	// +kubebuilder:validation:XValidation:rule="!has(self.nodeAffinity) || !has(self.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(t, t.weight >= 1 && t.weight <= 100)",message="a weight of nodeAffinity is from 1 to 100"
	// +kubebuilder:validation:XValidation:rule="!has(self.podAffinity) || !has(self.podAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.podAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(t, t.weight >= 1 && t.weight <= 100)",message="a weight of podAffinity is from 1 to 100"
	// +kubebuilder:validation:XValidation:rule="!has(self.podAntiAffinity) || !has(self.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution) || self.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(t, t.weight >= 1 && t.weight <= 100)",message="a weight of podAntiAffinity is from 1 to 100"
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
}

// TopologySpreadConstraintsConverter changes a pod's topologySpreadConstraints.
//
// +kubebuilder:validation:XValidation:rule="self.convertType == 'remove' || has(self.topologySpreadConstraints)",message="add and replace need topologySpreadConstraints"
type TopologySpreadConstraintsConverter struct {
	Conversion `json:",inline"`

	// topologySpreadConstraints spread pods over the member's nodes.
	// +kubebuilder:validation:XValidation:rule="self.all(c, c.maxSkew >= 1 && c.maxSkew <= 2147483647 && (!has(c.minDomains) || c.minDomains >= 1 && c.minDomains <= 2147483647))",message="maxSkew and minDomains are from 1 to 2147483647"
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
}

// HostAliasesConverter changes a pod's hostAliases.
//
// +kubebuilder:validation:XValidation:rule="self.convertType == 'remove' || has(self.hostAliases)",message="add and replace need hostAliases"
type HostAliasesConverter struct {
	Conversion `json:",inline"`

	// hostAliases go in the pod's hosts file.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	HostAliases []corev1.HostAlias `json:"hostAliases,omitempty"`
}
