package v1alpha1

const (
	// LinkFinalizer holds a Cluster until its nodes have dropped their tunnels, and the agents are gone.
	LinkFinalizer = "kosmos.io/clusterlink"
	// AnnotationLinkWithdrawn unlinks a Cluster whatever its spec says. `kosmosctl uninstall` sets it for a while.
	AnnotationLinkWithdrawn = "kosmos.io/link-withdrawn"
	// LabelLinkedBy holds the root's ID on what the link makes in a cluster. With LabelRoot, the tree would take it for its own.
	LabelLinkedBy = "kosmos.io/linked-by"
	// LabelExclude keeps a Node out of the link if its value is "true".
	LabelExclude = "kosmos.io/exclude"
	// LabelGateway is "true" on the only Nodes that may be their cluster's gateway, or "false" on one that may not.
	LabelGateway = "kosmos.io/gateway"
)

// The values of networkType.
const (
	NetworkP2P     = "p2p"
	NetworkGateway = "gateway"
)

// The values of ipFamily.
const (
	FamilyAll  = "all"
	FamilyIPv4 = "ipv4"
	FamilyIPv6 = "ipv6"
)

// CNICalico is the one value of cni that changes where nodes' pod ranges are read from.
const CNICalico = "calico"

// LinkRange is a range of addresses in any notation.
// +kubebuilder:validation:MaxLength=49
// +kubebuilder:validation:Pattern=`^[0-9a-fA-F.:]+/[0-9]{1,3}$`
type LinkRange string

// ClusterLinkOptions say how a cluster's pod network is connected to the others'.
type ClusterLinkOptions struct {
	// enable connects it.
	// +kubebuilder:default=true
	// +optional
	Enable *bool `json:"enable,omitempty"`

	// cni names the cluster's network plugin. With calico, a node's pod ranges are its Calico blocks if the cluster has
	// any. Otherwise they are the Node's podCIDRs.
	// +kubebuilder:default=calico
	// +kubebuilder:validation:MaxLength=63
	// +optional
	CNI string `json:"cni,omitempty"`

	// networkType is p2p, in which each node has tunnels to the other clusters, or gateway, in which one node has.
	// +kubebuilder:default=p2p
	// +kubebuilder:validation:Enum=p2p;gateway
	// +optional
	NetworkType string `json:"networkType,omitempty"`

	// ipFamily is ipv4, ipv6, or all for those in which the cluster has both pods and node addresses.
	// +kubebuilder:default=all
	// +kubebuilder:validation:Enum=all;ipv4;ipv6
	// +optional
	IPFamily string `json:"ipFamily,omitempty"`

	// useIPPool takes the cluster's pod ranges from Calico's IPPools.
	// +optional
	UseIPPool bool `json:"useIPPool,omitempty"`

	// podCIDRs are the cluster's pod ranges. Without them, those in kubeadm's configuration are used.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	PodCIDRs []LinkRange `json:"podCIDRs,omitempty"`

	// serviceCIDRs are the cluster's Service ranges. Without them, its ServiceCIDR objects or kubeadm's configuration tell.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	ServiceCIDRs []LinkRange `json:"serviceCIDRs,omitempty"`

	// localCIDRs hold the addresses of the tunnel devices within the cluster.
	// +kubebuilder:default={ip:"210.0.0.0/8",ip6:"9480::/16"}
	// +optional
	LocalCIDRs TunnelRanges `json:"localCIDRs,omitzero"`

	// bridgeCIDRs hold the addresses of the tunnel devices between clusters.
	// +kubebuilder:default={ip:"220.0.0.0/8",ip6:"9470::/16"}
	// +optional
	BridgeCIDRs TunnelRanges `json:"bridgeCIDRs,omitzero"`

	// nicNodeNames give the nodes whose tunnels use another interface than defaultNICName.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	NICNodeNames []NICNodeNames `json:"nicNodeNames,omitempty"`

	// defaultNICName is the interface that tunnels leave by; * leaves that to the node's routes.
	// +kubebuilder:default="*"
	// +kubebuilder:validation:MaxLength=15
	// +optional
	DefaultNICName string `json:"defaultNICName,omitempty"`

	// globalCIDRsMap gives, for a pod or Service range of the cluster, the range of the same size under which the others know it.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	GlobalCIDRsMap map[string]LinkRange `json:"globalCIDRsMap,omitempty"`

	// autodetectionMethod chooses among a Node's addresses: kubernetes-internal-ip, which is the default,
	// kubernetes-external-ip, or cidr= and ranges separated by commas.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^(kubernetes-(in|ex)ternal-ip|cidr=[0-9a-fA-F.:/, ]+)?$`
	// +optional
	AutodetectionMethod string `json:"autodetectionMethod,omitempty"`

	// mtu is the largest packet that the network between this cluster and the others carries. Without it that is 1500.
	// +kubebuilder:validation:Minimum=1000
	// +kubebuilder:validation:Maximum=9216
	// +optional
	MTU int32 `json:"mtu,omitempty"`
}

// TunnelRanges are a range of each IP family.
type TunnelRanges struct {
	// ip is the IPv4 range.
	// +optional
	IP LinkRange `json:"ip,omitempty"`

	// ip6 is the IPv6 range.
	// +optional
	IP6 LinkRange `json:"ip6,omitempty"`
}

// NICNodeNames give some nodes an interface.
type NICNodeNames struct {
	// interfaceName is the interface.
	// +kubebuilder:validation:MaxLength=15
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

	// gateway is the Node through which other clusters reach its Services, and in gateway mode its pods.
	// +optional
	Gateway string `json:"gateway,omitempty"`

	// standby is the Node that watches the gateway, and takes its place.
	// +optional
	Standby string `json:"standby,omitempty"`

	// term grows with each change of gateway or standby.
	// +optional
	Term int64 `json:"term,omitempty"`
}

// IsLinked tells that c's spec asks for the link. The root is linked unless it says otherwise.
func (c *Cluster) IsLinked() bool {
	link := c.Spec.ClusterLinkOptions
	if link == nil {
		return c.Name == RootCluster
	}
	return link.Enable == nil || *link.Enable
}

// LinkOptions returns c's, or those of a root that has none.
func (c *Cluster) LinkOptions() ClusterLinkOptions {
	if c.Spec.ClusterLinkOptions == nil {
		return ClusterLinkOptions{CNI: CNICalico, NetworkType: NetworkGateway, IPFamily: FamilyAll}
	}
	return *c.Spec.ClusterLinkOptions
}

// StaysLinked tells that c is to have tunnels. A deleted Cluster keeps them while its pods or machines hold it.
func (c *Cluster) StaysLinked() bool {
	return c.IsLinked() && !c.released() && c.Annotations[AnnotationLinkWithdrawn] != "true"
}
