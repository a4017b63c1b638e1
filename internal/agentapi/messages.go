// Package agentapi is the protocol between the operator and a machine's node-agent: its messages,
// its client and server, and the TLS identities of both ends.
//
// A move is two orders. Leave takes the machine out of its cluster and verifies that nothing of it
// remains; only then may Join bring another cluster's credentials onto the machine.
package agentapi

import (
	"net/netip"
	"time"
)

// ClusterID names the cluster that a machine is a member of: Home, NoCluster or a VirtualCluster's UID.
type ClusterID string

const (
	// Home is the cluster that the machine belonged to when it was enrolled.
	Home ClusterID = "home"
	// NoCluster is where a machine is between a verified Leave and the next Join.
	NoCluster ClusterID = "none"
)

// Phase says how far the agent has come with its latest order.
type Phase string

const (
	// Settled means that the order is carried out.
	Settled Phase = "Settled"
	// Leaving means that the agent is removing what the cluster put on the machine.
	Leaving Phase = "Leaving"
	// Joining means that the agent is configuring and starting the kubelet.
	Joining Phase = "Joining"
	// Quarantined means that something of the cluster could not be removed. The agent keeps trying.
	Quarantined Phase = "Quarantined"
)

// InspectRequest asks for the machine's Status.
type InspectRequest struct {
	// Known is a Status.Revision. While it is current, the answer is held back for up to LongPoll.
	Known string `json:"known,omitempty"`
}

// Status is what the agent knows of its machine.
type Status struct {
	// Revision changes whenever another field does.
	Revision     string `json:"revision"`
	AgentVersion string `json:"agentVersion"`
	// NodeName is the name under which the kubelet registers at home.
	NodeName string `json:"nodeName"`
	// Renames is false if the agent is too old for Tenant.NodeName.
	Renames bool `json:"renames,omitempty"`
	// KubeletVersion is that of the owner's kubelet.
	KubeletVersion string `json:"kubeletVersion"`
	// Kubelet is absent if the agent is too old for SetKubelet.
	Kubelet *KubeletStatus `json:"kubelet,omitempty"`
	// ExternalCloudProvider tells that at home the kubelet waits for a cloud controller to initialise its Node.
	ExternalCloudProvider bool `json:"externalCloudProvider,omitempty"`
	// Unfit says why the agent could not move this machine, such as a kubelet that it cannot find.
	Unfit string `json:"unfit,omitempty"`
	// EnrolledWith is the Token.ID that the agent was installed with.
	EnrolledWith string `json:"enrolledWith"`
	// Addresses are those that the machine's uplink has at home.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// ReservedPorts is the ReservePortsRequest.Ports in force.
	ReservedPorts string `json:"reservedPorts,omitempty"`

	// Epoch is that of the latest order that the agent accepted, and 0 before the first.
	Epoch int64 `json:"epoch"`
	// Cluster is the cluster being left while Leaving or Quarantined, and otherwise the latest order's.
	Cluster ClusterID `json:"cluster"`
	Phase   Phase     `json:"phase"`
	// Problem is why the latest attempt to carry out the order failed.
	Problem string `json:"problem,omitempty"`
	// Settings is the JoinRequest.Settings in force.
	Settings string `json:"settings,omitempty"`
	// Routes is the RoutesDigest of the routes in force.
	Routes string `json:"routes,omitempty"`
	// Server and Fallbacks are those of the Tenant in force.
	Server    string           `json:"server,omitempty"`
	Fallbacks []netip.AddrPort `json:"fallbacks,omitempty"`
}

// Order is part of every request that changes the machine's membership.
type Order struct {
	// Epoch must be one above Status.Epoch, so that an order decided on an outdated Status is refused.
	Epoch int64 `json:"epoch"`
}

// SigningRequests are PEM certificate requests for keys that never leave the machine.
type SigningRequests struct {
	// Client asks for the kubelet's identity, system:node:<name> in the group system:nodes, with the name at home.
	// A tenant's CA takes only the keys from these requests.
	Client []byte `json:"client"`
	// Serving asks for the kubelet's serving certificate.
	Serving []byte `json:"serving"`
}

// JoinRequest makes the machine a member of a cluster. The machine must be in NoCluster, or already in
// that tenant, whose credentials and settings are then replaced while its pods keep running.
type JoinRequest struct {
	Order
	Cluster ClusterID `json:"cluster"`
	// Settings is the operator's digest of what this order was made from. The agent only reports it back.
	Settings string `json:"settings,omitempty"`
	// ClientCertificate answers SigningRequests.Client of the same epoch.
	ClientCertificate []byte `json:"clientCertificate"`
	// Tenant is absent for Home, where the machine's own settings apply again.
	Tenant *Tenant `json:"tenant,omitempty"`
}

// Tenant is all that changes in a kubelet's settings while its machine is lent.
type Tenant struct {
	// NodeName is the kubelet's in the tenant, if that is not the one at home. It cannot change while the machine is there.
	NodeName string `json:"nodeName,omitempty"`
	// Server is the API server's https URL.
	Server string `json:"server"`
	// Fallbacks are further addresses of the API server. With any, the kubelet connects to BalancerAddress, where the
	// agent passes it on to one that answers. The API server's certificate must then name "kubernetes".
	Fallbacks []netip.AddrPort `json:"fallbacks,omitempty"`
	// CA verifies the API server, and the clients of the kubelet.
	CA []byte `json:"ca"`
	// ServingCertificate answers SigningRequests.Serving of the same epoch.
	ServingCertificate []byte       `json:"servingCertificate"`
	ClusterDNS         []netip.Addr `json:"clusterDNS"`
	ClusterDomain      string       `json:"clusterDomain"`
	// NodeIPs are the Node's addresses, one for each of the tenant's IP families and in their order. Without any, the
	// owner's choice stands.
	NodeIPs []netip.Addr `json:"nodeIPs,omitempty"`
	// LocalDNS is an address that the machine is to have, for a DNS cache to listen on.
	LocalDNS netip.Addr `json:"localDNS,omitzero"`
	// VirtualIP is an address that the tenant may put on the machine, and that must be gone when the machine leaves.
	VirtualIP netip.Addr `json:"virtualIP,omitzero"`
	// ExternalCloudProvider leaves the Node's addresses to the tenant's cloud controller.
	ExternalCloudProvider bool `json:"externalCloudProvider,omitempty"`
	// Network is absent when the tenant brings its own CNI plugin.
	Network *PodNetwork `json:"network,omitempty"`
}

// PodNetwork describes the routed pod network.
type PodNetwork struct {
	// NodeCIDRs are this machine's pod ranges, one for each IP family.
	NodeCIDRs []netip.Prefix `json:"nodeCIDRs"`
	// ClusterCIDRs are the tenant's pod ranges. Pod traffic to other addresses is masqueraded.
	ClusterCIDRs []netip.Prefix `json:"clusterCIDRs"`
}

// Route leads to the pods of another machine of the tenant.
type Route struct {
	To  netip.Prefix `json:"to"`
	Via netip.Addr   `json:"via"`
}

// RoutesRequest replaces the routes to the tenant's other machines.
type RoutesRequest struct {
	// Epoch must equal Status.Epoch: the routes belong to that membership.
	Epoch  int64   `json:"epoch"`
	Routes []Route `json:"routes"`
}

// ServersRequest replaces Tenant.Server and Tenant.Fallbacks with no restart of the kubelet. There must be fallbacks
// before and after.
type ServersRequest struct {
	// Epoch must equal Status.Epoch.
	Epoch     int64            `json:"epoch"`
	Server    string           `json:"server"`
	Fallbacks []netip.AddrPort `json:"fallbacks"`
}

// CertifyRequest gives the agent a certificate for the key that it serves TLS with.
type CertifyRequest struct {
	Certificate []byte `json:"certificate"`
}

// Limits of the protocol.
const (
	// DefaultPort is where the agent listens.
	DefaultPort = 5678
	// BalancerAddress is where a kubelet finds its API servers, if Tenant.Fallbacks names any.
	BalancerAddress = "127.0.0.1:5679"
	// MaxMessageBytes bounds every request and answer.
	MaxMessageBytes = 1 << 20
	// LongPoll is the longest that Inspect holds an answer back.
	LongPoll = 30 * time.Second
)
