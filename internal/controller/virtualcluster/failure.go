package virtualcluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// roomPatience outlasts the 30 s for which a stopping pod may hold its ports and its share of a quota.
	roomPatience = 45 * time.Second
	// readyPatience is how long a program may run without being ready.
	readyPatience = 2 * time.Minute
)

// failureOf says how c's settings have failed, or returns "" while they may still work.
func (p *pass) failureOf(c *choice, state rolloutState) string {
	if refusal := state.refusal; refusal != nil && p.elapsed(refusal.LastTransitionTime.Time, roomPatience) {
		return "The host refuses its pods: " + refusal.Message
	}
	since, supported := p.supportedSince(c.part)
	// Each of an API server's nodes that is down leaves a pod with no place, whatever its settings.
	excused := 0
	if c.part == tenant.PartAPIServer && p.cluster.Status.Exposure == v1alpha1.ExposureHostNetwork {
		excused = int(p.plane.APIServer.Replicas) - max(1, p.plane.Access.LiveEntries())
	}
	for _, pod := range p.podsOf(c.part) {
		if revisionOf(pod) != c.revision.ID {
			continue
		}
		if obstacle := diagnoseScheduling(pod); obstacle != nil && p.elapsed(pod.CreationTimestamp.Time, roomPatience) {
			if excused--; excused < 0 {
				return obstacle.Message
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if !supported {
				break
			}
			if cause := p.containerFailure(pod.Name, container, since); cause != "" {
				return cause
			}
		}
	}
	return ""
}

// supportedSince tells whether what part depends on works, and since when. Other failures are not the settings' fault.
func (p *pass) supportedSince(part tenant.Part) (time.Time, bool) {
	switch part {
	case tenant.PartEtcd:
		return time.Time{}, true
	case tenant.PartAPIServer:
		etcd := meta.FindStatusCondition(p.cluster.Status.Conditions, v1alpha1.ConditionEtcdReady)
		return etcd.LastTransitionTime.Time, etcd.Status == metav1.ConditionTrue
	default:
		return time.Time{}, p.connection != nil
	}
}

func (p *pass) containerFailure(pod string, container corev1.ContainerStatus, since time.Time) string {
	exits, running := container.RestartCount, container.State.Running
	if running == nil {
		exits++
	}
	// One exit may be bad luck.
	if exit := crashOf(container); exit != nil && exits >= 2 && !exit.FinishedAt.Time.Before(since) {
		return describeCrash(pod, container.Name, exit)
	}
	if running != nil && !container.Ready && p.elapsed(slices.MaxFunc([]time.Time{since, running.StartedAt.Time}, time.Time.Compare), readyPatience) {
		return fmt.Sprintf("Container %s of pod %s is not ready after %s", container.Name, pod, readyPatience)
	}
	return ""
}

// crashOf returns a container's last exit, unless it has got past its start since.
func crashOf(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	if container.Started != nil && *container.Started {
		return nil
	}
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}
