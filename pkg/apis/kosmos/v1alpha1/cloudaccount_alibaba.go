package v1alpha1

// AlibabaAccount is one VPC of an Alibaba Cloud account.
type AlibabaAccount struct {
	// region is such as cn-hangzhou.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+(-[a-z0-9]+)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	Region string `json:"region"`

	// vpcID is the VPC of the machines.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	VPCID AlibabaID `json:"vpcID"`

	// vSwitchID is where internal balancers are put.
	// +required
	VSwitchID AlibabaID `json:"vSwitchID"`

	// routeTableIDs get the routes to pods. Without them the VPC must have exactly one table.
	// +kubebuilder:validation:MaxItems=16
	// +listType=set
	// +optional
	RouteTableIDs []AlibabaID `json:"routeTableIDs,omitempty"`

	// backendType is ecs (the default), for balancers that lead to node ports, or eni, for balancers that lead straight
	// to pods that have an interface in the VPC. A Service can choose for itself.
	// +kubebuilder:validation:Enum=ecs;eni
	// +optional
	BackendType string `json:"backendType,omitempty"`

	// endpoints says where the APIs are. By default they are called at their addresses inside the VPC.
	// +optional
	Endpoints AlibabaEndpoints `json:"endpoints,omitzero"`
}

// AlibabaID is the id of a resource, such as vpc-bp1abc.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[a-z]+-[a-z0-9]+$`
type AlibabaID string

// AlibabaEndpoints are the addresses of the APIs.
type AlibabaEndpoints struct {
	// public calls the APIs that are not named here over the Internet.
	// +optional
	Public bool `json:"public,omitempty"`
	// slb is the address of the load balancer API.
	// +optional
	SLB CloudEndpoint `json:"slb,omitempty"`
	// vpc is the address of the VPC API.
	// +optional
	VPC CloudEndpoint `json:"vpc,omitempty"`
	// ecs is the address of the ECS API.
	// +optional
	ECS CloudEndpoint `json:"ecs,omitempty"`
}
