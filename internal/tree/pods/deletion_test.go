package pods_test

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/tree/treetest"
)

func (s space) graceIs(copied *corev1.Pod, seconds int64) {
	s.t.Helper()
	s.until(s.Member, copied, "the grace period arrives", func() bool {
		return copied.DeletionGracePeriodSeconds != nil && *copied.DeletionGracePeriodSeconds == seconds
	})
}

func testDeletion(s space) {
	pod := s.pod("slow")
	copied := s.start(pod)
	s.delete(s.Root, pod, client.GracePeriodSeconds(100))
	s.graceIs(copied, 100)
	s.delete(s.Root, pod, client.GracePeriodSeconds(1))
	s.graceIs(copied, 1)
	// The root's pod stays for as long as the copy may run, and goes on showing its status.
	treetest.Change(s.t, s.Member, copied, func() { copied.Status.Message = "still here" }, "status")
	s.until(s.Root, pod, "the status flows", func() bool { return pod.Status.Message == "still here" })
	s.stop(copied)
	s.gone(s.Root, pod)

	forced := s.pod("forced")
	copied = s.start(forced)
	s.delete(s.Root, forced, client.GracePeriodSeconds(0))
	s.graceIs(copied, 1)

	impatient := s.pod("impatient")
	copied = s.start(impatient)
	if owner := metav1.GetControllerOf(copied); owner == nil || owner.Kind != "Namespace" || owner.UID == "" {
		s.t.Errorf("its controller is %v, so the member's ReplicaSets could adopt it", owner)
	}
	s.delete(s.Root, impatient, client.GracePeriodSeconds(100))
	s.graceIs(copied, 100)
	s.delete(s.Root, impatient, client.GracePeriodSeconds(0))
	s.graceIs(copied, 1)

	job := s.pod("job", func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/count"} })
	copied = s.start(job)
	s.delete(s.Root, job)
	s.stop(copied)
	s.until(s.Root, job, "only the finalizer holds it, in a last phase", func() bool {
		return job.Status.Phase == corev1.PodFailed && *job.DeletionGracePeriodSeconds == 0
	})
}

func testLostCopies(s space) {
	failed := func(pod *corev1.Pod) {
		s.t.Helper()
		s.until(s.Root, pod, pod.Name+" has failed", func() bool {
			return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "DeletedInMember" &&
				conditionOf(pod, corev1.DisruptionTarget) == corev1.ConditionTrue && conditionOf(pod, corev1.PodReady) == corev1.ConditionFalse
		})
	}
	vanished := s.pod("vanished")
	s.delete(s.Member, s.start(vanished), client.GracePeriodSeconds(0))
	failed(vanished)
	if state := vanished.Status.ContainerStatuses[0].State; state.Terminated == nil {
		s.t.Errorf("its container is %+v", state)
	}

	drained := s.pod("drained")
	copied := s.start(drained)
	s.delete(s.Member, copied)
	s.until(s.Root, drained, "it leaves its Services", func() bool { return conditionOf(drained, corev1.PodReady) == corev1.ConditionFalse })
	treetest.Change(s.t, s.Member, copied, func() { copied.Status.Phase = corev1.PodSucceeded }, "status")
	failed(drained)

	evicted := s.pod("evicted")
	copied = s.start(evicted)
	treetest.Change(s.t, s.Member, copied, func() { copied.Status.Phase, copied.Status.Reason = corev1.PodFailed, "Evicted" }, "status")
	s.until(s.Root, evicted, "it was evicted", func() bool { return evicted.Status.Phase == corev1.PodFailed && evicted.Status.Reason == "Evicted" })

	copied = s.copyOf(s.pod("unstarted"))
	first := copied.UID
	s.delete(s.Member, copied)
	s.until(s.Member, copied, "one that never ran is made again", func() bool { return copied.UID != first })
	s.absent(s.Member, s.draft("vanished"))
}

func testReplacement(s space) {
	first := s.pod("db-0")
	copied := s.start(first)
	s.delete(s.Root, first, client.GracePeriodSeconds(0))
	second := s.pod("db-0")
	s.waits(second, "EarlierPodEnding", "main")
	s.stop(copied)
	s.copyOf(second)
}
