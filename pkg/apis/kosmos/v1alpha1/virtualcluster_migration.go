package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationRetryMigration on a VirtualCluster holds the status.migration.id of a migration that has failed, and is to
// be tried again.
const AnnotationRetryMigration = "kosmos.io/retry-migration"

// ConditionMigrated is there once spec.host has asked for a move. It holds while none is under way or wanted.
const ConditionMigrated = "Migrated"

// MigrationSettings steer what follows a change of spec.host.
type MigrationSettings struct {
	// maxFreeze is how long writes may be frozen before the target has the data. The migration then fails, and the
	// cluster starts again where it was. The default is 2m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('10s') && duration(self) <= duration('1h')",message="must be a duration from 10s to 1h"
	// +optional
	MaxFreeze *metav1.Duration `json:"maxFreeze,omitempty"`
}

// MigrationStage is a part of a migration, or its end.
type MigrationStage string

// The stages, in order, and the three ends.
const (
	// MigrationPreparing makes the target ready while the source serves.
	MigrationPreparing MigrationStage = "Preparing"
	// MigrationFreezing stops the API servers, and fences the source's etcd.
	MigrationFreezing MigrationStage = "Freezing"
	// MigrationCopying streams a snapshot, with the fence in it, onto the target's volume.
	MigrationCopying MigrationStage = "Copying"
	// MigrationSwitching starts the target's etcd, still fenced, and checks what it holds. It is the last with a way back.
	MigrationSwitching MigrationStage = "Switching"
	// MigrationStarting lifts the target's fence, and waits for its API server.
	MigrationStarting MigrationStage = "Starting"
	// MigrationRepointing waits until the machines and the add-ons use the new address.
	MigrationRepointing MigrationStage = "Repointing"

	MigrationCompleted MigrationStage = "Completed"
	MigrationCalledOff MigrationStage = "CalledOff"
	MigrationFailed    MigrationStage = "Failed"
)

// Ended tells that nothing follows this stage.
func (s MigrationStage) Ended() bool {
	return s == MigrationCompleted || s == MigrationCalledOff || s == MigrationFailed
}

// MigrationRecord is a cluster's latest move between hosts.
type MigrationRecord struct {
	// id tells this migration from others.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{8}$`
	ID string `json:"id"`

	// from is the Cluster that the control plane leaves. It is empty for the root.
	// +optional
	From string `json:"from,omitempty"`

	// to is the Cluster that it goes to. It is empty for the root.
	// +optional
	To string `json:"to,omitempty"`

	// request is the spec.host that asked for it. One that has failed is not tried again while the spec says the same.
	// +optional
	Request *HostChoice `json:"request,omitempty"`

	// stage is Preparing, Freezing, Copying, Switching, Starting or Repointing, and in the end Completed, CalledOff or Failed.
	Stage MigrationStage `json:"stage"`

	// startTime is when it began.
	StartTime metav1.Time `json:"startTime"`

	// asleep tells that the cluster was asleep, and runs without machines for the move.
	// +optional
	Asleep bool `json:"asleep,omitempty"`

	// standby is what the cluster has on the one of the two hosts that status.host does not name.
	// +optional
	Standby Site `json:"standby,omitzero"`

	// lostJobs counts the Jobs in the target that ended before they were sent anything.
	// +optional
	LostJobs int32 `json:"lostJobs,omitempty"`

	// revision is that of the last write to the source's etcd.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// freezeStart is when the API servers were told to stop.
	// +optional
	FreezeStart *metav1.MicroTime `json:"freezeStart,omitempty"`

	// freezeDuration is the time from freezeStart until an API server answered again, on either host.
	// +optional
	FreezeDuration *metav1.Duration `json:"freezeDuration,omitempty"`

	// failure says why it failed or was called off.
	// +optional
	Failure string `json:"failure,omitempty"`
}

// Site is the part of a cluster's status that holds on one host only. Each field is described there.
type Site struct {
	// endpoint is the URL of the API server.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// machineEndpoints are the addresses for lent machines.
	// +listType=atomic
	// +optional
	MachineEndpoints []string `json:"machineEndpoints,omitempty"`

	// loadBalancerAddresses are those of the load balancer.
	// +listType=atomic
	// +optional
	LoadBalancerAddresses []string `json:"loadBalancerAddresses,omitempty"`

	// entryNodes are the host nodes that lead to the API server.
	// +listType=atomic
	// +optional
	EntryNodes []string `json:"entryNodes,omitempty"`

	// placement is what entryNodes were chosen for.
	// +optional
	Placement Placement `json:"placement,omitzero"`

	// exposure is the mode that portMap was assigned for.
	// +optional
	Exposure Exposure `json:"exposure,omitempty"`

	// portMap holds the ports on the host.
	// +optional
	PortMap map[string]int32 `json:"portMap,omitempty"`

	// nodeLabel is the label of the host nodes that may run the control plane.
	// +optional
	NodeLabel string `json:"nodeLabel,omitempty"`

	// datastore describes etcd.
	// +optional
	Datastore DatastoreStatus `json:"datastore,omitzero"`
}

// Leftover is a host that a migration has left, or never reached, and that may still hold objects and a fenced copy of the data.
type Leftover struct {
	// host is the name of its Cluster. It is empty for the root.
	// +optional
	Host string `json:"host,omitempty"`

	// reason says what the removal of the cluster's objects there waits for.
	// +optional
	Reason string `json:"reason,omitempty"`
}
