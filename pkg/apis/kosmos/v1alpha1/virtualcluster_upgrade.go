package v1alpha1

import "cmp"

// UpgradeSettings steer what follows a change of kubernetesVersion.
type UpgradeSettings struct {
	// kubelets says when lent machines get the kubelet of the cluster's version. With OnUpgrade, the default, that is the
	// last stage of an upgrade, and a machine that joins later keeps its own. With Always it gets one too. With Never
	// nothing is downloaded.
	// +optional
	Kubelets KubeletPolicy `json:"kubelets,omitempty"`

	// skipBackupFor names a version, such as v1.34.3. The upgrade to it takes no backup first. Later upgrades do.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^v1[.][0-9]+[.][0-9]+(-[0-9A-Za-z.-]+)?$`
	// +optional
	SkipBackupFor string `json:"skipBackupFor,omitempty"`
}

// KubeletPolicy says when lent machines get a newer kubelet.
// +kubebuilder:validation:Enum=OnUpgrade;Always;Never
type KubeletPolicy string

// The policies for kubelets.
const (
	KubeletsOnUpgrade KubeletPolicy = "OnUpgrade"
	KubeletsAlways    KubeletPolicy = "Always"
	KubeletsNever     KubeletPolicy = "Never"
)

// UpgradeStatus tells which version each part of a cluster is to run. An upgrade moves them in this order. It is empty
// until an API server has first answered.
type UpgradeStatus struct {
	// apiServer is the version of the API servers, and so the newest that may have written the cluster's data.
	// spec.kubernetesVersion cannot go below it.
	// +kubebuilder:validation:MinLength=7
	// +kubebuilder:validation:MaxLength=64
	// +optional
	APIServer string `json:"apiServer,omitempty"`

	// controllers is the version of the controller manager and the scheduler. No API server is older.
	// +optional
	Controllers string `json:"controllers,omitempty"`

	// addons is the version of kube-proxy, and the one that plugins are told.
	// +optional
	Addons string `json:"addons,omitempty"`

	// kubelets is the version that lent machines are, or were last, brought up to.
	// +optional
	Kubelets string `json:"kubelets,omitempty"`

	// from is the version at which the upgrade under way began.
	// +optional
	From string `json:"from,omitempty"`

	// to is the version at which the upgrade under way ends.
	// +optional
	To string `json:"to,omitempty"`

	// backup names the VirtualClusterBackup that the latest upgrade asked for.
	// +optional
	Backup string `json:"backup,omitempty"`

	// machines are the GlobalNodes whose turn it is: during the checks to try the download of the kubelet, and in the last
	// stage to run it.
	// +listType=atomic
	// +optional
	Machines []string `json:"machines,omitempty"`
}

// DataVersion returns the newest Kubernetes version that may have written the cluster's data. It is empty if no API
// server has answered yet. Whoever gives a cluster existing data sets status.upgrade.apiServer to it.
func (s *VirtualClusterStatus) DataVersion() string {
	return cmp.Or(s.Upgrade.APIServer, s.KubernetesVersion)
}

// Reasons of UpToDate that tell that a person must act.
const (
	ReasonUpgradeRefused = "UpgradeRefused"
	ReasonUpgradeBlocked = "UpgradeBlocked"
	ReasonBackupFailed   = "BackupFailed"
	ReasonKubeletFailed  = "KubeletFailed"
)
