package v1alpha1

// CIDR is an address range.
// +kubebuilder:validation:MaxLength=43
// +kubebuilder:validation:XValidation:rule="isCIDR(self) && cidr(self) == cidr(self).masked()",message="must be a range with no host bits set, such as 10.96.0.0/16"
type CIDR string

// Network holds a cluster's address ranges and DNS domain.
//
// +kubebuilder:validation:XValidation:rule="!has(self.serviceCIDRs) || !has(self.podCIDRs) || self.serviceCIDRs.all(s, self.podCIDRs.all(p, !isCIDR(s) || !isCIDR(p) || !(cidr(s).containsCIDR(p) || cidr(p).containsCIDR(s))))",fieldPath=".podCIDRs",message="must not overlap serviceCIDRs"
type Network struct {
	// serviceCIDRs are the ranges of cluster IPs, at most one for each IP family. The API server gets the first
	// address of the first range, and DNS the tenth.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule="self.all(c, !isCIDR(c) || (cidr(c).ip().family() == 4 ? cidr(c).prefixLength() >= 12 && cidr(c).prefixLength() <= 28 : cidr(c).prefixLength() >= 108 && cidr(c).prefixLength() <= 124))",message="a range must be /12 to /28 for IPv4, or /108 to /124 for IPv6"
	// +kubebuilder:validation:XValidation:rule="size(self) < 2 || self[0].contains(':') != self[1].contains(':')",message="two ranges must be of different IP families"
	// +listType=atomic
	// +optional
	ServiceCIDRs []CIDR `json:"serviceCIDRs,omitempty"`

	// podCIDRs are the ranges of pod addresses, in the same IP families as serviceCIDRs. Each machine gets a /24
	// of an IPv4 range and a /64 of an IPv6 range.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:XValidation:rule="self.all(c, !isCIDR(c) || (cidr(c).ip().family() == 4 ? cidr(c).prefixLength() >= 8 && cidr(c).prefixLength() <= 24 : cidr(c).prefixLength() >= 48 && cidr(c).prefixLength() <= 64))",message="a range must be /8 to /24 for IPv4, or /48 to /64 for IPv6"
	// +kubebuilder:validation:XValidation:rule="size(self) < 2 || self[0].contains(':') != self[1].contains(':')",message="two ranges must be of different IP families"
	// +listType=atomic
	// +optional
	PodCIDRs []CIDR `json:"podCIDRs,omitempty"`

	// dnsDomain ends the DNS names of Services. The default is cluster.local.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$`
	// +optional
	DNSDomain string `json:"dnsDomain,omitempty"`

	// podNetwork is routed (the default) or none. With routed, the node-agent sets up the stock bridge plugin and
	// routes between the machines, which must share a subnet. With none, you install a CNI plugin in the cluster.
	// +optional
	PodNetwork PodNetwork `json:"podNetwork,omitempty"`
}

// PodNetwork says who provides the pod network.
// +kubebuilder:validation:Enum=routed;none
type PodNetwork string

// The pod networks.
const (
	PodNetworkRouted PodNetwork = "routed"
	PodNetworkNone   PodNetwork = "none"
)

// KubeProxy tunes kube-proxy.
type KubeProxy struct {
	// mode is how kube-proxy programs the kernel. The default is iptables.
	// +kubebuilder:validation:Enum=iptables;nftables
	// +optional
	Mode string `json:"mode,omitempty"`

	// extraArgs are flags such as --conntrack-max-per-core=0. One replaces the operator's flag of the same name.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	ExtraArgs []Arg `json:"extraArgs,omitempty"`
}

// Images says where images come from.
type Images struct {
	// repository holds the images under the paths that they have in registry.k8s.io. The operator's configuration
	// must allow it.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$`
	// +optional
	Repository string `json:"repository,omitempty"`

	// etcdVersion is the tag of the etcd image.
	// +optional
	EtcdVersion ImageTag `json:"etcdVersion,omitempty"`

	// coreDNSVersion is the tag of the CoreDNS image.
	// +optional
	CoreDNSVersion ImageTag `json:"coreDNSVersion,omitempty"`

	// konnectivityVersion is the tag of the konnectivity server and agent images.
	// +optional
	KonnectivityVersion ImageTag `json:"konnectivityVersion,omitempty"`

	// keepalived is the whole reference of the image that holds the virtual IP on the cluster's machines. It needs
	// keepalived 2, sh, ip, awk and wget.
	// +kubebuilder:validation:MaxLength=400
	// +kubebuilder:validation:Pattern=`^[a-z0-9][A-Za-z0-9._:/@-]*$`
	// +optional
	Keepalived string `json:"keepalived,omitempty"`
}

// ImageTag is the tag of a container image.
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`
type ImageTag string

// KubeInKubeConfig holds settings under the names that Kosmos gave them.
//
// +kubebuilder:validation:XValidation:rule="self.?externalPort.orValue(0) == 0 || self.?apiServerServiceType.orValue('hostNetwork') == 'hostNetwork'",fieldPath=".externalPort",message="needs apiServerServiceType hostNetwork"
type KubeInKubeConfig struct {
	// apiServerServiceType is how the API server is reached: on a port of the host node that runs it (hostNetwork),
	// through a NodePort Service (nodePort), or through a LoadBalancer Service (loadBalancer). The default is
	// hostNetwork, and loadBalancer for a cluster with spec.cloud.
	// +optional
	APIServerServiceType Exposure `json:"apiServerServiceType,omitempty"`

	// externalPort fixes the API server's port in hostNetwork mode. It need not be in the port pool.
	// +kubebuilder:validation:XValidation:rule="self == 0 || (self >= 1024 && self <= 65535)",message="must be from 1024 to 65535, since the API server does not run as root"
	// +optional
	ExternalPort int32 `json:"externalPort,omitempty"`

	// apiServerReplicas means the same as spec.controlPlane.apiServer.replicas.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9
	// +optional
	APIServerReplicas *int32 `json:"apiServerReplicas,omitempty"`

	// anpMode is how the API server talks to the konnectivity server beside it: HTTP CONNECT with mutual TLS (tcp,
	// the default), or gRPC on a socket (uds).
	// +optional
	ANPMode TunnelMode `json:"anpMode,omitempty"`

	// clusterCIDR means the same as spec.network.podCIDRs, with a comma between two ranges.
	// +kubebuilder:validation:MaxLength=87
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^,]+(,[^,]+)?$') && [self.split(',')[0], self.split(',')[size(self.split(',')) - 1]].all(c, isCIDR(c) && cidr(c) == cidr(c).masked())",message="must be one or two ranges with no host bits set and a comma between them, such as 10.236.0.0/16"
	// +optional
	ClusterCIDR string `json:"clusterCIDR,omitempty"`

	// etcdStorageClass is the class of etcd's volumes. The default is the host's default class.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	EtcdStorageClass string `json:"etcdStorageClass,omitempty"`

	// etcdUnitSize is the size of each of etcd's volumes, such as 5Gi. The default is the operator's unit size for
	// each machine that the cluster asks for when it is created, and at least one unit.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([kMGT]|[KMGT]i)?$') && !quantity(self).isLessThan(quantity('256Mi'))",message="must be a size of at least 256Mi, such as 5Gi"
	// +optional
	EtcdUnitSize string `json:"etcdUnitSize,omitempty"`

	// useTenantDNS runs CoreDNS on the cluster's own machines. By default it runs on the host, beside the API server.
	// +optional
	UseTenantDNS bool `json:"useTenantDNS,omitempty"`

	// useNodeLocalDNS adds a DNS cache on each lent machine, which pods ask before the cluster's DNS.
	// +optional
	UseNodeLocalDNS bool `json:"useNodeLocalDNS,omitempty"`

	// forceDestroy moves machines into and out of this cluster without draining them. Their pods are stopped
	// whatever their disruption budgets say. The operator's configuration may insist on draining the host's pods.
	// +optional
	ForceDestroy *bool `json:"forceDestroy,omitempty"`

	// admissionPlugins told Kosmos whether to turn off an admission plugin named License. Stock Kubernetes has no such
	// plugin, so both values give the same API server.
	// +optional
	AdmissionPlugins bool `json:"admissionPlugins,omitempty"`

	// tenantEntrypoint holds further addresses of the API server.
	// +optional
	TenantEntrypoint TenantEntrypoint `json:"tenantEntrypoint,omitzero"`
}

// TunnelMode is how an API server talks to its konnectivity server.
// +kubebuilder:validation:Enum=tcp;uds
type TunnelMode string

// The tunnel modes.
const (
	TunnelTCP TunnelMode = "tcp"
	TunnelUDS TunnelMode = "uds"
)
