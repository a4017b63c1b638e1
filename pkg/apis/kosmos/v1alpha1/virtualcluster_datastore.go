package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Datastore describes where a cluster keeps its objects: in an etcd of its own, or in a shared DataStore.
//
// +kubebuilder:validation:XValidation:rule="!has(self.shared) || (!has(self.replicas) && !has(self.resources) && !has(self.quota))",fieldPath=".shared",message="goes with no other field, since the cluster then has no etcd of its own"
type Datastore struct {
	// replicas is the number of etcd members: 1, 3 or 5. Each has a volume of its own. It can change at any time.
	// +kubebuilder:validation:Enum=1;3;5
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// quota is the size at which etcd refuses writes, from 16Mi to 8Gi. The default is half of a volume, up to 8Gi.
	// A change restarts the members in turn, and expands volumes that are not twice as large.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([kMGT]|[KMGT]i)?$') && !quantity(self).isLessThan(quantity('16Mi')) && !quantity(self).isGreaterThan(quantity('8Gi'))",message="must be a size from 16Mi to 8Gi, such as 2Gi"
	// +optional
	Quota string `json:"quota,omitempty"`

	// resources replace the default requests of each member.
	// +optional
	Resources Resources `json:"resources,omitzero"`

	// shared names a DataStore in which the cluster gets a prefix and a user. It cannot change later.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Shared string `json:"shared,omitempty"`
}

// DatastoreStatus tells where a cluster's objects are.
type DatastoreStatus struct {
	// endpoints are the URLs at which pods of the host reach etcd.
	// +listType=atomic
	// +optional
	Endpoints []string `json:"endpoints,omitempty"`

	// prefix starts each of the cluster's keys in a shared DataStore. It is empty for an etcd of the cluster's own.
	// +optional
	Prefix string `json:"prefix,omitempty"`

	// formed tells that the cluster has had data. From then on it does not start on an empty prefix, and no member of
	// its own etcd starts without data, except to join the others.
	// +optional
	Formed bool `json:"formed,omitempty"`

	// size is the number of etcd's pods. It follows spec.datastore.replicas one member at a time.
	// +optional
	Size int32 `json:"size,omitempty"`

	// clusterID is etcd's own name for the cluster, in hexadecimal. Only a restore or a migration changes it.
	// +optional
	ClusterID string `json:"clusterID,omitempty"`

	// quota is the size at which etcd refuses writes.
	// +optional
	Quota *resource.Quantity `json:"quota,omitempty"`

	// members are those that etcd listed when it last had a quorum.
	// +listType=map
	// +listMapKey=name
	// +optional
	Members []EtcdMember `json:"members,omitempty"`
}

// EtcdMember is one member of a cluster's own etcd.
type EtcdMember struct {
	// name is also that of its pod.
	// +required
	Name string `json:"name"`

	// id is etcd's own name for it, in hexadecimal. A member that is replaced gets a new one.
	// +required
	ID string `json:"id"`

	// role is Leader, Follower, or Learner while it has no vote.
	// +required
	Role EtcdRole `json:"role"`

	// healthy tells that it answers and follows the leader.
	// +required
	Healthy bool `json:"healthy"`

	// databaseSize is what counts against the quota, rounded up to a multiple of 16Mi.
	// +optional
	DatabaseSize *resource.Quantity `json:"databaseSize,omitempty"`

	// lastDefragmentationTime is when its last routine defragmentation began.
	// +optional
	LastDefragmentationTime *metav1.Time `json:"lastDefragmentationTime,omitempty"`
}

// EtcdRole is what a member does in its cluster.
type EtcdRole string

// The roles.
const (
	EtcdLeader   EtcdRole = "Leader"
	EtcdFollower EtcdRole = "Follower"
	EtcdLearner  EtcdRole = "Learner"
)
