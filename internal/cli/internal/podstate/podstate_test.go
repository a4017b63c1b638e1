package podstate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestWhyAPodIsNotReady(t *testing.T) {
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "not found"}}
	crashed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: "starting\nunknown flag\n"}}
	for want, status := range map[string]corev1.PodStatus{
		"":                    {Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		"is not Ready":        {},
		"has no node: no CPU": {Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no CPU"}}},
		"has a container b in ImagePullBackOff: not found":          {ContainerStatuses: []corev1.ContainerStatus{{Name: "a", Ready: true}, {Name: "b", State: waiting}}},
		"has a container a that exits with 1 (Error): unknown flag": {ContainerStatuses: []corev1.ContainerStatus{{Name: "a", State: waiting, LastTerminationState: crashed}}},
	} {
		if got := Unready(&corev1.Pod{Status: status}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
