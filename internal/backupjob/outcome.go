package backupjob

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
)

// Outcome is how far a Job has come.
type Outcome struct {
	// Waiting says what the Job does, or why its pod cannot start. It is nil once the Job has ended.
	Waiting *condition.Obstacle
	// Result is that of the container that failed, or after a success that of the last one to describe a backup. A failure
	// that kubenest-backup had no chance to report is a HostFailed.
	Result backuptask.Result
}

// ReasonRunning is that of an Outcome's Waiting while the pod is at work.
const ReasonRunning = "Running"

// Read finds a Job's pod, and returns the Outcome.
func Read(ctx context.Context, host client.Reader, job *batchv1.Job) (Outcome, error) {
	var pods corev1.PodList
	if err := host.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}); err != nil {
		return Outcome{}, err
	}
	return OutcomeOf(job, pods.Items), nil
}

// Delete removes a Job and its pod. The Job stays until the pod has ended.
func Delete(ctx context.Context, host client.Writer, job *batchv1.Job) error {
	if job.DeletionTimestamp != nil {
		return nil
	}
	return client.IgnoreNotFound(host.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationForeground), client.Preconditions{UID: &job.UID}))
}

// ToCluster maps a Job or its pod to the VirtualCluster that it works for.
func ToCluster(_ context.Context, object client.Object) []reconcile.Request {
	if name := object.GetLabels()[LabelJobFor]; name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
	}
	return nil
}

// OutcomeOf goes by the pod where it can, which knows sooner and more than the Job.
func OutcomeOf(job *batchv1.Job, pods []corev1.Pod) Outcome {
	index := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return metav1.IsControlledBy(&pod, job) })
	failed := jobCondition(job, batchv1.JobFailed)
	switch {
	case failed != nil && failed.Reason == batchv1.JobReasonDeadlineExceeded && (index < 0 || pods[index].Status.Phase != corev1.PodSucceeded):
		return lost("Job %s did not end within its deadline", job.Name)
	case index >= 0:
		return outcomeOfPod(&pods[index])
	case failed != nil || jobCondition(job, batchv1.JobComplete) != nil:
		return lost("The pod of Job %s was removed before its result was read", job.Name)
	}
	return Outcome{Waiting: condition.Waiting("Starting", "Job %s has no pod yet; if that lasts, `kubectl describe job` says why", job.Name)}
}

func jobCondition(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &c
		}
	}
	return nil
}

func lost(format string, args ...any) Outcome {
	return Outcome{Result: backuptask.Result{Failure: backuptask.HostFailed, Message: fmt.Sprintf(format, args...)}}
}

func outcomeOfPod(pod *corev1.Pod) Outcome {
	var outcome Outcome
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	ended := 0
	for _, container := range containers {
		exit := container.State.Terminated
		if exit == nil {
			continue
		}
		var result backuptask.Result
		if json.Unmarshal([]byte(exit.Message), &result) != nil {
			result = backuptask.Result{}
		}
		switch {
		case result.Failure != "":
			return Outcome{Result: result}
		case exit.ExitCode != 0:
			lines := strings.Split(strings.TrimSpace(exit.Message), "\n")
			return lost("Container %s of pod %s exited with code %d (%s): %s", container.Name, pod.Name, exit.ExitCode, exit.Reason, condition.Clip(lines[len(lines)-1], 300))
		case result.SHA256 != "" || result.Summary.Format != 0:
			outcome.Result = result
		}
		ended++
	}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || ended > 0 && ended == len(pod.Spec.InitContainers)+len(pod.Spec.Containers):
		return outcome
	case pod.Status.Phase == corev1.PodFailed:
		return lost("Pod %s failed: %s", pod.Name, cmp.Or(pod.Status.Message, pod.Status.Reason, "it was stopped"))
	}
	return Outcome{Waiting: progressOf(pod, containers)}
}

func progressOf(pod *corev1.Pod, containers []corev1.ContainerStatus) *condition.Obstacle {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return condition.Waiting("Unschedulable", "Pod %s cannot be scheduled: %s", pod.Name, c.Message)
		}
	}
	for _, container := range containers {
		switch state := container.State; {
		case state.Running != nil:
			return condition.Waiting(ReasonRunning, "Container %s of pod %s is at work", container.Name, pod.Name)
		case state.Waiting != nil && strings.Contains(state.Waiting.Reason, "Image"):
			return condition.Waiting("ImagePullFailed", "Pod %s cannot pull %s; check the registry and the cluster's spec.imagePullSecrets", pod.Name, container.Image)
		case state.Waiting != nil && strings.HasSuffix(state.Waiting.Reason, "Error"):
			return condition.Waiting("CannotStart", "Container %s of pod %s cannot start: %s", container.Name, pod.Name, state.Waiting.Message)
		}
	}
	return condition.Waiting("Starting", "Pod %s is starting; if that lasts, `kubectl describe pod` says why", pod.Name)
}
