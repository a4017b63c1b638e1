package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The roles of a ClusterNode.
const (
	RoleGateway = "gateway"
	RoleStandby = "standby"
)

// ClusterNode is what the link knows of a Node of a linked cluster. The link's manager writes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Roles",type=string,JSONPath=`.spec.roles[*]`
// +kubebuilder:printcolumn:name="IP",type=string,JSONPath=`.spec.ip`
// +kubebuilder:printcolumn:name="IP6",type=string,JSONPath=`.spec.ip6`
// +kubebuilder:printcolumn:name="Ready",type=boolean,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Pods",type=string,JSONPath=`.spec.podCIDRs`,priority=1
// +kubebuilder:printcolumn:name="Interface",type=string,JSONPath=`.spec.interfaceName`,priority=1
type ClusterNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec has the Node's addresses.
	Spec ClusterNodeSpec `json:"spec"`
	// status tells how it is.
	// +optional
	Status ClusterNodeStatus `json:"status"`
}

// ClusterNodeList is a list of ClusterNodes.
//
// +kubebuilder:object:root=true
type ClusterNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterNode `json:"items"`
}

// ClusterNodeSpec has a Node's addresses.
type ClusterNodeSpec struct {
	// clusterName is its Cluster.
	ClusterName string `json:"clusterName"`

	// nodeName is its name there.
	NodeName string `json:"nodeName"`

	// ip is where its IPv4 tunnels end.
	// +optional
	IP string `json:"ip,omitempty"`

	// ip6 is where its IPv6 tunnels end.
	// +optional
	IP6 string `json:"ip6,omitempty"`

	// podCIDRs hold its pods.
	// +listType=atomic
	// +optional
	PodCIDRs []string `json:"podCIDRs,omitempty"`

	// roles hold gateway or standby, and are empty for any other Node.
	// +listType=atomic
	// +optional
	Roles []string `json:"roles,omitempty"`

	// interfaceName is the interface that its tunnels leave by, if one is chosen.
	// +optional
	InterfaceName string `json:"interfaceName,omitempty"`
}

// ClusterNodeStatus tells how a Node is.
type ClusterNodeStatus struct {
	// ready repeats the Node's condition.
	// +optional
	Ready bool `json:"ready"`

	// gatewayRank is higher for a better gateway, and zero for a Node that cannot be one.
	// +optional
	GatewayRank int64 `json:"gatewayRank,omitempty"`
}
