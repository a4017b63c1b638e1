package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RestoreStage is a part of a restore, or its end.
type RestoreStage string

// The stages, in order, and the two ends.
const (
	// RestoreVerifying reads the whole backup, and touches nothing.
	RestoreVerifying RestoreStage = "Verifying"
	// RestorePreparing gives the cluster the keys that open the data, and a new one its defaults and its address.
	RestorePreparing RestoreStage = "Preparing"
	// RestoreStopping ends the control plane's pods.
	RestoreStopping RestoreStage = "Stopping"
	// RestoreRestoring replaces the data.
	RestoreRestoring RestoreStage = "Restoring"
	// RestoreClearing removes the volumes of etcd's other members.
	RestoreClearing RestoreStage = "Clearing"
	// RestoreStarting waits for the API server, and takes the source's credentials out of a copy.
	RestoreStarting RestoreStage = "Starting"

	RestoreCompleted RestoreStage = "Completed"
	RestoreFailed    RestoreStage = "Failed"
)

// Ended tells that nothing follows this stage.
func (s RestoreStage) Ended() bool { return s == RestoreCompleted || s == RestoreFailed }

// RestoreRecord is a cluster's latest restore. It holds all that is needed to finish without the VirtualClusterRestore.
type RestoreRecord struct {
	// name is that of the VirtualClusterRestore.
	Name string `json:"name"`

	// uid is that of the VirtualClusterRestore.
	UID types.UID `json:"uid"`

	// stage is Preparing, Stopping, Restoring, Clearing or Starting, and in the end Completed or Failed.
	Stage RestoreStage `json:"stage"`

	// source describes the backup.
	Source RestoreSource `json:"source"`

	// as is what the cluster is restored as.
	As RestoreAs `json:"as"`

	// startTime is when the cluster was given over to the restore.
	StartTime metav1.Time `json:"startTime"`

	// job names the Job that replaces the data, while there is one.
	// +optional
	Job string `json:"job,omitempty"`

	// attempts counts the Jobs that have tried to replace the data.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`

	// failure says why the last attempt failed, or why the restore was called off.
	// +optional
	Failure string `json:"failure,omitempty"`

	// noWayBack tells that the cluster had no data before, or that some may have been replaced. It then stays stopped
	// until a restore succeeds.
	// +optional
	NoWayBack bool `json:"noWayBack,omitempty"`
}
