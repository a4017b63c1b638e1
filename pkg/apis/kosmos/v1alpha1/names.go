package v1alpha1

// Labels, annotations and finalizers.
const (
	// LabelManagedBy has the value ManagedBy on all that the operator makes, in the host and in tenants.
	LabelManagedBy = "app.kubernetes.io/managed-by"
	// ManagedBy is the value of LabelManagedBy.
	ManagedBy = "virtual-cluster-controller"
	// LabelVirtualCluster holds the name of the VirtualCluster that a host object belongs to.
	LabelVirtualCluster = "kosmos.io/virtual-cluster"
	// LabelServes and LabelServesNamespace name the VirtualCluster that an object in the operator's namespace works for.
	LabelServes          = "kosmos.io/serves"
	LabelServesNamespace = "kosmos.io/serves-namespace"
	// LabelShard, on a VirtualCluster, names the shard of the operator that is to look after it.
	LabelShard = "kosmos.io/shard"
	// LabelComponent holds the part of the control plane that a host object belongs to.
	LabelComponent = "virtualCluster-app"
	// LabelNodeState repeats a GlobalNode's state on its Node.
	LabelNodeState = "kosmos-io/state"
	// LabelHomeCluster, among a GlobalNode's spec.labels, holds its homeCluster, or RootCluster. No Node can set it.
	LabelHomeCluster = "kosmos.io/home-cluster"
	// LabelKeepalivedNode is "true" on the Nodes of a tenant that may hold its virtual IP.
	LabelKeepalivedNode = "kosmos.io/keepalived-node"
	// LabelKeepalivedRole is "master" on the one of them that holds it while it is well, and "backup" on the others.
	LabelKeepalivedRole = "kosmos.io/keepalived-role"
	// AnnotationGlobalNode marks the Nodes of a tenant that are lent machines, and holds the GlobalNode's name.
	AnnotationGlobalNode = "kosmos.io/global-node"
	// AnnotationCordonedForUpgrade marks a Node of a tenant that the operator has cordoned, and will uncordon.
	AnnotationCordonedForUpgrade = "kosmos.io/cordoned-for-upgrade"
	// AnnotationFormat holds the version of the layout of a Secret or a ConfigMap that the operator stores state in.
	AnnotationFormat = "kosmos.io/format"
	// AnnotationContinueAlone, set to "true" on the PersistentVolumeClaim of a member of an etcd that has lost its
	// quorum's data, has that member go on without the others. The operator removes it when there is a quorum.
	AnnotationContinueAlone = "kosmos.io/continue-alone"
	// AnnotationRollFor on a VirtualCluster holds a version of the operator that may replace its pods with its own.
	AnnotationRollFor = "kosmos.io/roll-for"
	// Finalizer holds a VirtualCluster until its machines are returned and its objects are gone. For as long,
	// it holds the Secret with its CAs, the GlobalNodes that it has claimed and its CloudAccount.
	Finalizer = "kosmos.io/virtualcluster-controller"
)

// KubeconfigKey is the key of the kubeconfig in the Secret that AdminConfigSecret names.
const KubeconfigKey = "kubeconfig"

// AdminConfigSecret names the Secret that holds the admin kubeconfig of a VirtualCluster.
func AdminConfigSecret(virtualCluster string) string {
	return virtualCluster + "-admin-config"
}

// Conditions of both kinds.
const (
	// ConditionReady sums up the others.
	ConditionReady = "Ready"
)

// Conditions of a VirtualCluster.
const (
	// ConditionReconciling is present while the operator is working towards the spec.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while nothing will change until a person acts.
	ConditionStalled = "Stalled"
	// ConditionExposureReady tells that a VirtualCluster has the addresses and ports that it asks for.
	ConditionExposureReady = "ExposureReady"
	// ConditionEtcdReady tells whether every etcd member answers and has a leader.
	ConditionEtcdReady = "EtcdReady"
	// ConditionControlPlaneReady tells whether the API server answers and the other components run the spec.
	ConditionControlPlaneReady = "ControlPlaneReady"
	// ConditionMachinesReady tells whether the tenant has exactly the machines it asks for, each with a Ready Node.
	ConditionMachinesReady = "MachinesReady"
	// ConditionAddonsReady tells whether kube-proxy, the konnectivity agent and any CoreDNS run on the tenant's machines.
	ConditionAddonsReady = "AddonsReady"
	// ConditionCloudReady tells whether a tenant with spec.cloud may use its account, and its cloud controller runs.
	ConditionCloudReady = "CloudReady"
	// ConditionCertificatesReady tells that no certificate or key is waiting to be renewed or rotated.
	ConditionCertificatesReady = "CertificatesReady"
	// ConditionUpToDate tells that no upgrade is under way or waiting.
	ConditionUpToDate = "UpToDate"
	// ConditionAsleep is present while spec.sleep is in force, and holds once every pod has ended. Ready does not count it.
	ConditionAsleep = "Asleep"
	// ConditionUpdateWithheld is present while workloads keep the pods of an earlier operator. Ready does not count it.
	ConditionUpdateWithheld = "UpdateWithheld"
	// ConditionSharded is present, and false, while the shard that LabelShard names does not have the cluster. Ready does not count it.
	ConditionSharded = "Sharded"
	// ConditionTunnelReady tells whether every API server can dial a kubelet through its tunnel. It holds for a tenant with no Ready Node.
	ConditionTunnelReady = "TunnelReady"
)

// Conditions of a GlobalNode.
const (
	// ConditionAgentReady tells whether the machine's node-agent is enrolled and answers.
	ConditionAgentReady = "AgentReady"
	// ConditionLendable tells whether a tenant could claim the machine now, and if not, why.
	ConditionLendable = "Lendable"
	// ConditionMoving is present while the machine is on its way between clusters. Its reason names the step.
	ConditionMoving = "Moving"
	// ConditionQuarantined is present while something of the machine's last cluster cannot be removed.
	ConditionQuarantined = "Quarantined"
	// ConditionKubeletUpgrading is present while a lent machine gets a newer kubelet. Its reason names the step.
	ConditionKubeletUpgrading = "KubeletUpgrading"
)

// Reasons of MachinesReady that tell that the pool cannot give a VirtualCluster what it asks for.
const (
	ReasonInsufficientMachines  = "InsufficientMachines"
	ReasonInsufficientResources = "InsufficientResources"
)

// ReasonNotChecked is that of a condition that was not looked into, for a cause that another condition gives.
const ReasonNotChecked = "NotChecked"

// ReasonNotEnrolled is that of AgentReady on a machine that has no node-agent.
const ReasonNotEnrolled = "NotEnrolled"

// ReasonWaitingForMachines is that of MachinesReady while machines that are claimed are on the move, or not Ready.
const ReasonWaitingForMachines = "WaitingForMachines"
