package v1alpha1

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DaemonSet runs a pod on the nodes of the root and of every member that is a leaf, by making an ordinary DaemonSet of
// the same name in each. It needs ClusterTree's --daemonset-controller.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=kdaemon;kds,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredNumberScheduled`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.currentNumberScheduled`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.numberReady`
// +kubebuilder:printcolumn:name="Up-to-date",type=integer,JSONPath=`.status.updatedNumberScheduled`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.numberAvailable`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type DaemonSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is that of the DaemonSet in each cluster.
	// +kubebuilder:validation:XValidation:rule="self.selector == oldSelf.selector",message="selector cannot be changed"
	// +required
	Spec DaemonSetSpec `json:"spec"`
	// status sums up all clusters.
	// +optional
	Status DaemonSetStatus `json:"status,omitzero"`
}

// DaemonSetList is a list of DaemonSets.
//
// +kubebuilder:object:root=true
type DaemonSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DaemonSet `json:"items"`
}

// ShadowDaemonSet tells how a DaemonSet fares in one cluster. ClusterTree makes it, and undoes any change.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=ksds,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.cluster`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredNumberScheduled`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.currentNumberScheduled`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.numberReady`
// +kubebuilder:printcolumn:name="Up-to-date",type=integer,JSONPath=`.status.updatedNumberScheduled`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.numberAvailable`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type ShadowDaemonSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// daemonSetSpec is the DaemonSet's spec.
	// +required
	DaemonSetSpec DaemonSetSpec `json:"daemonSetSpec"`
	// refType is host for the root, or member.
	// +required
	RefType RefType `json:"refType"`
	// cluster names the cluster whose DaemonSet this tells of.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// status is the last that the cluster has reported.
	// +optional
	Status DaemonSetStatus `json:"status,omitzero"`
}

// ShadowDaemonSetList is a list of ShadowDaemonSets.
//
// +kubebuilder:object:root=true
type ShadowDaemonSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ShadowDaemonSet `json:"items"`
}

// RefType tells the root from a member.
//
// +kubebuilder:validation:Enum=host;member
type RefType string

// The values of RefType.
const (
	RefHost   RefType = "host"
	RefMember RefType = "member"
)

// DaemonSetSpec has the fields of an ordinary DaemonSet's.
type DaemonSetSpec struct {
	// selector chooses the pods, and must match the template's labels.
	// +required
	Selector metav1.LabelSelector `json:"selector"`

	// template is a pod template. It has no schema here, so a mistake in it shows in the condition Ready.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +required
	Template runtime.RawExtension `json:"template"`

	// updateStrategy says how each cluster replaces its pods. The clusters do not wait for each other.
	// +optional
	UpdateStrategy DaemonSetUpdateStrategy `json:"updateStrategy,omitzero"`

	// minReadySeconds is how long a pod must be ready to count as available.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`

	// revisionHistoryLimit is how many earlier revisions each cluster keeps; 10 unless set.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
}

// DaemonSetUpdateStrategy says how a cluster replaces a DaemonSet's pods.
type DaemonSetUpdateStrategy struct {
	// type is RollingUpdate, the default, or OnDelete.
	// +kubebuilder:validation:Enum=RollingUpdate;OnDelete
	// +optional
	Type appsv1.DaemonSetUpdateStrategyType `json:"type,omitempty"`

	// rollingUpdate sets the pace.
	// +optional
	RollingUpdate *DaemonSetRollingUpdate `json:"rollingUpdate,omitempty"`
}

// DaemonSetRollingUpdate sets the pace of an update, in nodes or in percent of one cluster's.
type DaemonSetRollingUpdate struct {
	// maxUnavailable is how many nodes may be without an available pod; 1 unless set.
	// +kubebuilder:validation:XValidation:rule="type(self) == string || self >= 0 && self <= 1000000",message="must be a percentage, or from 0 to 1000000"
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// maxSurge is how many nodes may have a new pod beside the old one; 0 unless set.
	// +kubebuilder:validation:XValidation:rule="type(self) == string || self >= 0 && self <= 1000000",message="must be a percentage, or from 0 to 1000000"
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
}

// DaemonSetStatus counts nodes.
type DaemonSetStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions hold Ready, which tells that every node has an available pod of the present template.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// desiredNumberScheduled counts the nodes that should have a pod.
	// +optional
	DesiredNumberScheduled int32 `json:"desiredNumberScheduled"`

	// currentNumberScheduled counts the nodes that should have a pod and do.
	// +optional
	CurrentNumberScheduled int32 `json:"currentNumberScheduled"`

	// updatedNumberScheduled counts the nodes whose pod is of the present template.
	// +optional
	UpdatedNumberScheduled int32 `json:"updatedNumberScheduled"`

	// numberReady counts the nodes whose pod is ready.
	// +optional
	NumberReady int32 `json:"numberReady"`

	// numberAvailable counts the nodes whose pod has been ready for minReadySeconds.
	// +optional
	NumberAvailable int32 `json:"numberAvailable"`

	// numberUnavailable counts the nodes that should have a pod and have no available one.
	// +optional
	NumberUnavailable int32 `json:"numberUnavailable"`

	// numberMisscheduled counts the nodes that have a pod and should not.
	// +optional
	NumberMisscheduled int32 `json:"numberMisscheduled"`

	// collisionCount counts the collisions among the names of revisions.
	// +optional
	CollisionCount *int32 `json:"collisionCount,omitempty"`
}
