package globalnode

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/drain"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// slowDrain is when a drain stops counting as progress, and is looked at less often.
const slowDrain = 2 * time.Minute

// evict returns nil when a cordoned Node is empty. A whole cluster's pods are not watched, so it asks to be called again.
// leaving is the Node if its machine changes cluster, and its volumes are then waited for too.
func (p *pass) evict(ctx context.Context, cluster kubernetes.Interface, node string, leaving *corev1.Node) error {
	status := &p.machine.Status
	if p.draining = true; status.DrainStartTime == nil {
		status.DrainStartTime = new(metav1.Now().Rfc3339Copy())
	}
	remove := drain.Evict
	if p.cluster != nil && p.cluster.Status.Operation(v1alpha1.OperationSleep) != nil && p.link.Status.Cluster != agentapi.Home {
		remove = drain.Delete
	}
	progress, err := drain.Pass(ctx, cluster, node, status.DrainStartTime.Time, remove)
	var waiting *condition.Obstacle
	switch volumes := attachedVolumes(leaving); {
	case err != nil:
		return err
	case len(progress.Blocked) > 0:
		return condition.Waiting("DrainBlocked", "These pods cannot be evicted yet; make room for them elsewhere, or set kubeInKubeConfig.forceDestroy: %s",
			condition.Some(progress.Blocked, ", ")).RetryIn(3 * time.Second)
	case len(progress.Stopping) > 0:
		waiting = condition.Waiting(reasonDraining, "Waiting for evicted pods to end: %s", condition.Some(progress.Stopping, ", "))
	case len(volumes) > 0:
		// The next cluster's root could read a disk that is still attached, and its pod could not start elsewhere.
		waiting = condition.Waiting(reasonDraining, "Waiting for volumes to be detached: %s", condition.Some(volumes, ", "))
	default:
		return nil
	}
	if time.Since(status.DrainStartTime.Time) > slowDrain {
		waiting.Reason = "DrainSlow"
		return waiting.RetryIn(5 * time.Second)
	}
	return waiting.RetryIn(500 * time.Millisecond)
}

// attachedVolumes is empty for a Node whose kubelet is down, since nothing would ever unmount them.
func attachedVolumes(node *corev1.Node) []string {
	if node == nil || !hostnode.Ready(node) {
		return nil
	}
	var names []string
	for _, volume := range node.Status.VolumesAttached {
		names = append(names, string(volume.Name))
	}
	slices.Sort(names)
	return names
}
