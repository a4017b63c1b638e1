package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VirtualClusterRestore brings a backup back, once: into a VirtualCluster that exists, or into one that it creates
// from the backup's spec. Deleting it calls the restore off for as long as that is safe.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=vcrestore,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.virtualCluster`
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.status.stage`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type VirtualClusterRestore struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the backup and the cluster.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable; create another VirtualClusterRestore"
	// +required
	Spec VirtualClusterRestoreSpec `json:"spec"`
	// status tells how far the restore has come.
	// +optional
	Status VirtualClusterRestoreStatus `json:"status,omitzero"`
}

// VirtualClusterRestoreList is a list of VirtualClusterRestores.
//
// +kubebuilder:object:root=true
type VirtualClusterRestoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VirtualClusterRestore `json:"items"`
}

// VirtualClusterRestoreSpec names a backup and the cluster that it is for.
//
// +kubebuilder:validation:XValidation:rule="has(self.backup) != has(self.location)",message="set either backup or location"
type VirtualClusterRestoreSpec struct {
	// virtualCluster names the cluster in this namespace that gets the data. It is created if it does not exist.
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`
	// +required
	VirtualCluster string `json:"virtualCluster"`

	// backup names a VirtualClusterBackup in this namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	Backup string `json:"backup,omitempty"`

	// location names the file of a backup that has no VirtualClusterBackup here.
	// +optional
	Location *BackupLocation `json:"location,omitempty"`

	// as is Original or Copy. A new cluster that is the Original gets the backup's CAs and asks for its address, so that
	// old kubeconfigs work; a Copy has its own. By default it is the Original if it has the name and the namespace of the
	// cluster in the backup. A cluster that exists keeps its CAs, and takes another cluster's backup only with Copy.
	// +optional
	As RestoreAs `json:"as,omitempty"`

	// overwrite consents to losing what the cluster holds now, and must equal its status.dataID. Every restore changes
	// that, so this object cannot overwrite anything a second time, whoever applies it again.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Overwrite string `json:"overwrite,omitempty"`
}

// RestoreAs says how a restored cluster is related to the one in the backup.
// +kubebuilder:validation:Enum=Original;Copy
type RestoreAs string

// The relations.
const (
	RestoreAsOriginal RestoreAs = "Original"
	RestoreAsCopy     RestoreAs = "Copy"
)

// VirtualClusterRestoreStatus tells how far a restore has come.
type VirtualClusterRestoreStatus struct {
	// conditions are Ready, which holds once the cluster serves the backup's data, and until then either Reconciling or
	// Stalled. AddressKept tells whether an Original has the endpoint that it had when it was backed up.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// stage is Verifying, Preparing, Stopping, Restoring, Clearing or Starting, and in the end Completed or Failed.
	// +optional
	Stage RestoreStage `json:"stage,omitempty"`

	// source describes the backup, once it has been verified.
	// +optional
	Source *RestoreSource `json:"source,omitempty"`

	// host is the Cluster in which the backup is verified. It is empty for the root.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Host string `json:"host,omitempty"`

	// as is what the cluster is restored as.
	// +optional
	As RestoreAs `json:"as,omitempty"`

	// completionTime is when the restore ended, well or not. It does nothing after that.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// ConditionAddressKept tells whether a restored cluster has the endpoint of the one in the backup.
const ConditionAddressKept = "AddressKept"

// RestoreSource is a backup that has been read to its end.
type RestoreSource struct {
	// location is where it is.
	Location BackupLocation `json:"location"`

	// sha256 is the checksum of the file, in hexadecimal. A file that has changed since is not restored.
	SHA256 string `json:"sha256"`

	// cluster is the namespace and the name of the cluster that it was taken of.
	Cluster string `json:"cluster"`

	// time is when it was taken.
	// +optional
	Time metav1.Time `json:"time,omitzero"`

	// revision is that of etcd at the time.
	Revision int64 `json:"revision"`

	// endpoint is the URL that the API server had.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
}
