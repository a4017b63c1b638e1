package restore

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// follow repeats what the cluster says of this restore.
func (p *pass) follow() error {
	cluster, status := p.target.Cluster, &p.restore.Status
	record := cluster.Status.Restore
	status.Stage, status.As = record.Stage, record.As
	switch record.Stage {
	case v1alpha1.RestoreCompleted:
		p.compareAddresses()
		return nil
	case v1alpha1.RestoreFailed:
		return restoreplan.Refuse("CalledOff", "%s", record.Failure)
	}
	ready := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case cluster.DeletionTimestamp != nil:
		return restoreplan.Refuse("ClusterDeleted", "The VirtualCluster %s was deleted during the restore", cluster.Name)
	case record.Stage == v1alpha1.RestoreStarting && record.Failure != "":
		return condition.Stalled("SourceCredentialsLeft", "%s. Mend that, or delete this restore to leave them", record.Failure)
	case record.Stage == v1alpha1.RestoreStarting && ready != nil && ready.Status == metav1.ConditionTrue:
		return condition.Waiting("Starting", "The source's credentials are being taken out of the copy")
	case ready == nil || ready.Status == metav1.ConditionTrue || cluster.Status.Operation(v1alpha1.OperationRestore) == nil && !cluster.Spec.Paused:
		return condition.Waiting("Starting", "The backup is sound, and the VirtualCluster %s is about to take it", cluster.Name)
	case meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionStalled):
		return condition.Stalled(ready.Reason, "%s", ready.Message)
	}
	return condition.Waiting(ready.Reason, "%s", ready.Message)
}

func (p *pass) compareAddresses() {
	status, now := &p.restore.Status, p.target.Cluster.Status
	set := func(kept bool, reason, format string, args ...any) {
		condition.Set(&status.Conditions, p.restore.Generation, v1alpha1.ConditionAddressKept, kept, reason, fmt.Sprintf(format, args...))
	}
	switch former := now.Restore.Source.Endpoint; {
	case status.As != v1alpha1.RestoreAsOriginal:
	case now.Endpoint == former:
		set(true, "SameEndpoint", "The API server is at %s, as it was", former)
	default:
		set(false, "OtherEndpoint", "The API server was at %s, and is now at %s; kubeconfigs need the new address", former, now.Endpoint)
	}
}

// report derives the conditions from the outcome of a pass.
func (p *pass) report(outcome error) {
	status, generation := &p.restore.Status, p.restore.Generation
	condition.SumUp(&status.Conditions, generation, outcome, "")
	if outcome == nil {
		status.CompletionTime = new(metav1.Now())
		condition.Set(&status.Conditions, generation, v1alpha1.ConditionReady, true, "Restored", "The cluster has the backup's data")
	} else if _, refused := errors.AsType[restoreplan.Refusal](outcome); refused {
		status.Stage, status.CompletionTime = v1alpha1.RestoreFailed, new(metav1.Now())
	}
}

func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.saved, p.restore.Status) {
		return nil
	}
	if err := p.host.Status().Update(ctx, p.restore); err != nil {
		return fmt.Errorf("update the status: %w", err)
	}
	p.saved = *p.restore.Status.DeepCopy()
	if ready := meta.FindStatusCondition(p.saved.Conditions, v1alpha1.ConditionReady); p.saved.Stage.Ended() {
		kind := corev1.EventTypeNormal
		if ready.Status != metav1.ConditionTrue {
			kind = corev1.EventTypeWarning
		}
		p.events.Eventf(p.restore, nil, kind, ready.Reason, "Restore", "%s", condition.Clip(ready.Message, 1000))
	}
	return nil
}
