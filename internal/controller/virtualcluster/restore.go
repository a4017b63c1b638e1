package virtualcluster

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/disown"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// restoreStages are the cluster's part of a restore. Package restore verifies the backup first, and then writes status.restore.
var restoreStages = []v1alpha1.RestoreStage{
	v1alpha1.RestorePreparing, v1alpha1.RestoreStopping, v1alpha1.RestoreRestoring, v1alpha1.RestoreClearing, v1alpha1.RestoreStarting,
}

type restoreState struct {
	disownings *observe.Set[struct{}]
}

func (r *reconciler) setupRestore(b *builder.Builder) {
	r.disownings = newObserver[struct{}](r.observers)
	b.Watches(&v1alpha1.VirtualClusterRestore{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		name := object.(*v1alpha1.VirtualClusterRestore).Spec.VirtualCluster
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	}))
}

// restore returns an obstacle for as long as a restore needs the control plane stopped.
func (p *pass) restore(ctx context.Context) error {
	record := p.cluster.Status.Restore
	if record != nil && record.Stage == v1alpha1.RestoreStarting {
		return p.finishRestore(ctx)
	}
	if !restoreplan.Holds(record) {
		return nil
	}
	err := inOrder(ctx, p.stopForRestore, p.replaceData, p.clearOldData)
	if !restoreplan.Holds(p.cluster.Status.Restore) {
		return err
	}
	for _, part := range p.parts() {
		p.record(part.condition, condition.Waiting("Restoring", "Not checked while the cluster is stopped for a restore"))
	}
	if err == nil {
		return p.lacksData()
	}
	return err
}

func (p *pass) lacksData() error {
	status := &p.cluster.Status
	return condition.Stalled("RestoreIncomplete", "The cluster stays stopped, since the restore %s has left it without whole data; restore it again, with spec.overwrite: %s, or delete it. %s",
		status.Restore.Name, status.DataID, status.Restore.Failure)
}

// enterRestoreStage saves the stage before anything is done for it. A save replaces the record, so none is kept across one.
func (p *pass) enterRestoreStage(ctx context.Context, stage v1alpha1.RestoreStage) error {
	record := p.cluster.Status.Restore
	if record.Stage = stage; stage.Ended() {
		p.endOperation(v1alpha1.OperationRestore)
	} else {
		reach(p, v1alpha1.OperationRestore, record.Name, restoreStages, stage)
	}
	return p.save(ctx)
}

// restoreWanted tells that the VirtualClusterRestore still exists.
func (p *pass) restoreWanted(ctx context.Context) (bool, error) {
	record := p.cluster.Status.Restore
	var restore v1alpha1.VirtualClusterRestore
	err := p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: record.Name}, &restore)
	return restore.UID == record.UID && restore.DeletionTimestamp == nil, client.IgnoreNotFound(err)
}

const restoreDeleted = "The VirtualClusterRestore was deleted"

// callOff needs the restore to have no Job.
func (p *pass) callOff(ctx context.Context, why string) error {
	record := p.cluster.Status.Restore
	if record.Failure = why; !record.NoWayBack {
		record.Failure = "The cluster goes on with the data that it had. " + why
	}
	return p.enterRestoreStage(ctx, v1alpha1.RestoreFailed)
}

// stopForRestore runs at every stage, so that nothing that a person starts meanwhile sees half of the data.
func (p *pass) stopForRestore(ctx context.Context) error {
	if p.cluster.Status.Restore.Stage == v1alpha1.RestorePreparing {
		if err := p.enterRestoreStage(ctx, v1alpha1.RestoreStopping); err != nil {
			return err
		}
	}
	if p.cluster.Status.Restore.Stage != v1alpha1.RestoreStopping {
		return p.removeWorkloads(ctx)
	}
	switch wanted, err := p.restoreWanted(ctx); {
	case err != nil:
		return err
	case !wanted:
		return p.callOff(ctx, restoreDeleted)
	}
	if err := p.removeWorkloads(ctx); err != nil {
		return err
	}
	return p.enterRestoreStage(ctx, v1alpha1.RestoreRestoring)
}

// finishRestore holds nothing up: the rest of the pass starts the control plane, and connects to it.
func (p *pass) finishRestore(ctx context.Context) error {
	record := p.cluster.Status.Restore
	connection, _ := p.tenants.Get(p.key, p.cluster.UID)
	switch {
	case record.As == v1alpha1.RestoreAsOriginal && (connection != nil || p.sleepy()):
		return p.enterRestoreStage(ctx, v1alpha1.RestoreCompleted)
	case connection == nil:
		return nil
	}
	_, err := p.disownings.Ensure(p.key, fmt.Sprintf("%s %p", record.UID, connection), disown.Session(connection.Clientset, record.StartTime.Time))
	if errors.Is(err, observe.ErrPending) {
		return nil
	}
	if record.Failure = ""; err != nil {
		record.Failure = condition.Clip("The copy still holds credentials of its source: "+err.Error(), maxRestoreFailure)
		if wanted, err := p.restoreWanted(ctx); wanted || err != nil {
			return err
		}
	}
	p.disownings.Stop(p.key)
	return p.enterRestoreStage(ctx, v1alpha1.RestoreCompleted)
}
