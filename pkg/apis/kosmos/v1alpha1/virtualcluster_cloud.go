package v1alpha1

// Cloud ties a cluster to a cloud account.
type Cloud struct {
	// account names the CloudAccount, which must allow this cluster. The cluster's Services of type LoadBalancer then
	// get balancers there, and so does its API server, unless kubeInKubeConfig.apiServerServiceType or
	// exposure.loadBalancer.class says otherwise.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +required
	Account string `json:"account"`

	// routes puts the routes between the machines' pods into the cloud's route table, and not on the machines. By
	// default it is true if network.podNetwork is routed and the account allows the cluster any podCIDRs. The cluster
	// then gets a free part of those, unless network.podCIDRs names one.
	// +optional
	Routes *bool `json:"routes,omitempty"`
}
