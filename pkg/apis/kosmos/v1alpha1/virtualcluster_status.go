package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VirtualClusterStatus is what the operator has assigned and observed.
type VirtualClusterStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase sums up the conditions for display: Preparing, Initialized (the kubeconfig works), AllNodeReady and
	// Completed on the way up; Updating after a change or a fault; Pending when a person must act; Asleep; Deleting and
	// AllNodeDeleted on the way out. Programs should wait for the condition Ready.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// reason says what the cluster is waiting for.
	// +optional
	Reason string `json:"reason,omitempty"`

	// updateTime is when this status last changed.
	// +optional
	UpdateTime *metav1.Time `json:"updateTime,omitempty"`

	// firstReadyTime is when the cluster first became Ready.
	// +optional
	FirstReadyTime *metav1.Time `json:"firstReadyTime,omitempty"`

	// conditions are one for each part, such as EtcdReady and TunnelReady; Ready, which sums them up; and while the
	// cluster is not Ready either Reconciling or Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// operations are the long pieces of work that are under way, each with its stage.
	// +listType=map
	// +listMapKey=kind
	// +optional
	Operations []Operation `json:"operations,omitempty"`

	// host is the Cluster that runs the control plane. It is empty for the root. Once the cluster has started, only a
	// migration changes it.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Host string `json:"host,omitempty"`

	// hostChosenFor is the spec.host that host was chosen for. It is absent until there is a host.
	// +optional
	HostChosenFor *HostChoice `json:"hostChosenFor,omitempty"`

	// migration is the cluster's latest move between hosts, if it has had one.
	// +optional
	Migration *MigrationRecord `json:"migration,omitempty"`

	// leftovers are the hosts that are still to be cleared after a migration. They hold nothing up but a move back there.
	// +listType=atomic
	// +optional
	Leftovers []Leftover `json:"leftovers,omitempty"`

	// datastore tells where the cluster's objects are.
	// +optional
	Datastore DatastoreStatus `json:"datastore,omitzero"`

	// backups tells of the cluster's backups.
	// +optional
	Backups BackupsStatus `json:"backups,omitzero"`

	// dataID stands for what the cluster holds. A VirtualClusterRestore must name it to overwrite that, and changes it.
	// +optional
	DataID string `json:"dataID,omitempty"`

	// restore is the cluster's latest restore, if it has had one.
	// +optional
	Restore *RestoreRecord `json:"restore,omitempty"`

	// certificates tells of the cluster's certificates and keys.
	// +optional
	Certificates CertificatesStatus `json:"certificates,omitzero"`

	// upgrade tells which version each part of the cluster is to run.
	// +optional
	Upgrade UpgradeStatus `json:"upgrade,omitzero"`

	// endpoint is the URL of the API server.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// machineEndpoints are the addresses, each with its port, at which lent machines reach the API server.
	// +listType=atomic
	// +optional
	MachineEndpoints []string `json:"machineEndpoints,omitempty"`

	// loadBalancerAddresses are the IP addresses and host names that the load balancer was last seen with.
	// +listType=atomic
	// +optional
	LoadBalancerAddresses []string `json:"loadBalancerAddresses,omitempty"`

	// kubernetesVersion is the version that every API server ran when the control plane was last ready.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// nodes are the machines that the cluster holds.
	// +listType=map
	// +listMapKey=name
	// +optional
	Nodes []AssignedNode `json:"nodes,omitempty"`

	// nodesBeforeSleep are the machines that the cluster prefers when it wakes.
	// +listType=set
	// +optional
	NodesBeforeSleep []string `json:"nodesBeforeSleep,omitempty"`

	// plugins are the cluster's supplied components and plugins, in the order in which they are installed.
	// +listType=map
	// +listMapKey=name
	// +optional
	Plugins []PluginStatus `json:"plugins,omitempty"`

	// readyNodes is for display: the machines that are ready, a slash, and the machines wanted.
	// +optional
	ReadyNodes string `json:"readyNodes,omitempty"`

	// entryNodes are the host nodes through which the API server is reached; by default the first gives the
	// endpoint its address. In hostNetwork mode there is one for each API server, which runs there.
	// +listType=atomic
	// +optional
	EntryNodes []string `json:"entryNodes,omitempty"`

	// placement is what entryNodes were chosen for. It stays in force while the spec's cannot be met.
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// exposure is the mode that portMap was assigned for.
	// +optional
	Exposure Exposure `json:"exposure,omitempty"`

	// portMap holds the cluster's five ports on the host: apiserver-port and
	// apiserver-network-proxy-{agent,server,health,admin}-port.
	// +optional
	PortMap map[string]int32 `json:"portMap,omitempty"`

	// port is where early versions of Kosmos recorded the API server's port. It is never written, and no other
	// cluster is given a port found here.
	// +optional
	Port int32 `json:"port,omitempty"`

	// vipMap holds the cluster's virtual IP, if it has one, under the key vip-key.
	// +optional
	VIPMap map[string]string `json:"vipMap,omitempty"`

	// revisions tell, for each component, which of its settings last worked.
	// +listType=map
	// +listMapKey=component
	// +optional
	Revisions []ComponentRevision `json:"revisions,omitempty"`

	// operatorVersion is that of the operator that last found the control plane well.
	// +optional
	OperatorVersion string `json:"operatorVersion,omitempty"`

	// shard names the operator that looks after the cluster. It is empty for the main one.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Shard string `json:"shard,omitempty"`

	// caCertHash identifies the cluster's CA as kubeadm does. Once it is set, the operator makes no new CA.
	// +optional
	CACertHash string `json:"caCertHash,omitempty"`

	// pinned holds the values that apply where the spec is silent. They are fixed when the cluster is first seen,
	// so that a change to the operator's configuration changes no existing cluster.
	// +optional
	Pinned *Pinned `json:"pinned,omitempty"`
}

// Pinned holds a cluster's defaults, and the values in use of the settings that cannot change.
type Pinned struct {
	// kubernetesVersion is the version that the cluster was created with.
	// +kubebuilder:validation:MinLength=6
	// +kubebuilder:validation:MaxLength=64
	KubernetesVersion string `json:"kubernetesVersion"`

	// images are the default repository and versions.
	Images Images `json:"images"`

	// network is the network in use.
	Network Network `json:"network"`

	// cloud is the account in use, if there is one, and whether it has the cluster's routes.
	// +optional
	Cloud Cloud `json:"cloud,omitzero"`

	// apiServerReplicas is the default number of API servers.
	APIServerReplicas int32 `json:"apiServerReplicas"`

	// anpMode is the default tunnel mode.
	ANPMode TunnelMode `json:"anpMode"`

	// dataStore names the shared DataStore in use, if there is one.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	DataStore string `json:"dataStore,omitempty"`

	// etcdReplicas is the default number of etcd members.
	EtcdReplicas int32 `json:"etcdReplicas"`

	// etcdStorageClass is the class of etcd's volumes; empty means the host's default.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	EtcdStorageClass string `json:"etcdStorageClass,omitempty"`

	// etcdSize is the size that each of etcd's volumes is created with.
	// +kubebuilder:validation:MaxLength=32
	EtcdSize string `json:"etcdSize"`

	// kubeProxy holds kube-proxy's default mode, and flags that come before those of the spec.
	KubeProxy KubeProxy `json:"kubeProxy"`

	// certificateValidity is the default lifetime of certificates.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('5m')",message="must be a duration of at least 5m"
	CertificateValidity metav1.Duration `json:"certificateValidity"`

	// clusterTree tells that the cluster has a ClusterTree of its own, as the operator's kubeNestType "Kosmos in kube" gives it.
	// +optional
	ClusterTree bool `json:"clusterTree,omitempty"`

	// forceDestroy is the default for skipping drains.
	// +optional
	ForceDestroy bool `json:"forceDestroy,omitempty"`

	// nodeLabel is the label of the host nodes that may run the control plane. When it is empty, any node that
	// cannot be lent may.
	// +optional
	NodeLabel string `json:"nodeLabel,omitempty"`
}

// AssignedNode is a machine that a cluster holds.
type AssignedNode struct {
	// name is the name of the GlobalNode.
	Name string `json:"name"`

	// ready tells that the machine is a Ready Node of the cluster.
	Ready bool `json:"ready"`

	// returning tells that the machine is on its way back.
	// +optional
	Returning bool `json:"returning,omitempty"`
}

// Phase sums up a cluster's conditions for display.
type Phase string

// The phases.
const (
	PhasePreparing      Phase = "Preparing"
	PhaseInitialized    Phase = "Initialized"
	PhaseAllNodeReady   Phase = "AllNodeReady"
	PhaseCompleted      Phase = "Completed"
	PhaseUpdating       Phase = "Updating"
	PhasePending        Phase = "Pending"
	PhaseAsleep         Phase = "Asleep"
	PhaseDeleting       Phase = "Deleting"
	PhaseAllNodeDeleted Phase = "AllNodeDeleted"
)

// VIPKey is the key of status.vipMap.
const VIPKey = "vip-key"

// The keys of status.portMap.
const (
	PortAPIServer    = "apiserver-port"
	PortTunnelAgent  = "apiserver-network-proxy-agent-port"
	PortTunnelServer = "apiserver-network-proxy-server-port"
	PortTunnelHealth = "apiserver-network-proxy-health-port"
	PortTunnelAdmin  = "apiserver-network-proxy-admin-port"
)
