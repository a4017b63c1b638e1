// Package condition turns what holds a reconciler up into status conditions.
package condition

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Obstacle is an expected reason for not being done. Any other error is unexpected, and is retried with back-off.
type Obstacle struct { //nolint:errname // It travels as an error, but is no failure.
	Reason  string
	Message string
	// Stalled tells that a person must act.
	Stalled bool
	// Retry is when to look again if no watch will say. Zero means that one will.
	Retry time.Duration
}

func (o *Obstacle) Error() string { return o.Message }

// Waiting returns an Obstacle that should pass by itself.
func Waiting(reason, format string, args ...any) *Obstacle {
	return &Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Stalled returns an Obstacle that a person must remove. Its message should say how.
func Stalled(reason, format string, args ...any) *Obstacle {
	return &Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...), Stalled: true}
}

// RetryIn sets Retry.
func (o *Obstacle) RetryIn(d time.Duration) *Obstacle {
	o.Retry = d
	return o
}

// Of returns the Obstacle in err, and whether there was one. For any other error it makes one to show.
func Of(err error) (*Obstacle, bool) {
	if obstacle, ok := errors.AsType[*Obstacle](err); ok {
		return obstacle, true
	}
	return Waiting("Retrying", "%v", err), false
}

// maxMessage bounds text that may come from a tenant or a machine.
const maxMessage = 1024

// Set records a condition as of generation.
func Set(conditions *[]metav1.Condition, generation int64, kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: Clip(message, maxMessage), ObservedGeneration: generation,
	})
}

// SumUp sets Ready from the outcome of a pass, with the message well if that is nil, and otherwise also Reconciling or Stalled.
func SumUp(conditions *[]metav1.Condition, generation int64, outcome error, well string) {
	said := &Obstacle{Reason: "Ready", Message: well}
	if outcome != nil {
		said, _ = Of(outcome)
	}
	Set(conditions, generation, v1alpha1.ConditionReady, outcome == nil, said.Reason, said.Message)
	for kind, holds := range map[string]bool{v1alpha1.ConditionReconciling: outcome != nil && !said.Stalled, v1alpha1.ConditionStalled: said.Stalled} {
		if holds {
			Set(conditions, generation, kind, true, said.Reason, said.Message)
		} else {
			meta.RemoveStatusCondition(conditions, kind)
		}
	}
}

// Clip shortens text to about limit bytes.
func Clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// Some lists the first few of items, and counts the rest.
func Some(items []string, separator string) string {
	const shown = 4
	if len(items) <= shown {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:shown], separator), separator, len(items)-shown)
}

// Holds tells whether a condition is true, and of this generation.
func Holds(conditions []metav1.Condition, generation int64, kind string) bool {
	found := meta.FindStatusCondition(conditions, kind)
	return found != nil && found.Status == metav1.ConditionTrue && found.ObservedGeneration == generation
}

// NodeReady returns a Node's Ready condition, which is empty until the kubelet reports.
func NodeReady(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// PodEnded tells that a pod's containers will not run again.
func PodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Soonest returns the shorter of two delays, where zero means none.
func Soonest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
