package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CloudAccount describes an account of Alibaba Cloud or Azure, and what each VirtualCluster may use of it. A
// VirtualCluster names it in spec.cloud.account.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type CloudAccount struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the account and who may use it.
	// +required
	Spec CloudAccountSpec `json:"spec"`
	// status tells whether the account can be used.
	// +optional
	Status CloudAccountStatus `json:"status,omitzero"`
}

// CloudAccountList is a list of CloudAccounts.
//
// +kubebuilder:object:root=true
type CloudAccountList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CloudAccount `json:"items"`
}

// CloudAccountSpec describes an account and who may use it.
//
// +kubebuilder:validation:XValidation:rule="has(self.alibaba) != has(self.azure)",message="set either alibaba or azure"
// +kubebuilder:validation:XValidation:rule="has(self.alibaba) == has(oldSelf.alibaba)",message="the cloud cannot change"
type CloudAccountSpec struct {
	CloudSettings `json:",inline"`

	// credentialsSecret names a Secret in the operator's namespace. For Alibaba Cloud it has the keys accessKeyID and
	// accessKeySecret, and securityToken for a temporary key. For Azure it has tenantID, clientID and clientSecret.
	// A change to it restarts nothing.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +required
	CredentialsSecret string `json:"credentialsSecret"`

	// allow lists who may use the account, and what of it. The first entry that matches a VirtualCluster counts, and
	// one that matches none may not use it.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Allow []CloudGrant `json:"allow,omitempty"`
}

// CloudSettings say where an account is and how it is called.
type CloudSettings struct {
	// alibaba describes an account of Alibaba Cloud.
	// +optional
	Alibaba *AlibabaAccount `json:"alibaba,omitempty"`

	// azure describes a subscription of Azure.
	// +optional
	Azure *AzureAccount `json:"azure,omitempty"`

	// certificateAuthority holds, in PEM, the certificates that the cloud's endpoints are verified with, in place of the public ones.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	CertificateAuthority string `json:"certificateAuthority,omitempty"`

	// rateLimit bounds the calls that are made for each cluster.
	// +optional
	RateLimit CloudRateLimit `json:"rateLimit,omitzero"`
}

// CloudRateLimit bounds calls to a cloud.
type CloudRateLimit struct {
	// callsPerSecond is the lasting rate, 10 by default.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	CallsPerSecond int32 `json:"callsPerSecond,omitempty"`

	// burst is how many calls may be made at once after a rest, 50 by default.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +optional
	Burst int32 `json:"burst,omitempty"`
}

// CloudGrant admits VirtualClusters to an account.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) != has(self.namespaceSelector)",message="set either namespaces or namespaceSelector; an empty namespaceSelector matches every namespace"
type CloudGrant struct {
	// namespaces are admitted by name.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// namespaceSelector admits namespaces by their labels. Whoever can label a namespace can then admit it.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// clusters narrows the entry to the VirtualClusters with these names.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=40
	// +listType=set
	// +optional
	Clusters []string `json:"clusters,omitempty"`

	CloudAllowance `json:",inline"`
}

// CloudAllowance is what one cluster may use of an account. Whatever exists there and is not listed is out of its reach.
type CloudAllowance struct {
	// internalOnly refuses balancers with a public address.
	// +optional
	InternalOnly bool `json:"internalOnly,omitempty"`

	// maxServices is how many of the cluster's Services get a balancer, 20 by default. Lowering it takes none away.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxServices *int32 `json:"maxServices,omitempty"`

	// podCIDRs give clusters routes, each to a part of its own of these ranges. On Alibaba Cloud they also admit, as
	// backends, pods whose network interface is on none of the cluster's machines.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	PodCIDRs []CIDR `json:"podCIDRs,omitempty"`

	// loadBalancers may be reused: ids on Alibaba Cloud, names on Azure.
	// +optional
	LoadBalancers CloudResources `json:"loadBalancers,omitempty"`

	// addresses may be asked for: IP addresses, and on Azure the names of public IP resources.
	// +optional
	Addresses CloudResources `json:"addresses,omitempty"`

	// subnets may hold internal balancers, beside the account's own: vSwitch ids on Alibaba Cloud, names on Azure.
	// +optional
	Subnets CloudResources `json:"subnets,omitempty"`

	// resourceGroups may be named, beside the account's own: ids on Alibaba Cloud, names on Azure.
	// +optional
	ResourceGroups CloudResources `json:"resourceGroups,omitempty"`

	// accessLists are ids of Alibaba Cloud's access control lists that listeners may use.
	// +optional
	AccessLists CloudResources `json:"accessLists,omitempty"`

	// certificates are ids of Alibaba Cloud's server certificates that listeners may use.
	// +optional
	Certificates CloudResources `json:"certificates,omitempty"`

	// serverGroups are ids of Alibaba Cloud's server groups that Services may join.
	// +optional
	ServerGroups CloudResources `json:"serverGroups,omitempty"`
}

// CloudResources names things that exist in an account.
// +kubebuilder:validation:MaxItems=64
// +kubebuilder:validation:items:MinLength=1
// +kubebuilder:validation:items:MaxLength=128
// +listType=set
type CloudResources []string

// CloudEndpoint is the address of a cloud's API.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule="self.matches('^https://[^/@?# ]+/?$')",message="must be an https URL with no path, such as https://api.example.com"
type CloudEndpoint string

// CloudAccountStatus tells whether an account can be used.
type CloudAccountStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready, which tells that the cloud accepts the credentials and has the network that the spec names.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// marks has each cluster that may have something in the account, which cannot be deleted until there are none.
	// +listType=map
	// +listMapKey=mark
	// +optional
	Marks []CloudMark `json:"marks,omitempty"`

	// clusters is for display: how many marks there are.
	// +optional
	Clusters int32 `json:"clusters"`
}

// CloudMark is a cluster's presence in an account. It outlasts the cluster until all that carries it is removed.
type CloudMark struct {
	// mark is in the names and tags of what is made for the cluster. Its API server's balancer has -api added.
	Mark string `json:"mark"`
	// namespace is the VirtualCluster's namespace.
	Namespace string `json:"namespace"`
	// name is the VirtualCluster's name.
	Name string `json:"name"`
	// podCIDRs are the ranges that the cluster may have routes to.
	// +listType=atomic
	// +optional
	PodCIDRs []string `json:"podCIDRs,omitempty"`
	// state is InUse, and after the cluster's deletion Leaving and then Removed.
	State MarkState `json:"state"`
	// leavingSince is when the clean-up began.
	// +optional
	LeavingSince *metav1.Time `json:"leavingSince,omitempty"`
	// message says what a mark that is Leaving waits for.
	// +optional
	Message string `json:"message,omitempty"`
}

// MarkState is how far a cluster is with an account.
type MarkState string

// The states of a CloudMark.
const (
	MarkInUse   MarkState = "InUse"
	MarkLeaving MarkState = "Leaving"
	MarkRemoved MarkState = "Removed"
)

// Mark returns the entry of status.marks with this mark, or nil.
func (a *CloudAccount) Mark(mark string) *CloudMark {
	for i := range a.Status.Marks {
		if a.Status.Marks[i].Mark == mark {
			return &a.Status.Marks[i]
		}
	}
	return nil
}
