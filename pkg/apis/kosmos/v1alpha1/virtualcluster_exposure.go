package v1alpha1

// Exposure is how an API server is reached.
// +kubebuilder:validation:Enum=hostNetwork;nodePort;loadBalancer
type Exposure string

// The exposures.
const (
	ExposureHostNetwork  Exposure = "hostNetwork"
	ExposureNodePort     Exposure = "nodePort"
	ExposureLoadBalancer Exposure = "loadBalancer"
)

// ExposureSettings refine how an API server is reached.
//
// +kubebuilder:validation:XValidation:rule="!has(self.port) || self.?address.orValue(\"\") != \"\"",fieldPath=".port",message="needs address; to fix the port on the host, set spec.kubeInKubeConfig.externalPort"
type ExposureSettings struct {
	// address is the IP address or DNS name that kubeconfigs and status.endpoint get, and the certificate with them.
	// Making it lead to the API server is up to you. Lent machines do not use it.
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('*')",message="must not be a wildcard"
	// +optional
	Address ServerName `json:"address,omitempty"`

	// port goes with address, if a proxy of your own listens on another port than the one that it forwards to.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`

	// virtualIP says whether the cluster has an address from the ConfigMap kosmos-vip-pool, which its own machines
	// hold in turn. By default it has one if there was a pool when the cluster was created.
	// +optional
	VirtualIP *bool `json:"virtualIP,omitempty"`

	// loadBalancer shapes the Service in loadBalancer mode.
	// +optional
	LoadBalancer LoadBalancer `json:"loadBalancer,omitzero"`
}

// LoadBalancer describes the API server's load balancer.
type LoadBalancer struct {
	// internal gives a balancer in the cloud account a private address, and no public one.
	// +optional
	Internal bool `json:"internal,omitempty"`

	// existing reuses a balancer of the cloud account, which must allow it: an id on Alibaba Cloud, a name on Azure.
	// It is never deleted.
	// +kubebuilder:validation:MaxLength=80
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_.]*$`
	// +optional
	Existing string `json:"existing,omitempty"`

	// class is the Service's loadBalancerClass. With it the balancer is left to a controller of the host, even if the
	// cluster has a cloud account. Changing it replaces the balancer.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	// +optional
	Class string `json:"class,omitempty"`

	// annotations go on the Service.
	// +kubebuilder:validation:MaxProperties=48
	// +optional
	Annotations map[string]AnnotationValue `json:"annotations,omitempty"`

	// sourceRanges are the clients that the balancer lets in. They must include the cluster's machines.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	SourceRanges []CIDR `json:"sourceRanges,omitempty"`
}

// AnnotationValue is the value of an annotation.
// +kubebuilder:validation:MaxLength=4096
type AnnotationValue string

// TenantEntrypoint holds further addresses of an API server.
type TenantEntrypoint struct {
	// externalIps means the same as spec.externalIps; both lists count.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	ExternalIPs []ServerName `json:"externalIps,omitempty"`

	// externalVips asks for a virtual IP: the first of these that is in the pool and is free.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	ExternalVIPs []IPAddress `json:"externalVips,omitempty"`
}

// IPAddress is an IPv4 or IPv6 address.
// +kubebuilder:validation:MaxLength=45
// +kubebuilder:validation:XValidation:rule="isIP(self)",message="must be an IP address"
type IPAddress string
