package installer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
)

// Await blocks until the operator runs and has published the CA that machines join with, and the modules run.
func (i *Installation) Await(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	err := i.report.Step("Starting the operator", func() error { return i.awaitRollout(ctx, chart.Operator, "the operator") })
	if err == nil {
		err = i.report.Step("Publishing the node-agents' CA", func() error { return i.awaitCA(ctx) })
	}
	awaited := chart.Operator
	for _, workload := range slices.Concat(i.manifests.Shards, i.manifests.Workloads) {
		if err == nil {
			awaited = workload.GetName()
			err = i.report.Step("Starting "+awaited, func() error { return i.awaitRollout(ctx, awaited, awaited) })
		}
	}
	if errors.Is(err, await.ErrTimeout) {
		return fmt.Errorf("%w\nEverything is applied. See `kubectl -n %s describe pod -l app=%s` and the pod's log; `kosmosctl install` can be repeated",
			err, i.namespace, awaited)
	}
	return err
}

func (i *Installation) awaitRollout(ctx context.Context, name, title string) error {
	key := client.ObjectKey{Namespace: i.namespace, Name: name}
	return await.Wait{
		For:     title + " to roll out",
		Sources: []await.Source{await.Named(&appsv1.DeploymentList{}, key), {List: &corev1.PodList{}, Options: chart.PodsOf(i.namespace, name)}},
		Notify:  i.report.Note,
		Look: func(ctx context.Context) (await.State, error) {
			var deployment appsv1.Deployment
			if err := i.host.Get(ctx, key, &deployment); err != nil {
				return await.State{}, err
			}
			var pods corev1.PodList
			err := i.host.List(ctx, &pods, chart.PodsOf(i.namespace, name)...)
			return await.State{Done: rolledOut(&deployment), Obstacle: rolloutObstacle(&deployment, pods.Items)}, err
		},
	}.Run(ctx, i.host)
}

func (i *Installation) awaitCA(ctx context.Context) error {
	key := client.ObjectKey{Namespace: i.namespace, Name: agentapi.CAConfigMap}
	return await.Wait{
		For:     "the operator to publish the ConfigMap " + key.Name,
		Sources: []await.Source{await.Named(&corev1.ConfigMapList{}, key)},
		Look: func(ctx context.Context) (await.State, error) {
			var published corev1.ConfigMap
			if err := i.host.Get(ctx, key, &published); client.IgnoreNotFound(err) != nil {
				return await.State{}, err
			}
			return await.State{Done: published.Data[agentapi.CAKey] != ""}, nil
		},
	}.Run(ctx, i.host)
}

func rolledOut(deployment *appsv1.Deployment) bool {
	status, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	return status.ObservedGeneration >= deployment.Generation &&
		status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted
}

func rolloutObstacle(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return "its pod cannot be created: " + condition.Message
		}
	}
	for _, pod := range pods {
		if obstacle := podObstacle(&pod); obstacle != "" && pod.DeletionTimestamp == nil {
			return fmt.Sprintf("pod %s %s", pod.Name, obstacle)
		}
	}
	return ""
}

func podObstacle(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "cannot be scheduled (it needs a node that is neither free nor occupied): " + condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		waiting, exit := container.State.Waiting, container.LastTerminationState.Terminated
		switch {
		case waiting == nil || waiting.Reason == "ContainerCreating":
		case strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("cannot pull %s (check --private-image-registry, --version and --image-pull-secret): %s", container.Image, waiting.Message)
		case exit != nil:
			lines := strings.Split(strings.TrimSpace(exit.Message), "\n")
			return fmt.Sprintf("keeps exiting with code %d: %s", exit.ExitCode, lines[len(lines)-1])
		default:
			return fmt.Sprintf("cannot start: %s: %s", waiting.Reason, waiting.Message)
		}
	}
	return ""
}
