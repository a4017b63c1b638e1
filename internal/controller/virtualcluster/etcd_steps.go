package virtualcluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/etcdplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// expansionRetry is how often a volume that could not be expanded is tried again.
const expansionRetry = 5 * time.Minute

// take acts only on a fresh report, and once on each.
func (e *etcdPass) take(ctx context.Context, step etcdplan.Step) error {
	if step.Action == "" {
		if e.facts.Outrun() {
			e.report.Refresh()
		}
		return nil
	}
	// A defragmentation would wait for the end of a snapshot, and hold up the member's clients all that time.
	if postponed := step.Action == etcdplan.Defragment && e.backupsEnded(ctx) != nil; postponed || !e.report.Usable() {
		return nil
	}
	done := e.announcer(ctx, step)
	order, inEtcd := e.facts.Order(step)
	if !inEtcd {
		if err := e.changeHost(ctx, step); err != nil {
			return err
		}
		done(nil)
		e.report.Renew()
		return nil
	}
	if step.Action == etcdplan.Defragment {
		memberNamed(e.cluster.Status.Datastore.Members, step.Slot.Name).LastDefragmentationTime = new(metav1.Now())
		if err := e.save(ctx); err != nil {
			return err
		}
	}
	e.report.Give(order, done)
	return nil
}

// announcer returns what tells of a step's end, which may come after that of the pass.
func (e *etcdPass) announcer(ctx context.Context, step etcdplan.Step) func(error) {
	cluster, recorder, logger := e.cluster.DeepCopy(), e.events, log.FromContext(ctx)
	message := step.Slot.Name + " has been defragmented"
	if step.Obstacle != nil {
		message = step.Obstacle.Message
	}
	return func(err error) {
		reason := "Etcd" + string(step.Action)
		// The recorder merges events that differ only in their message.
		member := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: cluster.Namespace, Name: step.Slot.Name}
		switch {
		case err == nil:
			logger.Info("Took a step for etcd", "action", step.Action, "member", step.Slot.Name, "message", message)
			recorder.Eventf(cluster, member, corev1.EventTypeNormal, reason, "Reconcile", "%s", message)
		case step.Obstacle == nil:
			recorder.Eventf(cluster, member, corev1.EventTypeWarning, reason+"Failed", "Reconcile", "%s: %s", step.Slot.Name, condition.Clip(err.Error(), 500))
		}
	}
}

func (e *etcdPass) changeHost(ctx context.Context, step etcdplan.Step) error {
	pod, claim := e.memberPods[step.Slot.Ordinal], e.memberClaims[step.Slot.Ordinal]
	switch step.Action {
	case etcdplan.DeleteClaim:
		return e.deleteExactly(ctx, claim)
	case etcdplan.DeletePod:
		return e.deleteExactly(ctx, pod)
	case etcdplan.AbandonPod:
		return e.deleteExactly(ctx, pod, client.GracePeriodSeconds(0))
	case etcdplan.StopLast:
		e.cluster.Status.Datastore.Size = step.Slot.Ordinal
		return e.save(ctx)
	case etcdplan.AcceptMark:
		return apply.Edit(ctx, e.host, claim, func() { claim.Annotations[v1alpha1.AnnotationContinueAlone] = markPrefix + string(pod.UID) })
	case etcdplan.ClearMark:
		// Without the mark, only the saved members tell a survivor from a server that has split off.
		if err := e.save(ctx); err != nil {
			return err
		}
		if step.Slot.Mark == etcdplan.MarkRestarted {
			// Their caches may hold writes that the survivor never got.
			for _, server := range e.podsOf(tenant.PartAPIServer) {
				if err := e.deleteExactly(ctx, &server); err != nil {
					return err
				}
			}
		}
		return apply.Edit(ctx, e.host, claim, func() { delete(claim.Annotations, v1alpha1.AnnotationContinueAlone) })
	default:
		return fmt.Errorf("unknown step %s", step.Action)
	}
}

// expandVolumes keeps each volume twice as large as the quota. A StatefulSet makes them all with the first size.
func (e *etcdPass) expandVolumes(ctx context.Context) error {
	needed := *resource.NewQuantity(2*e.facts.Quota, resource.BinarySI)
	for _, claim := range e.memberClaims[:e.facts.Size] {
		if claim == nil || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
			continue
		}
		has := claim.Spec.Resources.Requests[corev1.ResourceStorage]
		if has.Cmp(needed) >= 0 || claim.Status.Capacity.Storage().Cmp(needed) >= 0 {
			continue
		}
		err := apply.Edit(ctx, e.host, claim, func() { claim.Spec.Resources.Requests[corev1.ResourceStorage] = needed })
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return condition.Stalled("VolumeTooSmall", "spec.datastore.quota needs volumes of %s, or a disk may fill first and crash etcd; let the host expand them, or lower the quota to half of %s: %v",
				&needed, &has, err).RetryIn(expansionRetry)
		} else if err != nil {
			return err
		}
	}
	return nil
}
