package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MachineQuota says which namespaces may borrow a set of machines, and how many of them. A machine that several
// quotas select is subject to all of them, and one that none selects is open to every namespace. A quota governs
// new claims: tightening it takes no machine away.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
type MachineQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the machines and who may have them.
	// +required
	Spec MachineQuotaSpec `json:"spec"`
}

// MachineQuotaList is a list of MachineQuotas.
//
// +kubebuilder:object:root=true
type MachineQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MachineQuota `json:"items"`
}

// MachineQuotaSpec names machines and who may have them.
type MachineQuotaSpec struct {
	// machineSelector is matched against spec.labels of GlobalNodes. Without it the quota covers every machine.
	// +optional
	MachineSelector *metav1.LabelSelector `json:"machineSelector,omitempty"`

	// allow lists who may borrow these machines. The first entry that matches a namespace counts, and a namespace
	// that matches none gets none.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Allow []MachineAllowance `json:"allow,omitempty"`
}

// MachineAllowance admits namespaces.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) != has(self.namespaceSelector)",message="set either namespaces or namespaceSelector; an empty namespaceSelector matches every namespace"
type MachineAllowance struct {
	// namespaces are admitted by name.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// namespaceSelector admits namespaces by their labels. Whoever can label a namespace can then admit it.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// maxMachines is how many of the machines each such namespace may hold, over all its VirtualClusters. Without it
	// there is no limit.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxMachines *int32 `json:"maxMachines,omitempty"`
}
