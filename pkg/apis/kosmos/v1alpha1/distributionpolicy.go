package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DistributionPolicy says on which kind of Node pods of its namespace may run. It comes before every
// ClusterDistributionPolicy, and has effect once `kosmosctl install -m scheduler` has run.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=dp,categories=kosmos-io
type DistributionPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec chooses pods, and their Nodes.
	// +required
	Spec DistributionSpec `json:"spec"`
}

// DistributionPolicyList is a list of DistributionPolicies.
//
// +kubebuilder:object:root=true
type DistributionPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DistributionPolicy `json:"items"`
}

// ClusterDistributionPolicy says on which kind of Node pods of any namespace may run, unless a DistributionPolicy
// selects them. It has effect once `kosmosctl install -m scheduler` has run.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cdp,categories=kosmos-io
type ClusterDistributionPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec chooses pods, and their Nodes.
	// +required
	Spec DistributionSpec `json:"spec"`
}

// ClusterDistributionPolicyList is a list of ClusterDistributionPolicies.
//
// +kubebuilder:object:root=true
type ClusterDistributionPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterDistributionPolicy `json:"items"`
}

// DistributionSpec chooses pods, and their Nodes.
//
// +kubebuilder:validation:XValidation:rule="self.resourceSelectors.all(s, self.policyTerms.exists(t, t.name == s.policyName))",message="each policyName must be the name of one of policyTerms"
type DistributionSpec struct {
	// resourceSelectors give pods a term. A match by name comes first, then the longest prefix, then labels.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`

	// policyTerms describe Nodes.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	PolicyTerms []PolicyTerm `json:"policyTerms"`
}

// ResourceSelector gives a term to the pods that match any of its name, namePrefix and labelSelector.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) || has(self.namePrefix) || has(self.labelSelector)",message="set name, namePrefix or labelSelector; an empty labelSelector matches every pod"
type ResourceSelector struct {
	// policyName is the name of one of policyTerms.
	// +kubebuilder:validation:MaxLength=63
	PolicyName string `json:"policyName"`

	// name is a pod's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// namePrefix is how the pods' names begin.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NamePrefix string `json:"namePrefix,omitempty"`

	// labelSelector is matched against the pods' labels.
	// +optional
	LabelSelector *DistributionLabelSelector `json:"labelSelector,omitempty"`
}

// DistributionLabelSelector is a label selector with bounds, which let the API server check it.
type DistributionLabelSelector struct {
	// matchLabels must all be on the pod.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	MatchLabels map[string]string `json:"matchLabels,omitempty"`

	// matchExpressions must all hold.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self.all(e, e.operator in (has(e.values) && size(e.values) > 0 ? ['In', 'NotIn'] : ['Exists', 'DoesNotExist']))",message="operator must be In or NotIn with values, or Exists or DoesNotExist without"
	// +listType=atomic
	// +optional
	MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// NodeType is a kind of Node.
//
// +kubebuilder:validation:Enum=host;leaf;mix;adv
type NodeType string

// The kinds of Node.
const (
	NodeTypeHost     NodeType = "host"
	NodeTypeLeaf     NodeType = "leaf"
	NodeTypeMix      NodeType = "mix"
	NodeTypeAdvanced NodeType = "adv"
)

// PolicyTerm describes Nodes.
//
// +kubebuilder:validation:XValidation:rule="has(self.advancedTerm) == (self.nodeType == 'adv')",message="nodeType adv needs advancedTerm, and no other takes it"
type PolicyTerm struct {
	// name is what policyName refers to.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// nodeType is host for ordinary Nodes, leaf for leaf Nodes, mix for both, or adv for those of advancedTerm.
	// +kubebuilder:default=mix
	// +optional
	NodeType NodeType `json:"nodeType,omitempty"`

	// advancedTerm admits the Nodes that satisfy any of its parts.
	// +optional
	AdvancedTerm *AdvancedTerm `json:"advancedTerm,omitempty"`
}

// AdvancedTerm admits the Nodes that satisfy any of its parts.
//
// +kubebuilder:validation:MinProperties=1
type AdvancedTerm struct {
	// nodeName admits one Node.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// nodeSelector admits the Nodes that have all these labels.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations admit the Nodes with a taint that one of them tolerates. They are added to the pods.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Tolerations []DistributionToleration `json:"tolerations,omitempty"`
}

// DistributionToleration is checked as a pod's toleration is, since a bad one would have the selected pods refused.
//
// +kubebuilder:validation:XValidation:rule="self.operator == 'Exists' ? !has(self.value) || size(self.value) == 0 : has(self.key) && size(self.key) > 0",message="operator Exists takes no value, and Equal needs a key"
// +kubebuilder:validation:XValidation:rule="!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'",message="tolerationSeconds needs the effect NoExecute"
type DistributionToleration struct {
	// key is the taint's. Without it all taints match.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$`
	// +optional
	Key string `json:"key,omitempty"`

	// operator is Equal, or Exists for any value.
	// +kubebuilder:default=Equal
	// +kubebuilder:validation:Enum=Equal;Exists
	// +optional
	Operator corev1.TolerationOperator `json:"operator,omitempty"`

	// value is the taint's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
	// +optional
	Value string `json:"value,omitempty"`

	// effect is the taint's. Without it all effects match.
	// +kubebuilder:validation:Enum="";NoSchedule;PreferNoSchedule;NoExecute
	// +optional
	Effect corev1.TaintEffect `json:"effect,omitempty"`

	// tolerationSeconds is how long a pod stays on a Node that gets the taint.
	// +optional
	TolerationSeconds *int64 `json:"tolerationSeconds,omitempty"`
}
