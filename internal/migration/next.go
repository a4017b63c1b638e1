package migration

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Step is the stage to enter. The zero Step stays at the present one.
type Step struct {
	Stage v1alpha1.MigrationStage
	// Why is set for a migration that does not complete.
	Why string
}

// FailureError is the outcome of a stage whose work cannot succeed any more.
type FailureError struct{ Cause string }

func (e FailureError) Error() string { return e.Cause }

// Fail returns a FailureError.
func Fail(format string, args ...any) error { return FailureError{fmt.Sprintf(format, args...)} }

// ErrNothingToCopy is the outcome of Preparing for a cluster that has never had data. It simply starts in the target.
var ErrNothingToCopy = errors.New("there is nothing to copy")

// Interruption returns the step that ends a migration before the work of its stage is looked at, if there is one.
func Interruption(cluster *v1alpha1.VirtualCluster) Step {
	record := cluster.Status.Migration
	var why string
	switch {
	case cluster.DeletionTimestamp != nil:
		why = "The cluster is being deleted"
	case restoreplan.Holds(cluster.Status.Restore):
		why = "A restore has taken over"
	case !Requested(cluster):
		why = "spec.host has changed"
	}
	switch {
	case why == "" || !UnderWay(record):
		return Step{}
	case Reversible(record):
		return Step{v1alpha1.MigrationCalledOff, why}
	case cluster.DeletionTimestamp != nil, record.Stage == v1alpha1.MigrationRepointing:
		// Machines that cannot reach the new host must not keep the cluster from leaving it again.
		return Step{Stage: v1alpha1.MigrationCompleted}
	}
	return Step{}
}

// Next returns the step that follows from the outcome of the present stage's work, which is nil once that is done.
func Next(cluster *v1alpha1.VirtualCluster, outcome error, now time.Time) Step {
	record := cluster.Status.Migration
	failure, failed := errors.AsType[FailureError](outcome)
	switch {
	case outcome == nil && record.Stage == v1alpha1.MigrationRepointing, errors.Is(outcome, ErrNothingToCopy):
		return Step{Stage: v1alpha1.MigrationCompleted}
	case outcome == nil:
		// Even past the limit, since going on is by now as quick as going back.
		return Step{Stage: Stages[slices.Index(Stages, record.Stage)+1]}
	case failed && Reversible(record):
		return Step{v1alpha1.MigrationFailed, failure.Cause}
	case Sealed(record) && now.Sub(record.FreezeStart.Time) >= MaxFreeze(cluster):
		return Step{v1alpha1.MigrationFailed, fmt.Sprintf("The freeze reached spec.migration.maxFreeze, %s, at the stage %s: %v", MaxFreeze(cluster), record.Stage, outcome)}
	}
	return Step{}
}
