package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Operation is long work that is under way. It goes on from its stage when the operator restarts.
type Operation struct {
	// kind is Upgrade, Rotation, Restore, Sleep or Migration.
	Kind OperationKind `json:"kind"`

	// subject says what it is about, such as the versions of an upgrade.
	// +optional
	Subject string `json:"subject,omitempty"`

	// stage names the part of the work that is under way.
	Stage string `json:"stage"`

	// step is the number of that stage, from 1.
	Step int32 `json:"step"`

	// steps is the number of stages.
	Steps int32 `json:"steps"`

	// startTime is when the operation began.
	StartTime metav1.Time `json:"startTime"`

	// stageTime is when the stage began.
	StageTime metav1.Time `json:"stageTime"`
}

// OperationKind tells operations apart.
type OperationKind string

// The kinds of Operation.
const (
	OperationUpgrade   OperationKind = "Upgrade"
	OperationRotation  OperationKind = "Rotation"
	OperationRestore   OperationKind = "Restore"
	OperationSleep     OperationKind = "Sleep"
	OperationMigration OperationKind = "Migration"
)

// Operation returns the operation of a kind, or nil if none is under way.
func (s *VirtualClusterStatus) Operation(kind OperationKind) *Operation {
	for i := range s.Operations {
		if s.Operations[i].Kind == kind {
			return &s.Operations[i]
		}
	}
	return nil
}
