package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// GlobalNode is a machine in the pool. The operator makes one for each Node of the host, and of each Cluster with
// hostOptions.machines, in the state reserved, and keeps it while the machine is lent. Set spec.state to free to let
// VirtualClusters borrow the machine. Its Node there has the name of this object.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Node_IP",type=string,JSONPath=`.spec.nodeIP`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.spec.state`
// +kubebuilder:printcolumn:name="Virtual_Cluster",type=string,JSONPath=`.status.virtualCluster`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.conditions[?(@.type=="AgentReady")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Home",type=string,JSONPath=`.spec.homeCluster`,priority=1
// +kubebuilder:printcolumn:name="Kubelet",type=string,JSONPath=`.status.kubeletVersion`,priority=1
// +kubebuilder:printcolumn:name="Lendable",type=string,JSONPath=`.status.conditions[?(@.type=="Lendable")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="(self.spec.?nodeName.orValue(\"\") == \"\" ? self.metadata.name : self.spec.nodeName) == (oldSelf.spec.?nodeName.orValue(\"\") == \"\" ? self.metadata.name : oldSelf.spec.nodeName)",fieldPath=".spec.nodeName",message="is immutable"
type GlobalNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what the machine is and who may use it.
	// +kubebuilder:default={state:free}
	// +optional
	Spec GlobalNodeSpec `json:"spec"`
	// status is what the operator has observed.
	// +optional
	Status GlobalNodeStatus `json:"status,omitzero"`
}

// GlobalNodeList is a list of GlobalNodes.
//
// +kubebuilder:object:root=true
type GlobalNodeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GlobalNode `json:"items"`
}

// GlobalNodeSpec says what a machine is and who may use it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.claimRef) || self.state == 'occupied'",fieldPath=".state",message="must stay occupied while a VirtualCluster holds the machine; lower that cluster's nodeCount to get it back"
// +kubebuilder:validation:XValidation:rule="has(self.claimRef) || self.state != 'occupied'",fieldPath=".state",message="becomes occupied only through a claim; set free or reserved"
// +kubebuilder:validation:XValidation:rule="has(self.claimRef) || !self.?returning.orValue(false)",fieldPath=".returning",message="needs a claimRef"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.claimRef) || has(self.claimRef) || oldSelf.?returning.orValue(false)",fieldPath=".claimRef",message="is removed by the operator once the machine is back; lower the VirtualCluster's nodeCount"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.claimRef) || !has(self.claimRef) || self.claimRef == oldSelf.claimRef",fieldPath=".claimRef",message="cannot pass from one VirtualCluster to another"
// +kubebuilder:validation:XValidation:rule="self.?homeCluster.orValue(\"\") == \"\" ? oldSelf.?homeCluster.orValue(\"\") == \"\" : has(oldSelf.homeCluster) && self.homeCluster == oldSelf.homeCluster",fieldPath=".homeCluster",message="is immutable"
type GlobalNodeSpec struct {
	// state is reserved (the machine stays in the host), free (it works for the host until a VirtualCluster borrows
	// it) or occupied (a VirtualCluster holds it).
	// +kubebuilder:default=free
	// +optional
	State NodeState `json:"state,omitempty"`

	// nodeIP is where the machine's node-agent is reached. It follows the Node's address.
	// +kubebuilder:validation:MaxLength=45
	// +kubebuilder:validation:XValidation:rule="self == '' || isIP(self)",message="must be an IP address"
	// +optional
	NodeIP string `json:"nodeIP,omitempty"`

	// labels are what promote policies select by. They follow the Node at home, are put on the Node in a
	// VirtualCluster, and come back with the machine. The operator adds kosmos.io/home-cluster.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// nodeName is the name of the machine's Node at home. It defaults to the name of this object, and cannot change.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// homeCluster is the Cluster that the machine returns to. Empty means the root. It cannot change.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	// +kubebuilder:validation:XValidation:rule="self != 'kosmos-control-cluster'",message="must be left empty for the root"
	// +optional
	HomeCluster string `json:"homeCluster,omitempty"`

	// claimRef names the VirtualCluster that holds the machine. Nothing else lets the operator move it.
	// +optional
	ClaimRef *ClaimRef `json:"claimRef,omitempty"`

	// returning tells that the claim is ending. The operator removes claimRef once the machine is back.
	// +optional
	Returning bool `json:"returning,omitempty"`

	// hold keeps the machine out of every cluster once it has left its VirtualCluster. A cluster whose returnPolicy
	// is Hold sets it; `kosmosctl node release` clears it.
	// +optional
	Hold bool `json:"hold,omitempty"`

	// enrolment lets a new node-agent enrol once. `kosmosctl join token` sets it, and the operator removes it.
	// +optional
	Enrolment *Enrolment `json:"enrolment,omitempty"`
}

// ClaimRef names a VirtualCluster.
type ClaimRef struct {
	// namespace is the VirtualCluster's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the VirtualCluster's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// uid tells the VirtualCluster from a later one of the same name.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	UID types.UID `json:"uid"`
}

// Enrolment is the public half of a join token.
type Enrolment struct {
	// voucher is a DER certificate that recognises the token's holder and expires with the token. It is not secret.
	// +kubebuilder:validation:MaxLength=4096
	Voucher []byte `json:"voucher"`
}

// NodeState says who may use a machine.
// +kubebuilder:validation:Enum=reserved;free;occupied
type NodeState string

// The states of a machine.
const (
	NodeReserved NodeState = "reserved"
	NodeFree     NodeState = "free"
	NodeOccupied NodeState = "occupied"
)

// GlobalNodeStatus is what the operator has observed of a machine.
type GlobalNodeStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// virtualCluster is the name of the VirtualCluster that holds the machine; spec.claimRef has its namespace.
	// +optional
	VirtualCluster string `json:"virtualCluster,omitempty"`

	// conditions are Ready (the machine is a Ready Node where it belongs; the reason follows a move step by step),
	// AgentReady, Lendable, Moving during a move, Quarantined while a clean-up cannot be finished, and
	// KubeletUpgrading while its VirtualCluster gives it a newer kubelet.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// kubeletVersion is the version of the machine's own kubelet, which it runs in the host.
	// +optional
	KubeletVersion string `json:"kubeletVersion,omitempty"`

	// tenantKubelet tells of the kubelet while the machine is in a VirtualCluster.
	// +optional
	TenantKubelet *TenantKubelet `json:"tenantKubelet,omitempty"`

	// agentVersion is the version of the machine's node-agent.
	// +optional
	AgentVersion string `json:"agentVersion,omitempty"`

	// location is the cluster that the machine is in: Home, Tenant, or Nowhere while it is between two or on hold.
	// +optional
	Location Location `json:"location,omitempty"`

	// addresses are those that the machine's Node had when it was last in the host.
	// +listType=atomic
	// +optional
	Addresses []corev1.NodeAddress `json:"addresses,omitempty"`

	// allocatable is what the machine offered pods when it was last in the host.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`

	// credentials tells what the kubelet was last known to hold, while the machine is in a VirtualCluster.
	// +optional
	Credentials *MachineCredentials `json:"credentials,omitempty"`

	// departure is present from when the machine starts to leave the host until it is back.
	// +optional
	Departure *Departure `json:"departure,omitempty"`

	// drainStartTime is present while the machine is being drained.
	// +optional
	DrainStartTime *metav1.Time `json:"drainStartTime,omitempty"`

	// failedJoin tells of the last time that the machine was rolled back because it did not get into a VirtualCluster.
	// +optional
	FailedJoin *FailedJoin `json:"failedJoin,omitempty"`
}

// TenantKubelet tells of the kubelet that a machine runs in a VirtualCluster.
type TenantKubelet struct {
	// version is the one that the machine's Node reports.
	// +optional
	Version string `json:"version,omitempty"`

	// downloaded is the version of a kubelet that the machine has downloaded and verified, and does not run yet.
	// +optional
	Downloaded string `json:"downloaded,omitempty"`

	// architecture is the machine's, such as amd64. It is empty if the node-agent is too old to replace the kubelet.
	// +optional
	Architecture string `json:"architecture,omitempty"`
}

// FailedJoin tells of a machine that did not get into a VirtualCluster.
type FailedJoin struct {
	// claimRef names the VirtualCluster, which passes the machine over for a while.
	ClaimRef ClaimRef `json:"claimRef"`

	// time is when the operator gave up.
	Time metav1.Time `json:"time"`

	// message says what the machine was waiting for then.
	Message string `json:"message"`
}

// Location is the cluster that a machine is in.
type Location string

// The locations.
const (
	LocationHome    Location = "Home"
	LocationTenant  Location = "Tenant"
	LocationNowhere Location = "Nowhere"
)

// Departure records how far the operator has taken a machine, which the machine's own word cannot change, and what
// its Node was like in the host, so that it comes back the same.
type Departure struct {
	// epoch is the number of orders that the node-agent had carried out by then.
	Epoch int64 `json:"epoch"`

	// namespace is that of the VirtualCluster that took the machine. The machine counts against its quotas.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// orderTime is when the machine was ordered out of the host.
	// +optional
	OrderTime *metav1.Time `json:"orderTime,omitempty"`

	// joinDeadline is when the machine is rolled back if it has not joined.
	// +optional
	JoinDeadline *metav1.Time `json:"joinDeadline,omitempty"`

	// admitted tells that the machine was given a tenant's credentials, so that the tenant may have had root on it.
	// +optional
	Admitted bool `json:"admitted,omitempty"`

	// joined tells that the machine's kubelet has reported to the tenant, and that it has not been ordered out since.
	// +optional
	Joined bool `json:"joined,omitempty"`

	// recalled tells that the machine was given credentials for the host again.
	// +optional
	Recalled bool `json:"recalled,omitempty"`

	// annotations are the Node's.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`

	// taints are those of the Node's taints that Kubernetes does not manage.
	// +listType=atomic
	// +optional
	Taints []corev1.Taint `json:"taints,omitempty"`

	// podCIDRs are the Node's, which it gets back unless another Node has taken them.
	// +listType=atomic
	// +optional
	PodCIDRs []string `json:"podCIDRs,omitempty"`

	// providerID is the Node's spec.providerID.
	// +optional
	ProviderID string `json:"providerID,omitempty"`

	// unschedulable tells that the Node was cordoned already.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`
}

// NodeName returns the name of the machine's Node at home. In a VirtualCluster it has the GlobalNode's.
func (n *GlobalNode) NodeName() string {
	if n.Spec.NodeName != "" {
		return n.Spec.NodeName
	}
	return n.Name
}

// Away tells that the machine is lent, on its way, or held in no cluster.
func (n *GlobalNode) Away() bool {
	return n.Spec.ClaimRef != nil || n.Status.Departure != nil || n.Status.Location != "" && n.Status.Location != LocationHome
}

// ClaimedBy tells whether cluster holds the machine.
func (n *GlobalNode) ClaimedBy(cluster *VirtualCluster) bool {
	return n.Spec.ClaimRef != nil && n.Spec.ClaimRef.UID == cluster.UID
}

// Key returns the namespace and name of the VirtualCluster.
func (c *ClaimRef) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: c.Namespace, Name: c.Name}
}
