package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeConfig is all that the link puts on one node. It has the name of the ClusterNode. The link's manager writes it,
// and copies it to the node's own cluster, where the agent reads it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Generation",type=integer,JSONPath=`.metadata.generation`
// +kubebuilder:printcolumn:name="Observed",type=integer,JSONPath=`.status.observedGeneration`
// +kubebuilder:printcolumn:name="Changed",type=date,JSONPath=`.status.lastChangeTime`
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.problem`
type NodeConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the node is to have.
	// +optional
	Spec NodeConfigSpec `json:"spec"`
	// status is its agent's answer.
	// +optional
	Status NodeConfigStatus `json:"status,omitzero"`
}

// NodeConfigList is a list of NodeConfigs.
//
// +kubebuilder:object:root=true
type NodeConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeConfig `json:"items"`
}

// NodeConfigSpec is what a node is to have. An empty one removes all.
type NodeConfigSpec struct {
	// devices are its tunnels.
	// +listType=atomic
	// +optional
	Devices []LinkDevice `json:"devices,omitempty"`

	// routes lead into the tunnels. They are kept in routing tables of their own.
	// +listType=atomic
	// +optional
	Routes []LinkRoute `json:"routes,omitempty"`

	// fdbs give the node address behind each peer's hardware address.
	// +listType=atomic
	// +optional
	FDBs []LinkNeighbour `json:"fdbs,omitempty"`

	// arps give the hardware address behind each peer's tunnel address.
	// +listType=atomic
	// +optional
	ARPs []LinkNeighbour `json:"arps,omitempty"`

	// rules filter and translate packets, in this order.
	// +listType=atomic
	// +optional
	Rules []LinkRule `json:"rules,omitempty"`

	// probe has a gateway watch its standby, or the standby its gateway.
	// +optional
	Probe LinkProbe `json:"probe,omitzero"`
}

// Equal is quicker than reflection, for lists that have entries for every peer.
func (s *NodeConfigSpec) Equal(other *NodeConfigSpec) bool {
	return s.Probe == other.Probe && slices.Equal(s.Devices, other.Devices) && slices.Equal(s.Rules, other.Rules) &&
		slices.Equal(s.Routes, other.Routes) && slices.Equal(s.FDBs, other.FDBs) && slices.Equal(s.ARPs, other.ARPs)
}

// LinkDevice is a tunnel device.
type LinkDevice struct {
	// type is vxlan.
	// +kubebuilder:validation:Enum=vxlan
	Type string `json:"type"`
	// name is the device's.
	Name string `json:"name"`
	// addr is its address, with the length of the prefix.
	Addr string `json:"addr"`
	// mac is its hardware address.
	MAC string `json:"mac"`
	// local is the node's address, at which the tunnel ends.
	Local string `json:"local"`
	// bindDev is the interface that it leaves by, if one is chosen.
	// +optional
	BindDev string `json:"bindDev,omitempty"`
	// id is the VXLAN network identifier.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16777215
	ID int32 `json:"id"`
	// port is the UDP port.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
	// mtu is the largest packet that it takes.
	// +kubebuilder:validation:Minimum=576
	// +kubebuilder:validation:Maximum=65535
	MTU int32 `json:"mtu"`
}

// LinkRoute leads into a tunnel.
type LinkRoute struct {
	// cidr is the destination.
	CIDR string `json:"cidr"`
	// gw is the tunnel address of the next node. The route to that address itself has none.
	// +optional
	GW string `json:"gw,omitempty"`
	// dev is the device.
	Dev string `json:"dev"`
	// in limits the route to packets that came through this device.
	// +optional
	In string `json:"in,omitempty"`
}

// LinkNeighbour pairs a peer's hardware address with another of its addresses.
type LinkNeighbour struct {
	// ip is the peer's address: in the tunnel for arps, and that of its node for fdbs.
	IP string `json:"ip"`
	// mac is the hardware address.
	MAC string `json:"mac"`
	// dev is the device that leads to the peer.
	Dev string `json:"dev"`
}

// LinkChain is a place on a packet's way through a node.
// +kubebuilder:validation:Enum=arrival;input;forward;nat;departure
type LinkChain string

// The chains. Connection tracking comes after arrival and before departure.
const (
	ChainArrival   LinkChain = "arrival"
	ChainInput     LinkChain = "input"
	ChainForward   LinkChain = "forward"
	ChainNAT       LinkChain = "nat"
	ChainDeparture LinkChain = "departure"
)

// LinkAction is what a rule does. Each but clampMSS ends the chain.
// +kubebuilder:validation:Enum=accept;drop;keepSource;masquerade;clampMSS;mapSource;mapDestination
type LinkAction string

// The actions.
const (
	ActionAccept LinkAction = "accept"
	ActionDrop   LinkAction = "drop"
	// ActionKeepSource keeps a network plugin from masquerading.
	ActionKeepSource LinkAction = "keepSource"
	ActionMasquerade LinkAction = "masquerade"
	ActionClampMSS   LinkAction = "clampMSS"
	// ActionMapSource and ActionMapDestination move an address into the range mapTo.
	ActionMapSource      LinkAction = "mapSource"
	ActionMapDestination LinkAction = "mapDestination"
)

// LinkRule acts on the packets that match all that it sets.
type LinkRule struct {
	// chain is the point on a packet's way at which the rule applies.
	Chain LinkChain `json:"chain"`
	// in is the device that the packet came through.
	// +optional
	In string `json:"in,omitempty"`
	// out is the device that it leaves by.
	// +optional
	Out string `json:"out,omitempty"`
	// from is the range that the packet's source is in.
	// +optional
	From string `json:"from,omitempty"`
	// to is the range that the packet's destination is in.
	// +optional
	To string `json:"to,omitempty"`
	// fromPeers names a device whose fdbs have the packet's source.
	// +optional
	FromPeers string `json:"fromPeers,omitempty"`
	// toPeers names a device whose fdbs have the packet's destination.
	// +optional
	ToPeers string `json:"toPeers,omitempty"`
	// port is the UDP port that it goes to.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
	// mark matches a packet whose mark has any of these bits.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Mark int32 `json:"mark,omitempty"`
	// action is what is done.
	Action LinkAction `json:"action"`
	// mapTo is the range for mapSource and mapDestination.
	// +optional
	MapTo string `json:"mapTo,omitempty"`
	// mss is the largest TCP segment, for clampMSS.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	MSS int32 `json:"mss,omitempty"`
}

// LinkProbe has an agent ping another node through the tunnel, twice a second.
type LinkProbe struct {
	// address is the tunnel address of the node that is watched.
	Address string `json:"address"`
	// misses in a row make it lost. It gets ten times as many until it has answered once.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Misses int32 `json:"misses"`
	// answers in a row make it found again.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Answers int32 `json:"answers"`
	// term is that of the Cluster's election.
	Term int64 `json:"term"`
}

// NodeConfigStatus is an agent's answer.
type NodeConfigStatus struct {
	// observedGeneration is the metadata.generation that the agent has applied, or failed to.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// problem says what has failed.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Problem string `json:"problem,omitempty"`

	// lastChangeTime is when the agent last changed the node, for a new spec or to repair it.
	// +optional
	LastChangeTime *metav1.Time `json:"lastChangeTime,omitempty"`

	// lastSyncTime is when the agent last had news. It compares the node with the spec every few seconds, and writes nothing if they agree.
	// +optional
	LastSyncTime *metav1.Time `json:"lastSyncTime,omitempty"`

	// interfaceMTU is that of the interface which the tunnels leave by.
	// +optional
	InterfaceMTU int64 `json:"interfaceMTU,omitempty"`

	// lostInTerm repeats the probe's term while the other node is lost.
	// +optional
	LostInTerm int64 `json:"lostInTerm,omitempty"`
}

// Applied tells that the node has what the spec says.
func (c *NodeConfig) Applied() bool {
	return c.Status.ObservedGeneration == c.Generation && c.Status.Problem == ""
}
