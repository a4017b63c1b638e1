package v1alpha1

// Cloud ties a cluster to a cloud account.
type Cloud struct {
	// account names the CloudAccount, which must allow this cluster. The cluster's Services of type LoadBalancer then
	// get balancers there, and so does its API server, unless kubeInKubeConfig.apiServerServiceType or
	// exposure.loadBalancer.class says otherwise.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	Account string `json:"account"`

	// routes puts the routes between the machines' pods into the cloud's route table, and not on the machines.
	// network.podCIDRs must then be allowed by the account, and overlap those of no other cluster that has routes there.
	// +optional
	Routes bool `json:"routes,omitempty"`
}
