package virtualcluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/etcdplan"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// downPatience is how long a member's node may be down: longer than a reboot.
	downPatience = 5 * time.Minute
	// gonePatience is how long a member waits for a Node that has been deleted to register again.
	gonePatience = time.Minute
	// shortRun is the longest that a server runs before it trips over its data.
	shortRun = time.Minute

	defragmentationPause, longDefragmentationPause = 5 * time.Minute, time.Hour

	// markPrefix and the UID of the pod to replace are the value of a request to go on alone that has been accepted.
	markPrefix = "after-pod-"
)

func (e *etcdPass) readHost(ctx context.Context) error {
	var claims corev1.PersistentVolumeClaimList
	if err := e.listOwn(ctx, &claims); err != nil {
		return err
	}
	for ordinal := range int32(etcdplan.MaxMembers) {
		podName, claimName := e.names.EtcdMember(ordinal), controlplane.EtcdClaimName(e.names, ordinal)
		if i := slices.IndexFunc(e.pods, func(pod corev1.Pod) bool { return pod.Name == podName }); i >= 0 {
			e.memberPods[ordinal] = &e.pods[i]
		}
		if i := slices.IndexFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == claimName }); i >= 0 {
			e.memberClaims[ordinal] = &claims.Items[i]
		}
	}
	return nil
}

func (e *etcdPass) gather(ctx context.Context) (err error) {
	status := e.cluster.Status.Datastore
	e.facts = &etcdplan.Facts{Wanted: e.plane.Etcd.Members, Size: min(status.Size, etcdplan.MaxMembers), Quota: e.plane.Etcd.Quota()}
	e.facts.Version = e.plane.Images.Etcd[strings.LastIndex(e.plane.Images.Etcd, ":")+1:]
	if e.facts.ClusterID, err = strconv.ParseUint(cmp.Or(status.ClusterID, "0"), 16, 64); err != nil {
		return fmt.Errorf("status.datastore.clusterID: %w", err)
	}
	for ordinal := range int32(etcdplan.MaxMembers) {
		pod, claim := e.memberPods[ordinal], e.memberClaims[ordinal]
		slot := &etcdplan.Slot{
			Ordinal: ordinal, Name: e.names.EtcdMember(ordinal), PeerURL: e.plane.EtcdPeerURL(ordinal), ClaimName: controlplane.EtcdClaimName(e.names, ordinal),
			Claim: claimStateOf(claim), Mark: markOf(claim, pod), Voted: status.Formed && len(status.Members) == 0 && ordinal < status.Size, Rested: true, LongRested: true,
		}
		if known := memberNamed(status.Members, slot.Name); known != nil {
			slot.Voted = known.Role != v1alpha1.EtcdLearner
			if last := known.LastDefragmentationTime; last != nil {
				slot.Rested, slot.LongRested = e.elapsed(last.Time, defragmentationPause), e.elapsed(last.Time, longDefragmentationPause)
			}
		}
		if pod != nil {
			slot.Pod = memberPodOf(pod)
			history := e.history(tenant.PartEtcd)
			slot.Pod.Proven, slot.Pod.Drained = history == nil || history.LastGood == revisionOf(*pod), e.drained(pod)
			if slot.Stranded, err = e.stranded(ctx, pod, claim); err != nil {
				return err
			}
		}
		e.facts.Slots = append(e.facts.Slots, slot)
	}
	if slices.ContainsFunc(e.facts.Slots, func(slot *etcdplan.Slot) bool { return slot.Stranded }) {
		for ordinal, pod := range e.memberPods {
			e.facts.Slots[ordinal].Pod.JustReady = pod != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && !e.elapsed(c.LastTransitionTime.Time, downPatience)
			})
		}
	}
	return nil
}

func memberPodOf(pod *corev1.Pod) etcdplan.Pod {
	state := etcdplan.Pod{
		Exists: true, Stopping: pod.DeletionTimestamp != nil, Overdue: !hostnode.MayStillRun(pod),
		Scheduled: pod.Spec.NodeName != "", Unschedulable: diagnoseScheduling(*pod) != nil,
		Template: pod.Labels[appsv1.ControllerRevisionHashLabelKey],
	}
	state.Ready = !state.Stopping && podReady(*pod)
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == controlplane.EtcdContainer })
	if i < 0 {
		return state
	}
	container := pod.Status.ContainerStatuses[i]
	state.Running = container.State.Running != nil
	// Higher codes come from signals, as for want of memory, and from the runtime.
	if exit := crashOf(container); exit != nil && !state.Stopping && exit.ExitCode <= 2 && exit.FinishedAt.Sub(exit.StartedAt.Time) < shortRun {
		state.Empty, state.Exit = strings.Contains(exit.Message, etcdplan.NoData), etcdplan.LastWords(exit.Message)
		if state.Exits = container.RestartCount; !state.Running {
			state.Exits++
		}
	}
	return state
}

func claimStateOf(claim *corev1.PersistentVolumeClaim) etcdplan.ClaimState {
	switch {
	case claim == nil || claim.Spec.VolumeName == "":
		return etcdplan.ClaimNone
	case claim.DeletionTimestamp != nil:
		return etcdplan.ClaimDeleting
	case claim.Status.Phase == corev1.ClaimLost:
		return etcdplan.ClaimLost
	default:
		return etcdplan.ClaimBound
	}
}

func markOf(claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) etcdplan.Mark {
	if claim == nil {
		return etcdplan.Unmarked
	}
	switch value := claim.Annotations[v1alpha1.AnnotationContinueAlone]; {
	case value == "true":
		return etcdplan.MarkAsked
	case pod != nil && value == markPrefix+string(pod.UID):
		return etcdplan.MarkAccepted
	case strings.HasPrefix(value, markPrefix):
		return etcdplan.MarkRestarted
	default:
		return etcdplan.Unmarked
	}
}

// drained goes by the time when the resize began, which narrowed the Service.
func (e *etcdPass) drained(pod *corev1.Pod) bool {
	ready := meta.FindStatusCondition(e.saved.Conditions, v1alpha1.ConditionEtcdReady)
	return ready != nil && ready.Status == metav1.ConditionFalse && !pod.CreationTimestamp.Before(&ready.LastTransitionTime)
}

// stranded tells that the pod is on a node that has long been down, or that all nodes that can reach its volume are.
// A node that is only cordoned will come back.
func (e *etcdPass) stranded(ctx context.Context, pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) (bool, error) {
	longDown := func(node *corev1.Node) bool {
		return !hostnode.Ready(node) && e.elapsed(condition.NodeReady(node).LastTransitionTime.Time, downPatience)
	}
	if ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0 {
		// Only a finalizer keeps it.
		return false, nil
	}
	if pod.Spec.NodeName != "" {
		var node corev1.Node
		// The host deletes the pods of a Node that is deleted.
		err := e.host.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node)
		return err == nil && longDown(&node), client.IgnoreNotFound(err)
	}
	if claimStateOf(claim) != etcdplan.ClaimBound || diagnoseScheduling(*pod) == nil {
		return false, nil
	}
	var disk corev1.PersistentVolume
	if err := e.host.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &disk); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	var nodes corev1.NodeList
	if err := e.host.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	reachable := slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return mayReach(&node, &disk) && !longDown(&node) })
	return !reachable && e.elapsed(pod.CreationTimestamp.Time, gonePatience), nil
}

func mayReach(node *corev1.Node, disk *corev1.PersistentVolume) bool {
	if disk.Spec.NodeAffinity == nil || disk.Spec.NodeAffinity.Required == nil {
		return true
	}
	matches, err := scheduling.MatchNodeSelectorTerms(node, disk.Spec.NodeAffinity.Required)
	return matches || err != nil
}
