package pods

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

const reasonDeleted = "DeletedInMember"

// mirroredStatus returns the status that the copy gives its original. What the root has decided, and the conditions
// of its controllers, stay.
func mirroredStatus(l *leaf.Leaf, original, copied *corev1.Pod) *corev1.PodStatus {
	cluster := l.Cluster.Name
	from, status := copied.Status.DeepCopy(), original.Status.DeepCopy()
	status.Phase, status.Reason, status.Message = from.Phase, from.Reason, condition.Clip(from.Message, 1000)
	status.HostIP, status.HostIPs, status.PodIP, status.PodIPs = from.HostIP, from.HostIPs, l.ToRoot(from.PodIP), from.PodIPs
	for i := range status.PodIPs {
		status.PodIPs[i].IP = l.ToRoot(status.PodIPs[i].IP)
	}
	status.InitContainerStatuses = statusesOf(original.Spec.InitContainers, from.InitContainerStatuses)
	status.ContainerStatuses = statusesOf(original.Spec.Containers, from.ContainerStatuses)
	if status.StartTime == nil {
		status.StartTime = from.StartTime
	}
	disrupted := copied.DeletionTimestamp != nil && original.DeletionTimestamp == nil
	for _, c := range from.Conditions {
		switch c.Type {
		case corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady:
			setCondition(status, c)
		case corev1.PodReady:
			if gate := closedGate(original); c.Status == corev1.ConditionTrue && gate != "" {
				c.Status, c.Reason, c.Message = corev1.ConditionFalse, "ReadinessGatesNotReady", fmt.Sprintf("The condition %s is not True", gate)
			} else if disrupted { // The root's Services do not know that it is ending.
				c.Status, c.Reason = corev1.ConditionFalse, reasonDeleted
			}
			setCondition(status, c)
		case corev1.DisruptionTarget:
			if c.Status == corev1.ConditionTrue && (disrupted || condition.PodEnded(copied)) {
				markDisrupted(status, c.Reason, c.Message)
			}
		case corev1.PodScheduled:
			if c.Status == corev1.ConditionFalse {
				status.Reason, status.Message = "UnschedulableInMember", condition.Clip(fmt.Sprintf("In the cluster %s: %s", cluster, c.Message), 1000)
			}
		}
	}
	if disrupted && condition.PodEnded(copied) { // A container that exits with 0 when it is told to stop has not done its job.
		markLost(status, cluster)
	}
	return status
}

// statusesOf leaves out the containers that the member has added.
func statusesOf(containers []corev1.Container, statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	return slices.DeleteFunc(statuses, func(status corev1.ContainerStatus) bool {
		return !slices.ContainsFunc(containers, func(container corev1.Container) bool { return container.Name == status.Name })
	})
}

func closedGate(pod *corev1.Pod) corev1.PodConditionType {
	for _, gate := range pod.Spec.ReadinessGates {
		if !holds(&pod.Status, gate.ConditionType) {
			return gate.ConditionType
		}
	}
	return ""
}

// lostStatus is that of a pod whose copy went without a last word, as a kubelet gives it for containers that vanish.
func lostStatus(cluster string, original *corev1.Pod) *corev1.PodStatus {
	status := original.Status.DeepCopy()
	status.Phase = corev1.PodFailed
	if original.DeletionTimestamp == nil {
		markLost(status, cluster)
	}
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			if s := &statuses[i]; s.State.Terminated == nil {
				s.Ready, s.Started = false, new(false)
				s.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}}
			}
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		setCondition(status, corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "PodFailed"})
	}
	return status
}

func markLost(status *corev1.PodStatus, cluster string) {
	status.Phase, status.Reason, status.Message = corev1.PodFailed, reasonDeleted, fmt.Sprintf("The pod was deleted or evicted in the cluster %s", cluster)
	markDisrupted(status, status.Reason, status.Message)
}

// markDisrupted tells a Job's podFailurePolicy that the pod is not at fault.
func markDisrupted(status *corev1.PodStatus, reason, message string) {
	if !holds(status, corev1.DisruptionTarget) {
		setCondition(status, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message})
	}
}

func holds(status *corev1.PodStatus, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

// setCondition dates a change by the root's clock, on which minReadySeconds is counted.
func setCondition(status *corev1.PodStatus, c corev1.PodCondition) {
	c = corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: condition.Clip(c.Message, 1000), LastTransitionTime: metav1.Now()}
	at := slices.IndexFunc(status.Conditions, func(other corev1.PodCondition) bool { return other.Type == c.Type })
	if at < 0 {
		status.Conditions = append(status.Conditions, c)
		return
	}
	if status.Conditions[at].Status == c.Status {
		c.LastTransitionTime = status.Conditions[at].LastTransitionTime
	}
	status.Conditions[at] = c
}
