package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
)

const (
	// LabelBackupsFor opts a key, a bucket's credentials or a claim in to backups. It holds the name of the VirtualCluster
	// that may be backed up with it, or AnyCluster. With either, backups may be read with it, whichever cluster they are for.
	LabelBackupsFor = "kosmos.io/backups-for"
	// AnyCluster stands for every VirtualCluster of the namespace. None can have this name.
	AnyCluster = "Any"
)

// The keys of the Secrets that backups use.
const (
	// BackupKeyKey holds the age identities that open backups. New ones are encrypted for the first.
	BackupKeyKey = "key"
	// S3AccessKeyIDKey, S3SecretAccessKeyKey and the optional S3SessionTokenKey hold the credentials for a bucket.
	S3AccessKeyIDKey     = "AWS_ACCESS_KEY_ID"
	S3SecretAccessKeyKey = "AWS_SECRET_ACCESS_KEY"
	S3SessionTokenKey    = "AWS_SESSION_TOKEN"
)

// BackupStorage is a place for backups.
//
// +kubebuilder:validation:XValidation:rule="!has(self.volume) || !has(self.s3)",message="set either volume or s3"
type BackupStorage struct {
	// volume is a volume of the host.
	// +optional
	Volume *VolumeStorage `json:"volume,omitempty"`

	// s3 is a bucket of any store that speaks S3's protocol.
	// +optional
	S3 *S3Storage `json:"s3,omitempty"`
}

// VolumeStorage is a volume of the host.
type VolumeStorage struct {
	// claimName names a PersistentVolumeClaim in this namespace that has the label kosmos.io/backups-for.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +required
	ClaimName string `json:"claimName"`
}

// S3Storage is a bucket, which pods of this namespace reach.
type S3Storage struct {
	// endpoint is the store's URL, such as https://s3.eu-west-1.amazonaws.com.
	// +kubebuilder:validation:MaxLength=300
	// +kubebuilder:validation:Pattern=`^https?://([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[1-9][0-9]{0,4})?/?$`
	// +required
	Endpoint string `json:"endpoint"`

	// bucket must exist.
	// +kubebuilder:validation:Pattern=`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`
	// +required
	Bucket string `json:"bucket"`

	// prefix is the folder within the bucket.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*/?$`
	// +optional
	Prefix string `json:"prefix,omitempty"`

	// region is the bucket's. By default the store is asked.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_-]{1,64}$`
	// +optional
	Region string `json:"region,omitempty"`

	// addressing says whether the bucket's name goes into the URL's path or before its host. The default is VirtualHost
	// for the stores of Amazon, Google and Alibaba, and Path for any other.
	// +optional
	Addressing S3Addressing `json:"addressing,omitempty"`

	// credentialsSecret names a Secret in this namespace with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
	// with the label kosmos.io/backups-for.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +required
	CredentialsSecret string `json:"credentialsSecret"`

	// certificateAuthority holds the PEM certificates that the store is verified with. The default is the public CAs.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	CertificateAuthority string `json:"certificateAuthority,omitempty"`
}

// S3Addressing is a way to name a bucket in a URL.
// +kubebuilder:validation:Enum=Path;VirtualHost
type S3Addressing string

// The ways to name a bucket.
const (
	S3Path        S3Addressing = "Path"
	S3VirtualHost S3Addressing = "VirtualHost"
)

// BackupLocation is all that is needed to open one backup.
//
// +kubebuilder:validation:XValidation:rule="has(self.storage.volume) || has(self.storage.s3)",fieldPath=".storage",message="needs volume or s3"
type BackupLocation struct {
	// storage holds the file.
	// +required
	Storage BackupStorage `json:"storage"`

	// file is its path within the storage, below any prefix.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$`
	// +required
	File string `json:"file"`

	// keySecret names the Secret in this namespace whose key opens it.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +required
	KeySecret string `json:"keySecret"`
}

// JobSite says where the pods that work on a cluster's backups run: where its control plane may.
type JobSite struct {
	// host is the Cluster that runs them, and has the claim of a backup on a volume. It is empty for the root.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Host string `json:"host,omitempty"`

	// nodeLabel is the label of the host nodes that may run them. When it is empty, any node that cannot be lent may.
	// +optional
	NodeLabel string `json:"nodeLabel,omitempty"`

	// placement is the control plane's.
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// imagePullSecrets are the cluster's.
	// +listType=atomic
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}
