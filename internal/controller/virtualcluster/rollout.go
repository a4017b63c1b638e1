package virtualcluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (p *pass) podsOf(part tenant.Part) []corev1.Pod { return livePods(p.pods, part) }

// livePods returns a part's pods by name, so that what is said about them does not change from pass to pass.
func livePods(all []corev1.Pod, part tenant.Part) []corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool {
		return pod.Labels[v1alpha1.LabelComponent] != string(part) || pod.DeletionTimestamp != nil
	})
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// rolloutState is how far a workload has got with its template.
type rolloutState struct {
	// obstacle is nil once every pod is up to date and ready.
	obstacle error
	// refusal is there while the host refuses to create pods.
	refusal *appsv1.DeploymentCondition
	// replacesInPlace tells that an old pod stops before a new one starts, so that a broken one costs service.
	replacesInPlace bool
}

func deploymentState(deployment *appsv1.Deployment, pods []corev1.Pod) rolloutState {
	return rolloutState{deploymentRolledOut(deployment, pods), refusalOf(deployment), deployment.Spec.Template.Spec.HostNetwork}
}

func refusalOf(deployment *appsv1.Deployment) *appsv1.DeploymentCondition {
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && deployment.Status.ObservedGeneration >= deployment.Generation {
			return &c
		}
	}
	return nil
}

func deploymentRolledOut(deployment *appsv1.Deployment, pods []corev1.Pod) error {
	status, want := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration >= deployment.Generation && status.Replicas == want && status.UpdatedReplicas == want && status.ReadyReplicas == want {
		return nil
	}
	if refusal := refusalOf(deployment); refusal != nil {
		cure := "change the namespace's quota or policy"
		if deployment.Spec.Template.Spec.HostNetwork && strings.Contains(refusal.Message, "PodSecurity") {
			cure = "label the namespace pod-security.kubernetes.io/enforce=privileged, or use nodePort"
		}
		return condition.Stalled("PodsRefused", "The host refuses the pods of %s; %s: %s", deployment.Name, cure, refusal.Message)
	}
	return diagnose(deployment.Name, min(status.ReadyReplicas, status.UpdatedReplicas), want, pods)
}

func statefulSetRolledOut(set *appsv1.StatefulSet, pods []corev1.Pod) error {
	status, want := set.Status, *set.Spec.Replicas
	switch {
	case status.ObservedGeneration >= set.Generation && status.UpdatedReplicas == want && status.ReadyReplicas == want && len(pods) == int(want):
		return nil
	case len(pods) == 0:
		return condition.Waiting("Starting", "%s has no pod yet; if that lasts, `kubectl describe statefulset` says why", set.Name)
	}
	return diagnose(set.Name, min(status.ReadyReplicas, status.UpdatedReplicas), want, pods)
}

// diagnose says why a workload is not ready, in the words of the scheduler or the kubelet if they have any.
func diagnose(workload string, ready, want int32, pods []corev1.Pod) error {
	for _, pod := range pods {
		if obstacle := diagnoseScheduling(pod); obstacle != nil {
			return obstacle
		}
		for _, container := range pod.Status.ContainerStatuses {
			if obstacle := diagnoseContainer(pod.Name, container); obstacle != nil {
				return obstacle
			}
		}
	}
	return condition.Waiting("Starting", "Waiting for %s: %d of %d pods are up to date and ready", workload, ready, want)
}

func diagnoseScheduling(pod corev1.Pod) *condition.Obstacle {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return condition.Waiting("Unschedulable", "Pod %s cannot be scheduled: %s", pod.Name, c.Message)
		}
	}
	return nil
}

func diagnoseContainer(pod string, container corev1.ContainerStatus) *condition.Obstacle {
	if waiting := container.State.Waiting; waiting != nil && strings.Contains(waiting.Reason, "Image") {
		return condition.Waiting("ImagePullFailed", "Pod %s cannot pull %s; check the version, the repository and spec.imagePullSecrets", pod, container.Image)
	}
	if exit := crashOf(container); exit != nil {
		return condition.Waiting("Crashing", "%s", describeCrash(pod, container.Name, exit))
	}
	return nil
}

func describeCrash(pod, container string, exit *corev1.ContainerStateTerminated) string {
	var last string
	for line := range strings.Lines(exit.Message) {
		// An audit event, or the end of one, may hold a tenant's Secret.
		audit := strings.Contains(line, `"auditID"`) || strings.Contains(line, `"stageTimestamp"`)
		if line = strings.TrimSpace(line); line != "" && !audit {
			last = line
		}
	}
	return fmt.Sprintf("Container %s of pod %s exits with code %d (%s); its log ends: %s", container, pod, exit.ExitCode, exit.Reason, condition.Clip(last, 300))
}
