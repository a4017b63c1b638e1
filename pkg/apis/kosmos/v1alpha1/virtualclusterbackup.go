package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// What can be asked of a VirtualClusterBackup, and what it answers.
const (
	// AnnotationVerify has the file read and checked whenever it gets a new value.
	AnnotationVerify = "kosmos.io/verify"
	// AnnotationDiscard, with the value "true", has the file deleted, and then the object. It cannot be taken back.
	AnnotationDiscard = "kosmos.io/discard"
	// LabelScheduledBy holds the UID of the VirtualCluster whose schedule asked for a backup. Without it, retention leaves the backup alone.
	LabelScheduledBy = "kosmos.io/scheduled-by"
	// ConditionVerified is the outcome of the last verification. It is Unknown while the file has not been read, unless it was False.
	ConditionVerified = "Verified"
	// ReasonVerifying is that of Verified during a verification.
	ReasonVerifying = "Verifying"
	// ReasonDiscarding and ReasonDiscardFailed are those of Ready once a backup is being discarded.
	ReasonDiscarding    = "Discarding"
	ReasonDiscardFailed = "DiscardFailed"
)

// VirtualClusterBackup asks for one backup of a VirtualCluster, and then records where it is. It outlives the cluster.
// Deleting it leaves the file in its storage.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=vcbackup,categories=kosmos-io
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.virtualCluster`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Size",type=string,JSONPath=`.status.size`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Verified",type=string,JSONPath=`.status.conditions[?(@.type=="Verified")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="File",type=string,JSONPath=`.status.location.file`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type VirtualClusterBackup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the cluster.
	// +required
	Spec VirtualClusterBackupSpec `json:"spec"`
	// status tells how far the backup has come, and where it is.
	// +optional
	Status VirtualClusterBackupStatus `json:"status,omitzero"`
}

// VirtualClusterBackupList is a list of VirtualClusterBackups.
//
// +kubebuilder:object:root=true
type VirtualClusterBackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []VirtualClusterBackup `json:"items"`
}

// VirtualClusterBackupSpec names what to back up.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable; create another VirtualClusterBackup"
type VirtualClusterBackupSpec struct {
	// virtualCluster names a cluster in this namespace. Its spec.backup gives the storage and the key.
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`
	// +required
	VirtualCluster string `json:"virtualCluster"`
}

// VirtualClusterBackupStatus tells how far a backup has come, and where it is.
type VirtualClusterBackupStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase sums up the conditions for display: Pending, Running, Completed, Failed or Discarding.
	// +optional
	Phase BackupPhase `json:"phase,omitempty"`

	// conditions are Ready, which holds once the backup is stored whole, and until then either Reconciling or, when it
	// has failed for good, Stalled; and Verified, once that has been asked for.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// location is where the backup is.
	// +optional
	Location *BackupLocation `json:"location,omitempty"`

	// sha256 is the checksum of the file, in hexadecimal.
	// +optional
	SHA256 string `json:"sha256,omitempty"`

	// bytes is the length of the file.
	// +optional
	Bytes int64 `json:"bytes,omitempty"`

	// size is the length of the file, for display.
	// +optional
	Size string `json:"size,omitempty"`

	// format is the version of the file's layout.
	// +optional
	Format int32 `json:"format,omitempty"`

	// kubernetesVersion is the version that the cluster ran.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// etcdVersion is the version that its etcd ran.
	// +optional
	EtcdVersion string `json:"etcdVersion,omitempty"`

	// clusterUID tells the cluster from others that have had its name.
	// +optional
	ClusterUID types.UID `json:"clusterUID,omitempty"`

	// site says where the backup's Jobs run, also once the cluster is gone.
	// +optional
	Site JobSite `json:"site,omitzero"`

	// startTime is when the first attempt began. The backup holds every write that was acknowledged by then.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// completionTime is when the backup was stored, or failed for good.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	// attempt is the number of the Job that takes or took the backup, from 1.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`

	// failures are those of the attempts so far.
	// +listType=atomic
	// +optional
	Failures []BackupFailure `json:"failures,omitempty"`

	// verification tells which request the condition Verified answers.
	// +optional
	Verification BackupVerification `json:"verification,omitzero"`
}

// BackupFailure is an attempt that has failed.
type BackupFailure struct {
	// time is when it ended.
	Time metav1.Time `json:"time"`

	// reason is the kind of failure.
	Reason string `json:"reason"`

	// message says what went wrong.
	Message string `json:"message"`
}

// BackupVerification is a verification that has ended.
type BackupVerification struct {
	// request is the value that the annotation kosmos.io/verify had.
	// +optional
	Request string `json:"request,omitempty"`

	// time is when it ended.
	// +optional
	Time *metav1.Time `json:"time,omitempty"`
}

// BackupPhase sums up a backup's conditions for display.
type BackupPhase string

// The phases of a backup.
const (
	BackupPending    BackupPhase = "Pending"
	BackupRunning    BackupPhase = "Running"
	BackupCompleted  BackupPhase = "Completed"
	BackupFailed     BackupPhase = "Failed"
	BackupDiscarding BackupPhase = "Discarding"
)

// Stored tells that the backup has been stored whole, whatever has become of the file since.
func (b *VirtualClusterBackup) Stored() bool { return b.Status.SHA256 != "" }

// Ended tells that the backup is stored or has failed for good.
func (b *VirtualClusterBackup) Ended() bool { return b.Status.CompletionTime != nil }

// Discarded tells that the backup and its file are to be deleted.
func (b *VirtualClusterBackup) Discarded() bool {
	ready := meta.FindStatusCondition(b.Status.Conditions, ConditionReady)
	return b.Annotations[AnnotationDiscard] == "true" || ready != nil && (ready.Reason == ReasonDiscarding || ready.Reason == ReasonDiscardFailed)
}

// Good tells that the backup is stored, is to stay, and has not failed a verification.
func (b *VirtualClusterBackup) Good() bool {
	return b.Stored() && !b.Discarded() && !meta.IsStatusConditionFalse(b.Status.Conditions, ConditionVerified)
}
