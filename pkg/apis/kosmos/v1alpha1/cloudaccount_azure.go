package v1alpha1

// AzureAccount is one virtual network of an Azure subscription.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.routeTable) || (has(self.routeTable) && self.routeTable == oldSelf.routeTable)",fieldPath=".routeTable",message="is immutable once it is set"
type AzureAccount struct {
	// subscriptionID is the subscription of all that is named here.
	// +kubebuilder:validation:MaxLength=36
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	SubscriptionID string `json:"subscriptionID"`

	// location is such as westeurope.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	Location string `json:"location"`

	// resourceGroup gets the balancers and public addresses. It is the default for every other resource group.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	ResourceGroup AzureName `json:"resourceGroup"`

	// virtualNetwork is the network of the machines.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	VirtualNetwork AzureResource `json:"virtualNetwork"`

	// subnet is where internal balancers are put.
	// +required
	Subnet AzureName `json:"subnet"`

	// securityGroup is the network security group in front of the machines. It gets a rule for each port and source.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	SecurityGroup AzureResource `json:"securityGroup"`

	// routeTable gets the routes to pods. It must exist, and belong to the machines' subnets.
	// +optional
	RouteTable AzureResource `json:"routeTable,omitzero"`

	// tags go on every balancer and public address that is made.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Tags map[string]string `json:"tags,omitempty"`

	// systemTags, if there are any, are the only tags of others that are left on what is made.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	// +listType=set
	// +optional
	SystemTags []string `json:"systemTags,omitempty"`

	// maxRules is how many rules one balancer may have, 250 by default.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1500
	// +optional
	MaxRules int32 `json:"maxRules,omitempty"`

	// includeControlPlaneNodes lets Nodes with the role control-plane or master take the traffic of Services.
	// +optional
	IncludeControlPlaneNodes bool `json:"includeControlPlaneNodes,omitempty"`

	// edgeZone is the name of the extended location that everything is made in. It has no availability zones.
	// +optional
	EdgeZone AzureName `json:"edgeZone,omitempty"`

	// cloud is AzurePublicCloud by default. AzureStackCloud needs both endpoints.
	// +kubebuilder:validation:Enum=AzurePublicCloud;AzureChinaCloud;AzureUSGovernmentCloud;AzureStackCloud
	// +optional
	Cloud string `json:"cloud,omitempty"`

	// endpoints replace the cloud's own.
	// +optional
	Endpoints AzureEndpoints `json:"endpoints,omitzero"`

	// userAgent replaces the User-Agent of calls.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[!-~][ -~]*$`
	// +optional
	UserAgent string `json:"userAgent,omitempty"`
}

// AzureName is the name of a resource or a resource group.
// +kubebuilder:validation:MaxLength=90
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][-A-Za-z0-9_.()]*$`
type AzureName string

// AzureResource names a resource.
type AzureResource struct {
	// name is the resource's name.
	// +required
	Name AzureName `json:"name"`
	// resourceGroup is by default the account's.
	// +optional
	ResourceGroup AzureName `json:"resourceGroup,omitempty"`
}

// AzureEndpoints are the addresses of the APIs.
type AzureEndpoints struct {
	// resourceManager is the address of Azure Resource Manager.
	// +optional
	ResourceManager CloudEndpoint `json:"resourceManager,omitempty"`
	// login is the address of the service that issues tokens.
	// +optional
	Login CloudEndpoint `json:"login,omitempty"`
	// audience is what tokens are asked for. By default it is the cloud's own, or else resourceManager.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Audience string `json:"audience,omitempty"`
}
