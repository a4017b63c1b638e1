package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/tenant"
)

// readyPods returns those of a part's pods in the host that are Ready, and what is wrong with the rest.
func (e *exam) readyPods(ctx context.Context, part tenant.Part) (ready []corev1.Pod, findings []Finding) {
	var pods corev1.PodList
	if err := e.host.List(ctx, &pods, client.InNamespace(e.Namespace), client.MatchingLabels(e.PartLabels(part))); err != nil {
		return nil, unread("the pods of "+e.Workload(part), err)
	}
	for _, pod := range pods.Items {
		// Whatever replaces such a pod is what counts.
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if problem := unready(&pod); problem != "" {
			findings = append(findings, say(Fault, fmt.Sprintf("See `kubectl -n %s describe pod %s`, and its logs", pod.Namespace, pod.Name), "%s %s", pod.Name, problem)...)
		} else {
			ready = append(ready, pod)
		}
	}
	if len(ready) == 0 && len(findings) == 0 {
		findings = say(Fault, fmt.Sprintf("The operator keeps it running unless the cluster is paused; see `kubectl -n %s get events`", e.Namespace), "%s has no pod", e.Workload(part))
	}
	return ready, findings
}

// unready says why a pod is not Ready, as the rest of a sentence about it. For one that is, it says nothing.
func unready(pod *corev1.Pod) string {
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

func podNames(pods []corev1.Pod) string {
	all := make([]string, len(pods))
	for i := range pods {
		all[i] = pods[i].Name
	}
	return strings.Join(all, ", ")
}
