package virtualcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// summand is a condition that Ready sums up, with what it says when it holds.
type summand struct{ condition, message string }

// allParts has each after those that it depends on.
var allParts = []summand{
	{v1alpha1.ConditionExposureReady, "The cluster has the addresses and ports that it asks for"},
	{v1alpha1.ConditionEtcdReady, "Every etcd member answers and has a leader"},
	{v1alpha1.ConditionControlPlaneReady, "The API server answers, and every component runs the current spec"},
	{v1alpha1.ConditionCloudReady, "The cloud account allows the cluster, and its cloud controller runs"},
	{v1alpha1.ConditionMachinesReady, "The cluster has the machines that it asks for"},
	{v1alpha1.ConditionAddonsReady, "The add-ons run on every machine"},
	{v1alpha1.ConditionTunnelReady, "Every API server reaches the machines through the tunnel"},
	{v1alpha1.ConditionPluginsReady, "Every plugin and supplied component is installed and ready"},
	{v1alpha1.ConditionCertificatesReady, "No certificate or key waits to be replaced"},
	{v1alpha1.ConditionUpToDate, "Every part runs the Kubernetes version that the spec asks for"},
}

func (p *pass) parts() []summand {
	parts := slices.DeleteFunc(slices.Clone(allParts), func(part summand) bool {
		return part.condition == v1alpha1.ConditionCloudReady && p.cluster.Spec.Cloud.Account == ""
	})
	if p.obstacles[v1alpha1.ConditionMigrated] != nil {
		parts = append(parts, summand{condition: v1alpha1.ConditionMigrated})
	}
	return parts
}

// note sees to the retry that a step's error needs, and returns what to show for it.
func (p *pass) note(err error) *condition.Obstacle {
	if err == nil {
		return nil
	}
	if foreign, ok := errors.AsType[*apply.ForeignError](err); ok {
		err = condition.Stalled("NameTaken", "%v; remove it, or give the cluster another name", foreign).RetryIn(15 * time.Second)
	}
	p.retryFor(err)
	obstacle, _ := condition.Of(err)
	return obstacle
}

// retryFor makes sure that another pass follows err, unless a watch will bring one.
func (p *pass) retryFor(err error) {
	if err == nil || errors.Is(err, observe.ErrPending) {
		return
	}
	obstacle, expected := condition.Of(err)
	if p.retry = condition.Soonest(p.retry, obstacle.Retry); !expected {
		p.failures = append(p.failures, err)
	}
}

// record sets a part's condition from the outcome of its step.
func (p *pass) record(kind string, err error) {
	status, generation := &p.cluster.Status, p.cluster.Generation
	if errors.Is(err, observe.ErrPending) {
		// What was known stands until there is news, so that a restart of the operator writes nothing.
		if known := meta.FindStatusCondition(status.Conditions, kind); known != nil && known.ObservedGeneration == generation {
			return
		}
		err = condition.Waiting("Checking", "Checking the cluster's health")
	}
	if obstacle := p.note(err); obstacle != nil {
		p.obstacles[kind] = obstacle
		condition.Set(&status.Conditions, generation, kind, false, obstacle.Reason, obstacle.Message)
		return
	}
	p.seenToHold.Insert(kind)
	for _, part := range p.parts() {
		if part.condition == kind {
			if kind == v1alpha1.ConditionEtcdReady && p.plane.Store.Shared() {
				part.message = "DataStore " + p.plane.Store.Name + " is ready, and the cluster has its prefix and user there"
			}
			condition.Set(&status.Conditions, generation, kind, true, "Ready", part.message)
		}
	}
}

func (p *pass) pause(ctx context.Context) {
	p.installs.Stop(p.key)
	p.holdToGrant(ctx)
	p.overall = condition.Stalled("Paused", "spec.paused is set, so the operator leaves the cluster alone")
}

// finish is the one exit of a pass that has a status to write.
func (p *pass) finish(ctx context.Context) (reconcile.Result, error) {
	failure := errors.Join(p.failures...)
	if apierrors.IsConflict(failure) {
		// This pass decided on an outdated view. That is no fault to report.
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	p.summarize()
	if err := client.IgnoreNotFound(p.save(ctx)); !apierrors.IsConflict(err) {
		// After a conflict, the change that caused it brings another pass.
		failure = errors.Join(failure, err)
	}
	if failure != nil {
		return reconcile.Result{}, failure
	}
	return reconcile.Result{RequeueAfter: p.retry}, nil
}

// summarize derives Ready, the kstatus conditions and the phase.
func (p *pass) summarize() {
	status, generation := &p.cluster.Status, p.cluster.Generation
	status.ObservedGeneration = generation
	obstacle := p.mainObstacle()
	if obstacle == nil {
		condition.Set(&status.Conditions, generation, v1alpha1.ConditionReady, true, "Ready", "The cluster is ready")
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionReconciling)
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionStalled)
		status.Phase, status.Reason = v1alpha1.PhaseCompleted, ""
		if status.FirstReadyTime == nil {
			status.FirstReadyTime = new(metav1.Now())
		}
		return
	}
	present, absent := v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled
	if obstacle.Stalled {
		present, absent = absent, present
	}
	condition.Set(&status.Conditions, generation, v1alpha1.ConditionReady, false, obstacle.Reason, obstacle.Message)
	meta.RemoveStatusCondition(&status.Conditions, absent)
	if p.asleep && !obstacle.Stalled {
		// Nothing is under way, and nobody needs to act.
		meta.RemoveStatusCondition(&status.Conditions, present)
		status.Phase, status.Reason = v1alpha1.PhaseAsleep, obstacle.Message
		return
	}
	condition.Set(&status.Conditions, generation, present, true, obstacle.Reason, obstacle.Message)
	status.Phase, status.Reason = p.phase(obstacle), meta.FindStatusCondition(status.Conditions, present).Message
}

// mainObstacle prefers one that needs a person, and then the earliest, which the later ones follow from.
func (p *pass) mainObstacle() *condition.Obstacle {
	if p.overall != nil {
		return p.overall
	}
	for _, part := range p.parts() {
		if obstacle := p.obstacles[part.condition]; obstacle != nil && obstacle.Stalled {
			return obstacle
		}
	}
	for _, part := range p.parts() {
		if known := meta.FindStatusCondition(p.cluster.Status.Conditions, part.condition); known.Status != metav1.ConditionTrue {
			return condition.Waiting(known.Reason, "%s", known.Message)
		}
	}
	return nil
}

func (p *pass) phase(obstacle *condition.Obstacle) v1alpha1.Phase {
	status := &p.cluster.Status
	holds := func(kind string) bool { return condition.Holds(status.Conditions, p.cluster.Generation, kind) }
	switch {
	case p.machinesGone:
		return v1alpha1.PhaseAllNodeDeleted
	case p.cluster.DeletionTimestamp != nil:
		return v1alpha1.PhaseDeleting
	case obstacle.Stalled:
		return v1alpha1.PhasePending
	case status.FirstReadyTime != nil:
		return v1alpha1.PhaseUpdating
	case holds(v1alpha1.ConditionControlPlaneReady) && holds(v1alpha1.ConditionMachinesReady):
		return v1alpha1.PhaseAllNodeReady
	case holds(v1alpha1.ConditionControlPlaneReady) || p.connection != nil:
		return v1alpha1.PhaseInitialized
	default:
		return v1alpha1.PhasePreparing
	}
}

// save writes the status if it has changed. Steps call it before they act on something that must not be forgotten.
func (p *pass) save(ctx context.Context) error {
	if p.saveInstead != nil {
		return p.saveInstead(ctx)
	}
	if equality.Semantic.DeepEqual(p.saved, p.cluster.Status) {
		return nil
	}
	p.cluster.Status.UpdateTime = new(metav1.Now())
	if err := p.host.Status().Update(ctx, p.cluster); err != nil {
		return fmt.Errorf("update the status: %w", err)
	}
	p.announce(ctx)
	p.announceOperations()
	p.announceMigration()
	p.saved = *p.cluster.Status.DeepCopy()
	return nil
}

// announce tells of a new phase.
func (p *pass) announce(ctx context.Context) {
	status := p.cluster.Status
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if status.Phase == p.saved.Phase || ready == nil {
		return
	}
	log.FromContext(ctx).Info("Phase changed", "phase", status.Phase, "reason", ready.Reason, "message", ready.Message)
	kind, reason := corev1.EventTypeNormal, string(status.Phase)
	if status.Phase == v1alpha1.PhasePending {
		kind, reason = corev1.EventTypeWarning, "VCStatusPending"
	}
	p.events.Eventf(p.cluster, nil, kind, reason, "Reconcile", "%s", condition.Clip(ready.Message, 1000))
}
