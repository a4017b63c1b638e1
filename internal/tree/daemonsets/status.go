package daemonsets

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const rollingOut = "RollingOut"

// report tells in a shadow how its cluster's DaemonSet fares, or else why it could not be brought up to date.
func (p *Part) report(ctx context.Context, shadow *v1alpha1.ShadowDaemonSet, live *appsv1.DaemonSet, trouble error) error {
	if shadow.ResourceVersion == "" { // The cache has yet to see it.
		return nil
	}
	if trouble != nil {
		return p.writeStatus(ctx, shadow, &shadow.Status, shadow.Status, trouble)
	}
	s := live.Status
	counts := v1alpha1.DaemonSetStatus{
		DesiredNumberScheduled: s.DesiredNumberScheduled, CurrentNumberScheduled: s.CurrentNumberScheduled, UpdatedNumberScheduled: s.UpdatedNumberScheduled,
		NumberReady: s.NumberReady, NumberAvailable: s.NumberAvailable, NumberUnavailable: s.NumberUnavailable,
		NumberMisscheduled: s.NumberMisscheduled, CollisionCount: s.CollisionCount,
	}
	switch {
	case s.ObservedGeneration < live.Generation:
		counts.UpdatedNumberScheduled = 0
		trouble = condition.Waiting(rollingOut, "The cluster's controller has not seen the latest change")
	case min(s.UpdatedNumberScheduled, s.NumberAvailable) < s.DesiredNumberScheduled:
		trouble = condition.Waiting(rollingOut, "Of %d pods, %d are up to date and %d available", s.DesiredNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable)
	}
	return p.writeStatus(ctx, shadow, &shadow.Status, counts, trouble)
}

// sum adds up the shadows, and names the clusters that are not ready: first those that need more than time.
func sum(shadows []*v1alpha1.ShadowDaemonSet) (total v1alpha1.DaemonSetStatus, _ error) {
	var reason string
	var stuck, slow []string
	for _, shadow := range shadows {
		s := shadow.Status
		ready := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady)
		switch {
		case ready == nil || ready.ObservedGeneration != shadow.Generation && (ready.Status == metav1.ConditionTrue || ready.Reason == rollingOut):
			s.UpdatedNumberScheduled = 0
			slow = append(slow, shadow.Cluster+": It has not reported on the latest change")
		case ready.Reason == rollingOut:
			slow = append(slow, shadow.Cluster+": "+ready.Message)
		case ready.Status != metav1.ConditionTrue:
			s.UpdatedNumberScheduled = 0
			reason, stuck = cmp.Or(reason, ready.Reason), append(stuck, shadow.Cluster+": "+ready.Message)
		}
		total.DesiredNumberScheduled += s.DesiredNumberScheduled
		total.CurrentNumberScheduled += s.CurrentNumberScheduled
		total.UpdatedNumberScheduled += s.UpdatedNumberScheduled
		total.NumberReady += s.NumberReady
		total.NumberAvailable += s.NumberAvailable
		total.NumberUnavailable += s.NumberUnavailable
		total.NumberMisscheduled += s.NumberMisscheduled
		if s.CollisionCount != nil {
			total.CollisionCount = new(*cmp.Or(total.CollisionCount, new(int32)) + *s.CollisionCount)
		}
	}
	if len(stuck)+len(slow) == 0 {
		return total, nil
	}
	return total, condition.Waiting(cmp.Or(reason, rollingOut), "%s", condition.Some(slices.Concat(stuck, slow), ". "))
}

// writeStatus sets status, which is the object's, to the counts. The object is ready unless there is trouble.
func (p *Part) writeStatus(ctx context.Context, object client.Object, status *v1alpha1.DaemonSetStatus, counts v1alpha1.DaemonSetStatus, trouble error) error {
	reason, message := "Ready", "Every node has an available pod of the present template"
	if trouble != nil {
		obstacle, _ := condition.Of(trouble)
		reason, message = obstacle.Reason, obstacle.Message
	}
	counts.ObservedGeneration, counts.Conditions = object.GetGeneration(), slices.Clone(status.Conditions)
	condition.Set(&counts.Conditions, object.GetGeneration(), v1alpha1.ConditionReady, trouble == nil, reason, message)
	if equality.Semantic.DeepEqual(counts, *status) {
		return nil
	}
	*status = counts
	return client.IgnoreNotFound(p.root.Status().Update(ctx, object))
}
