package v1alpha1

// DNS says where a cluster's CoreDNS asks for the names that are not the cluster's own.
type DNS struct {
	// zones send the queries for some domains to servers of their own.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	Zones []DNSZone `json:"zones,omitempty"`

	// upstreams get the queries that are neither for the cluster's domain nor for one of zones. By default those go to the resolvers of the node that runs CoreDNS.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Upstreams []DNSServer `json:"upstreams,omitempty"`
}

// DNSZone is a domain with servers of its own.
type DNSZone struct {
	// name is the domain, such as corp.example.com, in lower case and with no dot at the end.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^_?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\._?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$`
	// +required
	Name string `json:"name"`

	// forwardTo are the domain's servers.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +required
	ForwardTo []DNSServer `json:"forwardTo"`
}

// DNSServer is an IP address, with a port if that is not 53.
// +kubebuilder:validation:MaxLength=53
// +kubebuilder:validation:XValidation:rule="isIP(self) || self.matches('^([0-9]{1,3}([.][0-9]{1,3}){3}|[[][0-9A-Fa-f]*:[0-9A-Fa-f:]+]):([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])$')",message="must be an IP address, with or without a port, such as 10.0.0.2, 10.0.0.2:5353 or [fd00::2]:5353"
type DNSServer string
