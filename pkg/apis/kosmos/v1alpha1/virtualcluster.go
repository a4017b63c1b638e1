package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VirtualCluster is a Kubernetes cluster whose control plane runs as pods in this namespace, and whose
// workers are whole machines lent from the pool of GlobalNodes. An empty spec gives a control plane with
// no machines. The admin kubeconfig is in the Secret <name>-admin-config, under the key kubeconfig.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=vc,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Nodes",type=string,JSONPath=`.status.readyNodes`
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.status.endpoint`
// +kubebuilder:printcolumn:name="Host",type=string,JSONPath=`.status.host`
// +kubebuilder:printcolumn:name="Update-Time",type=date,JSONPath=`.status.updateTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",message="metadata.name must start with a letter and have at most 40 lower-case letters, digits and hyphens, since Services are named after it"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.kubernetesVersion) || !self.?status.pinned.hasValue() || (has(oldSelf.spec.kubernetesVersion) && oldSelf.spec.kubernetesVersion == self.spec.kubernetesVersion) || [(has(self.status.upgrade) && has(self.status.upgrade.apiServer) ? self.status.upgrade.apiServer : has(self.status.kubernetesVersion) ? self.status.kubernetesVersion : self.status.pinned.kubernetesVersion.substring(0, 6) + '0')].all(now, self.spec.kubernetesVersion.substring(0, 6) == now.substring(0, 6) ? int(self.spec.kubernetesVersion.substring(6).find('[0-9]+')) >= int(now.substring(6).find('[0-9]+')) : self.spec.kubernetesVersion > now)",fieldPath=".spec.kubernetesVersion",message="cannot go down from the version in status.upgrade.apiServer, which may have written data that an older one cannot read; restore a backup instead"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.kubernetesVersion) || !self.?status.pinned.hasValue() || (has(oldSelf.spec.kubernetesVersion) && oldSelf.spec.kubernetesVersion == self.spec.kubernetesVersion) || int(self.spec.kubernetesVersion.substring(3, 5)) <= int((has(self.status.upgrade) && has(self.status.upgrade.apiServer) ? self.status.upgrade.apiServer : has(self.status.kubernetesVersion) ? self.status.kubernetesVersion : self.status.pinned.kubernetesVersion).substring(3, 5)) + 1",fieldPath=".spec.kubernetesVersion",message="can rise only one minor version at a time; status.upgrade.apiServer has the present one"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?network.serviceCIDRs.hasValue() || self.spec.network.serviceCIDRs == self.status.pinned.network.serviceCIDRs",fieldPath=".spec.network.serviceCIDRs",message="is immutable; status.pinned has the ranges in use"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?network.podCIDRs.hasValue() || self.spec.network.podCIDRs == self.status.pinned.network.podCIDRs",fieldPath=".spec.network.podCIDRs",message="is immutable; status.pinned has the ranges in use"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?kubeInKubeConfig.clusterCIDR.hasValue() || self.spec.kubeInKubeConfig.clusterCIDR.split(',') == self.status.pinned.network.podCIDRs",fieldPath=".spec.kubeInKubeConfig.clusterCIDR",message="is immutable; status.pinned has the ranges in use"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?network.dnsDomain.hasValue() || self.spec.network.dnsDomain == self.status.pinned.network.dnsDomain",fieldPath=".spec.network.dnsDomain",message="is immutable; status.pinned has the domain in use"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?network.podNetwork.hasValue() || self.spec.network.podNetwork == self.status.pinned.network.podNetwork",fieldPath=".spec.network.podNetwork",message="is immutable; status.pinned has the network in use"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || (has(self.spec.datastore) && has(self.spec.datastore.shared) ? has(self.status.pinned.dataStore) && self.spec.datastore.shared == self.status.pinned.dataStore : !has(self.status.pinned.dataStore))",fieldPath=".spec.datastore.shared",message="cannot be added, changed or removed once the cluster has started"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?kubeInKubeConfig.etcdStorageClass.hasValue() || self.spec.kubeInKubeConfig.etcdStorageClass == self.status.pinned.?etcdStorageClass.orValue(\"\")",fieldPath=".spec.kubeInKubeConfig.etcdStorageClass",message="is immutable; status.pinned has the class in use"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?kubeInKubeConfig.etcdUnitSize.hasValue() || self.spec.kubeInKubeConfig.etcdUnitSize == self.status.pinned.etcdSize",fieldPath=".spec.kubeInKubeConfig.etcdUnitSize",message="is immutable; to grow a volume, edit its PersistentVolumeClaim"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || (has(self.spec.cloud) ? has(self.status.pinned.cloud) && self.spec.cloud.account == self.status.pinned.cloud.account : !has(self.status.pinned.cloud))",fieldPath=".spec.cloud",message="the account cannot be added, changed or removed once the cluster has started"
// +kubebuilder:validation:XValidation:rule="!self.?status.pinned.hasValue() || !self.spec.?cloud.routes.hasValue() || self.spec.cloud.routes == self.status.pinned.?cloud.routes.orValue(false)",fieldPath=".spec.cloud.routes",message="is immutable; status.pinned has the value in use"
type VirtualCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the cluster that you want. What it leaves out comes from the operator's configuration as it was
	// when the cluster was created; status.pinned shows those values.
	// +kubebuilder:default={}
	// +optional
	Spec VirtualClusterSpec `json:"spec"`
	// status is what the operator has assigned and observed.
	// +optional
	Status VirtualClusterStatus `json:"status,omitzero"`
}

// VirtualClusterList is a list of VirtualClusters.
//
// +kubebuilder:object:root=true
type VirtualClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VirtualCluster `json:"items"`
}

// VirtualClusterSpec belongs to the user: the operator does not write it.
//
// +kubebuilder:validation:XValidation:rule="!self.?kubeInKubeConfig.apiServerReplicas.hasValue() || !self.?controlPlane.apiServer.replicas.hasValue() || self.kubeInKubeConfig.apiServerReplicas == self.controlPlane.apiServer.replicas",fieldPath=".kubeInKubeConfig.apiServerReplicas",message="conflicts with spec.controlPlane.apiServer.replicas; set one of them"
// +kubebuilder:validation:XValidation:rule="!self.?kubeInKubeConfig.clusterCIDR.hasValue() || !self.?network.podCIDRs.hasValue() || self.kubeInKubeConfig.clusterCIDR.split(',') == self.network.podCIDRs",fieldPath=".kubeInKubeConfig.clusterCIDR",message="conflicts with spec.network.podCIDRs; set one of them"
// +kubebuilder:validation:XValidation:rule="!self.?exposure.loadBalancer.hasValue() || self.?kubeInKubeConfig.apiServerServiceType.orValue(has(self.cloud) ? 'loadBalancer' : 'hostNetwork') == 'loadBalancer'",fieldPath=".exposure.loadBalancer",message="needs spec.kubeInKubeConfig.apiServerServiceType loadBalancer"
// +kubebuilder:validation:XValidation:rule="!has(self.cloud) || self.?kubeInKubeConfig.externalPort.orValue(0) == 0 || self.?kubeInKubeConfig.apiServerServiceType.hasValue()",fieldPath=".kubeInKubeConfig.externalPort",message="needs apiServerServiceType hostNetwork, which is not the default with spec.cloud"
// +kubebuilder:validation:XValidation:rule="(!self.?exposure.loadBalancer.internal.orValue(false) && !self.?exposure.loadBalancer.existing.hasValue()) || (has(self.cloud) && !self.?exposure.loadBalancer.class.hasValue())",fieldPath=".exposure.loadBalancer",message="internal and existing need spec.cloud and no class; a controller of the host is told such things by annotations"
// +kubebuilder:validation:XValidation:rule="!has(self.datastore) || !has(self.datastore.shared) || !has(self.certificates) || !has(self.certificates.rotateAt) || !has(self.certificates.rotateAt.etcdCA)",fieldPath=".certificates.rotateAt.etcdCA",message="is for a cluster with an etcd of its own; the CAs of a shared DataStore are its admin's"
// +kubebuilder:validation:XValidation:rule="self.?exposure.virtualIP.orValue(true) || size(self.?kubeInKubeConfig.tenantEntrypoint.externalVips.orValue([])) == 0",fieldPath=".exposure.virtualIP",message="conflicts with spec.kubeInKubeConfig.tenantEntrypoint.externalVips, which asks for one"
// +kubebuilder:validation:XValidation:rule="!has(self.datastore) || !has(self.datastore.shared) || !(has(self.kubeInKubeConfig) && (has(self.kubeInKubeConfig.etcdStorageClass) && size(self.kubeInKubeConfig.etcdStorageClass) > 0 || has(self.kubeInKubeConfig.etcdUnitSize)) || has(self.images) && has(self.images.etcdVersion) || has(self.controlPlane) && has(self.controlPlane.patches) && self.controlPlane.patches.exists(p, p.target == 'etcd'))",fieldPath=".datastore.shared",message="leaves the cluster no etcd of its own; remove etcdStorageClass, etcdUnitSize, images.etcdVersion and patches for etcd"
type VirtualClusterSpec struct {
	// kubernetesVersion is the version of the control plane and of kube-proxy, such as v1.34.3.
	// v1.31 to v1.34 are supported. A machine's kubelet may be up to three minor versions older, and not newer.
	// Raising it, by at most one minor version, starts an upgrade. It cannot go down, and removing it changes nothing.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^v1[.]3[1-4][.](0|[1-9][0-9]*)(-[0-9A-Za-z][0-9A-Za-z.-]*)?$')",message="must be a full version from v1.31 to v1.34, such as v1.34.3"
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// host says which cluster runs the control plane. Without it a new one runs in the root, and one that exists stays
	// where it is. Changing it moves the control plane, unless its present host fits the new value.
	// +optional
	Host HostChoice `json:"host,omitzero"`

	// migration steers what follows a change of host.
	// +optional
	Migration MigrationSettings `json:"migration,omitzero"`

	// upgrade steers what follows a change of kubernetesVersion.
	// +optional
	Upgrade UpgradeSettings `json:"upgrade,omitzero"`

	// promotePolicies say how many machines of which kinds the cluster borrows. Policies may overlap; a machine
	// counts for one of them. If they cannot all be met, no further machine is claimed.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	PromotePolicies []PromotePolicy `json:"promotePolicies,omitempty"`

	// promoteResources steers which of the matching machines are chosen.
	// +optional
	PromoteResources PromoteResources `json:"promoteResources,omitzero"`

	// returnPolicy says what becomes of a machine that the cluster gives back. Reuse returns it to the host and
	// the pool. Hold keeps it out of every cluster until an admin runs `kosmosctl node release`: choose that
	// when the tenant is not trusted with root on the machine.
	// +kubebuilder:default=Reuse
	// +optional
	ReturnPolicy ReturnPolicy `json:"returnPolicy,omitempty"`

	// replaceDeadMachinesAfter opts in to replacing a machine whose kubelet has been silent for this long, such as 10m,
	// if another is free. Its Node is then deleted, so its pods may start elsewhere while a machine that was only cut
	// off still runs them. By default a dead machine is reported and kept.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}[hms]){1,3}$')",message="must be a duration such as 10m"
	// +optional
	ReplaceDeadMachinesAfter *metav1.Duration `json:"replaceDeadMachinesAfter,omitempty"`

	// network holds the cluster's address ranges and DNS domain, none of which can change later.
	// +optional
	Network Network `json:"network,omitzero"`

	// exposure sets the cluster's public address, its virtual IP and its load balancer. The mode is in
	// kubeInKubeConfig.apiServerServiceType.
	// +optional
	Exposure ExposureSettings `json:"exposure,omitzero"`

	// cloud gives the API server and the cluster's Services load balancers in a cloud account. It cannot change once
	// the cluster has started.
	// +optional
	Cloud Cloud `json:"cloud,omitzero"`

	// dns adds zones and upstream servers to the cluster's CoreDNS.
	// +optional
	DNS DNS `json:"dns,omitzero"`

	// controlPlane tunes the API server, the controller manager and the scheduler.
	// +optional
	ControlPlane ControlPlane `json:"controlPlane,omitzero"`

	// datastore describes the cluster's etcd, or names a shared one.
	// +optional
	Datastore Datastore `json:"datastore,omitzero"`

	// backup says when and where the cluster is backed up.
	// +optional
	Backup BackupSettings `json:"backup,omitzero"`

	// deletionPolicy says what becomes of the data when this object is deleted. Delete, the default, removes it. Retain
	// keeps it, with the CAs, for a later cluster of the same name. Backup takes a last backup first, and waits for that.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// awaitRestore keeps a new cluster from starting empty: it waits for a VirtualClusterRestore that names it. It has no
	// effect on a cluster that has started.
	// +optional
	AwaitRestore bool `json:"awaitRestore,omitempty"`

	// kubeProxy tunes kube-proxy on the cluster's machines.
	// +optional
	KubeProxy KubeProxy `json:"kubeProxy,omitzero"`

	// certificates sets the lifetime of the certificates that the operator issues, and asks for new ones.
	// +optional
	Certificates Certificates `json:"certificates,omitzero"`

	// images says where images come from, and sets the versions of those that are not part of Kubernetes.
	// +optional
	Images Images `json:"images,omitzero"`

	// imagePullSecrets name Secrets in this namespace with which the host pulls the control plane's images.
	// They are not copied into the cluster: its machines pull with their own credentials.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// externalIP is one more address or DNS name for the API server's certificate. It changes no routing.
	// +optional
	ExternalIP ServerName `json:"externalIP,omitempty"`

	// externalIps are more addresses or DNS names for the API server's certificate. They change no routing.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	ExternalIPs []ServerName `json:"externalIps,omitempty"`

	// kubeInKubeConfig holds exposure, DNS placement and storage, under the names that Kosmos gave them.
	// +optional
	KubeInKubeConfig KubeInKubeConfig `json:"kubeInKubeConfig,omitzero"`

	// pluginSet chooses the VirtualClusterPlugins to install. Without it there are none.
	// +optional
	PluginSet PluginSet `json:"pluginSet,omitzero"`

	// pluginOptions are variables for the templates of plugins and supplied components. A value is always text.
	// +kubebuilder:validation:MaxItems=128
	// +listType=map
	// +listMapKey=name
	// +optional
	PluginOptions []PluginOption `json:"pluginOptions,omitempty"`

	// sleep stops every pod of the cluster and gives its machines back. Its data and its address are kept, and it starts
	// again when this is false.
	// +optional
	Sleep bool `json:"sleep,omitempty"`

	// paused makes the operator leave the cluster, its objects and its machines alone, so that a person can repair
	// them. A deletion waits too.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// deletionProtection makes the host refuse to delete this object.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`

	// kubeconfig is the admin kubeconfig in base64, for scripts written for Kosmos. It stays empty unless the operator
	// runs with --fill-spec-kubeconfig. Prefer the Secret <name>-admin-config.
	// +optional
	Kubeconfig string `json:"kubeconfig,omitempty"`
}

// PromotePolicy asks for a number of machines.
type PromotePolicy struct {
	// labelSelector is matched against spec.labels of GlobalNodes. Without it every machine matches.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`

	// nodeCount is how many machines are wanted.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=5000
	// +required
	NodeCount int32 `json:"nodeCount"`
}

// PromoteResources steers the choice of machines.
type PromoteResources struct {
	// nodeInfos name machines to prefer. One is taken if it is free and a policy matches it, and it counts for
	// that policy. The machines that the cluster has are in status.nodes.
	// +kubebuilder:validation:MaxItems=5000
	// +listType=atomic
	// +optional
	NodeInfos []NodeInfo `json:"nodeInfos,omitempty"`

	// resources is the least that the chosen machines must offer together, such as cpu: 16. It adds no machine
	// beyond what the policies ask for.
	// +kubebuilder:validation:MaxProperties=8
	// +kubebuilder:validation:XValidation:rule="self.all(k, type(self[k]) == int || (size(self[k]) <= 32 && !self[k].matches('[eE][^i]')))",message="amounts must be like 500m or 2Gi, with no exponent and at most 32 characters"
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// NodeInfo names a machine.
type NodeInfo struct {
	// nodeName is the name of a GlobalNode.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	NodeName string `json:"nodeName,omitempty"`
}

// ReturnPolicy says what becomes of a machine that is given back.
// +kubebuilder:validation:Enum=Reuse;Hold
type ReturnPolicy string

// The return policies.
const (
	ReturnReuse ReturnPolicy = "Reuse"
	ReturnHold  ReturnPolicy = "Hold"
)

// ServerName is an IP address or a DNS name.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule="self == \"\" || isIP(self) || (self.matches('^([*][.])?[A-Za-z0-9-]+([.][A-Za-z0-9-]+)*$') && !self.matches('^[0-9.]+$'))",message="must be an IP address or a DNS name, with no scheme or port"
type ServerName string
