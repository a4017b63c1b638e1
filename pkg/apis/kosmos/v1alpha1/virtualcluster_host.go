package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// LabelHostsFor lets a root run control planes in a namespace of a member. It holds the UID of the root's namespace
	// kube-system. The root puts it on the namespaces that it makes, and the member's admin on any other.
	LabelHostsFor = "kosmos.io/hosts-for"
	// AnnotationAbandonHost lets a VirtualCluster's deletion finish while its host does not answer, if it is "true".
	AnnotationAbandonHost = "kosmos.io/abandon-host"
)

// HostChoice says which cluster runs a control plane.
//
// +kubebuilder:validation:XValidation:rule="!has(self.name) || !has(self.selector)",message="set either name or selector"
type HostChoice struct {
	// name is that of a Cluster with hostOptions.controlPlanes. kosmos-control-cluster is the root.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Name string `json:"name,omitempty"`

	// selector is matched against the labels of Clusters, the root's included. Of those that can take the control plane,
	// the one with the most free capacity gets it. An empty selector matches all.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// Placed tells that Host has been chosen. Until then, that it is empty does not mean the root.
func (s *VirtualClusterStatus) Placed() bool { return s.HostChosenFor != nil || s.Pinned != nil }
