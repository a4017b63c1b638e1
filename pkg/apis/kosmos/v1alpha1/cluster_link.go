package v1alpha1

// ClusterLinkOptions say how a cluster's pod network is connected to the others'.
type ClusterLinkOptions struct {
	// enable connects it.
	// +kubebuilder:default=true
	// +optional
	Enable *bool `json:"enable,omitempty"`

	// cni names the cluster's network plugin.
	// +kubebuilder:default=calico
	// +kubebuilder:validation:MaxLength=63
	// +optional
	CNI string `json:"cni,omitempty"`

	// networkType is p2p, in which nodes are linked directly, or gateway, in which traffic passes one node of the cluster.
	// +kubebuilder:default=p2p
	// +kubebuilder:validation:Enum=p2p;gateway
	// +optional
	NetworkType string `json:"networkType,omitempty"`

	// ipFamily is all, ipv4 or ipv6.
	// +kubebuilder:default=all
	// +kubebuilder:validation:Enum=all;ipv4;ipv6
	// +optional
	IPFamily string `json:"ipFamily,omitempty"`

	// useIPPool takes the pod ranges from Calico's pools instead of the Nodes.
	// +optional
	UseIPPool bool `json:"useIPPool,omitempty"`

	// localCIDRs hold the addresses of the tunnel devices within the cluster.
	// +kubebuilder:default={ip:"210.0.0.0/8",ip6:"9480::/16"}
	// +optional
	LocalCIDRs TunnelRanges `json:"localCIDRs,omitzero"`

	// bridgeCIDRs hold the addresses of the tunnel devices between clusters.
	// +kubebuilder:default={ip:"220.0.0.0/8",ip6:"9470::/16"}
	// +optional
	BridgeCIDRs TunnelRanges `json:"bridgeCIDRs,omitzero"`

	// nicNodeNames give the nodes whose tunnels use another interface than defaultNICName.
	// +listType=atomic
	// +optional
	NICNodeNames []NICNodeNames `json:"nicNodeNames,omitempty"`

	// defaultNICName is the interface that tunnels use; * means the one with the node's address.
	// +kubebuilder:default="*"
	// +optional
	DefaultNICName string `json:"defaultNICName,omitempty"`

	// globalCIDRsMap gives, for a range of the cluster, the range under which the others know it.
	// +optional
	GlobalCIDRsMap map[string]string `json:"globalCIDRsMap,omitempty"`

	// autodetectionMethod says how a node's address is found.
	// +optional
	AutodetectionMethod string `json:"autodetectionMethod,omitempty"`
}

// TunnelRanges are a range of each IP family.
type TunnelRanges struct {
	// ip is the IPv4 range.
	// +optional
	IP string `json:"ip,omitempty"`

	// ip6 is the IPv6 range.
	// +optional
	IP6 string `json:"ip6,omitempty"`
}

// NICNodeNames give some nodes an interface.
type NICNodeNames struct {
	// interfaceName is the interface.
	InterfaceName string `json:"interfaceName"`

	// nodeName lists the nodes.
	// +listType=atomic
	NodeName []string `json:"nodeName"`
}

// ClusterLinkStatus tells of a cluster's networks.
type ClusterLinkStatus struct {
	// podCIDRs are its pod ranges.
	// +listType=atomic
	// +optional
	PodCIDRs []string `json:"podCIDRs,omitempty"`

	// serviceCIDRs are its Service ranges.
	// +listType=atomic
	// +optional
	ServiceCIDRs []string `json:"serviceCIDRs,omitempty"`
}
