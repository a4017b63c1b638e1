package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions of a DataStore, beside Ready.
const (
	// ConditionHealthy tells that every member answers and has room, and that the operator's upkeep works.
	ConditionHealthy = "Healthy"
	// ConditionDeleting names the clusters that hold a DataStore's deletion back.
	ConditionDeleting = "Deleting"
)

// DataStore is an etcd that an admin runs and many VirtualClusters share, each with a prefix and a user of its own.
// A VirtualCluster names it in spec.datastore.shared.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.etcdVersion`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].message`,priority=1
type DataStore struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how to reach etcd, and who may use it.
	// +required
	Spec DataStoreSpec `json:"spec"`
	// status tells whether it can be used.
	// +optional
	Status DataStoreStatus `json:"status,omitzero"`
}

// DataStoreList is a list of DataStores.
//
// +kubebuilder:object:root=true
type DataStoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DataStore `json:"items"`
}

// DataStoreSpec says how to reach an etcd, and who may use it.
type DataStoreSpec struct {
	// endpoints are the client URLs of etcd's members, one for each, as the operator and the host's pods reach them.
	// A change restarts the API servers of every cluster in the store.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=9
	// +listType=set
	// +required
	Endpoints []EtcdEndpoint `json:"endpoints"`

	// acceptEtcdClusterID lets changed endpoints lead to another etcd than the one that the clusters use, if that has
	// this cluster ID, in hexadecimal. Stop the old etcd first: what is written there after the copy was made is lost.
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^[1-9a-f][0-9a-f]*$`
	// +optional
	AcceptEtcdClusterID string `json:"acceptEtcdClusterID,omitempty"`

	// credentialsSecret names a Secret in the operator's namespace. Its ca.crt verifies the members. tls.crt and
	// tls.key are of an etcd user with the role root. client-ca.crt and client-ca.key are a CA that etcd trusts for
	// clients, with which the operator issues each cluster's certificate.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +required
	CredentialsSecret string `json:"credentialsSecret"`

	// prefix starts every key that is written for this DataStore. Hosts that share one etcd each need their own.
	// +kubebuilder:default="/kubenest/"
	// +kubebuilder:validation:MaxLength=65
	// +kubebuilder:validation:XValidation:rule="self.matches('^/[a-z0-9][-a-z0-9]*/$')",message="must be one lower-case word between slashes, such as /kubenest/"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +optional
	Prefix string `json:"prefix,omitempty"`

	// enableAuthentication lets the operator turn etcd's authentication on, provided that etcd holds no key outside
	// the prefix. Otherwise an etcd that has it off is refused.
	// +optional
	EnableAuthentication bool `json:"enableAuthentication,omitempty"`

	// compactionInterval is how often the operator compacts etcd, and how much history it then leaves.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('10s') && duration(self) <= duration('24h')",message="must be a duration from 10s to 24h, such as 5m"
	// +optional
	CompactionInterval *metav1.Duration `json:"compactionInterval,omitempty"`

	// allow lists the namespaces whose VirtualClusters may use the store; without it none may. It governs new
	// clusters: tightening it puts none out.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Allow []NamespaceGrant `json:"allow,omitempty"`

	// maxClusters is how many VirtualClusters may use the store. Without it there is no limit. Lowering it puts none out.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxClusters *int32 `json:"maxClusters,omitempty"`
}

// EtcdEndpoint is the client URL of one etcd member.
// +kubebuilder:validation:MaxLength=270
// +kubebuilder:validation:XValidation:rule="self.matches('^https://([a-z0-9][-a-z0-9.]*|[[][0-9a-f:.]+]):[0-9]{1,5}$')",message="must be an https URL with a port and no path, such as https://etcd-0.example.com:2379"
type EtcdEndpoint string

// NamespaceGrant admits namespaces to something that they share.
//
// +kubebuilder:validation:XValidation:rule="has(self.namespaces) != has(self.namespaceSelector)",message="set either namespaces or namespaceSelector; an empty namespaceSelector matches every namespace"
type NamespaceGrant struct {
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
}

// DataStoreStatus tells whether a DataStore can be used.
type DataStoreStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, which tells that etcd takes writes and keeps its users apart; Healthy, which also needs
	// every member to answer and have room; and Deleting, while clusters hold a deletion back.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// clusters is the number of VirtualClusters in the store.
	// +optional
	Clusters int32 `json:"clusters"`

	// endpoints are the last of spec.endpoints that worked, and so those that the clusters are given.
	// +listType=atomic
	// +optional
	Endpoints []string `json:"endpoints,omitempty"`

	// etcdClusterID is the cluster ID of the etcd at status.endpoints, in hexadecimal.
	// +optional
	EtcdClusterID string `json:"etcdClusterID,omitempty"`

	// etcdVersion is that of the oldest member that answers.
	// +optional
	EtcdVersion string `json:"etcdVersion,omitempty"`
}
