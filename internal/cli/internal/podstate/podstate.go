// Package podstate says in words how a pod is.
package podstate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Over tells that whatever replaces the pod is what counts.
func Over(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// Unready says why a pod is not Ready, as the rest of a sentence about it. For one that is, it says nothing.
func Unready(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue:
			return ""
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse:
			return "has no node: " + condition.Message
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if container.Ready {
			continue
		}
		if ended := container.LastTerminationState.Terminated; ended != nil && container.State.Running == nil {
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			return fmt.Sprintf("has a container %s that exits with %d (%s): %s", container.Name, ended.ExitCode, ended.Reason, lines[len(lines)-1])
		}
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSuffix(fmt.Sprintf("has a container %s in %s: %s", container.Name, waiting.Reason, waiting.Message), ": ")
		}
	}
	return "is not Ready"
}
