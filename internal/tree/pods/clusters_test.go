package pods_test

import (
	"fmt"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func testTwoClusters(s space) {
	actual := func(cluster *v1alpha1.Cluster) {
		cluster.Labels = map[string]string{v1alpha1.LabelActualCluster: "real"}
	}
	left := s.Join(s.t, "left", s.Direct, actual)
	s.Join(s.t, "right", s.Direct, actual)
	shared := s.secret("shared", "one")
	s.create(s.Root, shared, s.secret("lefts", "x"))
	first, second := s.pod("first", on("kosmos-left"), withSecret("shared"), withSecret("lefts")), s.pod("second", on("kosmos-right"), withSecret("shared"))
	firstCopy, secondCopy := s.start(first), s.start(second)
	kept := s.secretHolds("shared", "one").UID

	s.delete(s.Root, left)
	if leaving := meta.FindStatusCondition(s.Await(s.t, "left", "Leaving").Status.Conditions, v1alpha1.ConditionTreeReady); !strings.Contains(leaving.Message, "two-clusters/first") {
		s.t.Errorf("the Cluster says %q", leaving.Message)
	}
	s.stop(firstCopy)
	s.gone(s.Root, left, first)
	s.absent(s.Member, s.secret("lefts", ""))
	treetest.Change(s.t, s.Root, shared, func() { shared.Data["key"] = []byte("two") })
	if s.read(s.Member, secondCopy); secondCopy.DeletionTimestamp != nil || s.secretHolds("shared", "two").UID != kept || shared.Annotations[v1alpha1.AnnotationClusterOwners] != "right" {
		s.t.Errorf("the other Cluster has been disturbed: %+v, %+v", secondCopy.ObjectMeta, shared.ObjectMeta)
	}
}

func testRejoin(s space) {
	s.account()
	cluster := s.Join(s.t, "again", s.Direct)
	before := s.pod("before", on("kosmos-again"), withToken)
	copied := s.copyOf(before)
	tokens := s.tokensOf(copied)
	s.delete(s.Root, cluster)
	s.gone(s.Root, cluster, before)
	for _, object := range []client.Object{copied, tokens, &corev1.ConfigMap{ObjectMeta: s.meta("master-root-ca.crt")}} {
		s.absent(s.Member, object)
	}
	s.delete(s.Member, treetest.Account("again"))
	s.Join(s.t, "again", s.Direct)
	s.start(s.pod("after", on("kosmos-again")))
}

func testOutage(s space) {
	s.Join(s.t, "flaky")
	flaky := on("kosmos-flaky")
	secret := s.secret("changing", "one")
	s.create(s.Root, secret, s.secret("orphans", "x"))
	kept, deleted, forced, lost := s.pod("kept", flaky, withSecret("changing")), s.pod("deleted", flaky), s.pod("forced", flaky, withSecret("orphans")), s.pod("lost", flaky)
	keptCopy, deletedCopy, forcedCopy, lostCopy := s.start(kept), s.start(deleted), s.start(forced), s.start(lost)
	survivor := keptCopy.UID

	s.Link.Cut()
	s.delete(s.Root, deleted, client.GracePeriodSeconds(1))
	s.delete(s.Root, forced, client.GracePeriodSeconds(0))
	s.delete(s.Member, lostCopy, client.GracePeriodSeconds(0))
	treetest.Change(s.t, s.Root, secret, func() { secret.Data["key"] = []byte("two") })
	created := s.pod("created", flaky)
	s.start(s.pod("through-another-cluster"))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "kosmos-flaky"}}
	s.until(s.Root, node, "the Node is not ready", func() bool { return condition.NodeReady(node).Reason == "Unreachable" })
	s.Await(s.t, "flaky", "Unreachable")
	s.read(s.Root, deleted) // Its grace period is over, but its copy may run.

	s.Link.Mend()
	s.until(s.Root, node, "the Node is ready", func() bool { return condition.NodeReady(node).Status == corev1.ConditionTrue })
	s.copyOf(created)
	s.stop(deletedCopy)
	s.stop(forcedCopy)
	s.gone(s.Root, deleted)
	s.gone(s.Member, s.secret("orphans", ""))
	s.secretHolds("changing", "two")
	s.until(s.Root, lost, "the lost pod has failed", func() bool { return lost.Status.Phase == corev1.PodFailed })
	if s.read(s.Member, keptCopy); keptCopy.UID != survivor || keptCopy.DeletionTimestamp != nil {
		s.t.Errorf("the outage has cost a pod: %+v", keptCopy.ObjectMeta)
	}
}

func testAbandon(s space) {
	cluster := s.Join(s.t, "gone", s.Direct)
	pod := s.pod("stuck", on("kosmos-gone"))
	s.start(pod)
	treetest.Change(s.t, s.Root, cluster, func() { cluster.Spec.Kubeconfig = []byte("lost") })
	s.Await(s.t, "gone", "BadCredentials")
	s.delete(s.Root, cluster)
	s.Await(s.t, "gone", "Leaving")
	treetest.Change(s.t, s.Root, cluster, func() { cluster.Annotations = map[string]string{v1alpha1.AnnotationAbandon: "true"} })
	s.gone(s.Root, cluster, pod, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "kosmos-gone"}})
}

func testAtRest(s space) {
	s.account()
	s.create(s.Root, s.secret("password", "x"))
	s.start(s.pod("steady", withToken, withSecret("password")))
	s.waits(s.pod("waiting", withSecret("missing")), "SecretNotFound", "missing")
	versions := func() map[string]string {
		found := map[string]string{}
		for side, server := range map[string]*apitest.Server{"root": s.Root, "member": s.Member} {
			for _, list := range []client.ObjectList{&corev1.PodList{}, &corev1.SecretList{}, &corev1.ConfigMapList{}} {
				treetest.Must(s.t, server.Client.List(s.t.Context(), list, client.InNamespace(s.name)))
				treetest.Must(s.t, meta.EachListItem(list, func(item runtime.Object) error {
					object := item.(client.Object)
					found[fmt.Sprintf("%s %T %s", side, object, object.GetName())] = object.GetResourceVersion()
					return nil
				}))
			}
		}
		found["cluster"] = s.Await(s.t, "main", "Ready").ResourceVersion
		return found
	}
	before := versions()
	s.Run()
	// By the time that a new pod's Secret has come and gone, all that was there has been looked at.
	s.create(s.Root, s.secret("marker", "x"))
	marker := s.pod("marker", withSecret("marker"))
	s.copyOf(marker)
	s.delete(s.Root, marker)
	s.gone(s.Member, s.secret("marker", ""))
	s.delete(s.Root, s.secret("marker", ""))
	if diff := cmp.Diff(before, versions()); diff != "" {
		s.t.Errorf("a restart has written:\n%s", diff)
	}
}
