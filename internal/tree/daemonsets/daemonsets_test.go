package daemonsets_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// world has Kubernetes's own DaemonSet controller on both sides, and the garbage collector in the root.
type world struct{ *treetest.World }

func TestDaemonSets(t *testing.T) {
	w := world{treetest.Start(t)}
	w.WithChartRights(t)
	w.Root.Run(t, "kube-controller-manager", "--controllers=daemonset-controller,garbage-collector-controller")
	w.Member.Run(t, "kube-controller-manager", "--controllers=daemonset-controller")
	treetest.Must(t, w.Root.Client.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "own"}}))
	for _, name := range []string{"a", "b", "not-lent"} {
		w.AddNode(t, name, nil)
	}
	for _, name := range []string{"a", "b"} {
		w.Join(t, "m-"+name, func(c *v1alpha1.Cluster) {
			c.Labels = map[string]string{v1alpha1.LabelActualCluster: "m"}
			c.Spec.ClusterTreeOptions.LeafModels = []v1alpha1.LeafModel{{NodeSelector: v1alpha1.LeafNodeSelector{NodeName: name}}}
		})
	}
	w.Run()
	agent := w.add(t, "agent", "")
	w.await(t, agent, "Disabled")
	w.Options.DaemonSetController = true
	w.Run()

	t.Run("it runs once on each node, and is summed up", func(t *testing.T) { w.testRollout(t, agent) })
	t.Run("kubectl still means the ordinary kind", w.testNames)
	t.Run("others' DaemonSets and bad templates are refused", w.testRefusals)
	t.Run("a member catches up after an outage, and is left clean", func(t *testing.T) { w.testAbsence(t, agent) })
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func template(app, image, more string) []byte {
	return fmt.Appendf(nil, `{"metadata": {"creationTimestamp": null, "labels": {"app": %q}}, "spec": {"tolerations": [{"operator": "Exists"}], %s
		"containers": [{"name": "a", "image": %q, "resources": {"requests": {"cpu": 0.5}}, "readinessProbe": {"tcpSocket": {"port": 80}}}]}}`, app, more, image)
}

func (w world) add(t *testing.T, name, more string) *v1alpha1.DaemonSet {
	t.Helper()
	set := &v1alpha1.DaemonSet{ObjectMeta: named(name), Spec: v1alpha1.DaemonSetSpec{Selector: metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}}}
	set.Spec.Template.Raw = template(name, "first", more)
	treetest.Must(t, w.Root.Client.Create(t.Context(), set))
	return set
}

func (w world) await(t *testing.T, set *v1alpha1.DaemonSet, reason string, parts ...string) {
	t.Helper()
	treetest.Until(t, w.Root, set, fmt.Sprint("the DaemonSet says ", reason, parts), func() bool {
		ready := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == reason && ready.ObservedGeneration == set.Generation &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(ready.Message, part) })
	})
}

// settle does the kubelets' work until the DaemonSet is ready with that many pods.
func (w world) settle(t *testing.T, set *v1alpha1.DaemonSet, count int32) {
	t.Helper()
	treetest.Eventually(t, "the DaemonSet is ready", func() error {
		for _, server := range []*apitest.Server{w.Root, w.Member} {
			for _, pod := range podsOf(t, server, set) {
				if pod.Status.Phase == corev1.PodPending {
					pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
					if err := server.Client.Status().Update(t.Context(), &pod); err != nil {
						return err
					}
				}
			}
		}
		treetest.Must(t, w.Root.Client.Get(t.Context(), client.ObjectKeyFromObject(set), set))
		s := set.Status
		if s.ObservedGeneration != set.Generation || !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) ||
			slices.ContainsFunc([]int32{s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady, s.NumberAvailable}, func(n int32) bool { return n != count }) {
			return fmt.Errorf("its status is %+v", s)
		}
		return nil
	})
}

func podsOf(t *testing.T, server *apitest.Server, set *v1alpha1.DaemonSet) []corev1.Pod {
	var pods corev1.PodList
	treetest.Must(t, server.Client.List(t.Context(), &pods, client.MatchingLabels(set.Spec.Selector.MatchLabels)))
	return pods.Items
}

// running lists the node and image of each pod.
func (w world) running(t *testing.T, set *v1alpha1.DaemonSet) string {
	var found []string
	for _, pod := range slices.Concat(podsOf(t, w.Root, set), podsOf(t, w.Member, set)) {
		node := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
		found = append(found, node+":"+pod.Spec.Containers[0].Image)
	}
	return strings.Join(slices.Sorted(slices.Values(found)), " ")
}

func (w world) testRollout(t *testing.T, set *v1alpha1.DaemonSet) {
	w.await(t, set, "RollingOut", "m: Of 2 pods")
	w.settle(t, set, 3)
	if got := w.running(t, set); got != "a:first b:first own:first" {
		t.Errorf("the pods are %s", got)
	}
	treetest.Change(t, w.Root, set, func() { set.Spec.Template.Raw = template(set.Name, "second", "") })
	w.settle(t, set, 3)
	if got := w.running(t, set); got != "a:second b:second own:second" {
		t.Errorf("it is ready with the pods %s", got)
	}
	made := &appsv1.DaemonSet{ObjectMeta: named(set.Name)}
	treetest.Change(t, w.Member, made, func() { made.Spec.Template.Spec.Containers[0].Image = "edited" })
	treetest.Until(t, w.Member, made, "an edit in the member is undone", func() bool { return made.Spec.Template.Spec.Containers[0].Image == "second" })
	w.settle(t, set, 3)
}

func (w world) testNames(t *testing.T) {
	for name, want := range map[string]string{
		"daemonsets": "daemonset.apps/agent", "daemonset": "daemonset.apps/agent", "ds": "daemonset.apps/agent",
		"kds": "daemonset.kosmos.io/agent", "ksds": "shadowdaemonset.kosmos.io/agent-kosmos-control-cluster-",
	} {
		got, err := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"),
			"--kubeconfig", w.Root.Kubeconfig, "--cache-dir", filepath.Dir(w.Root.Kubeconfig), "get", name, "--output=name").CombinedOutput()
		if err != nil || !strings.HasPrefix(string(got), want) {
			t.Errorf("kubectl get %s gives %s (%v), want %s", name, got, err, want)
		}
	}
}

func (w world) testRefusals(t *testing.T) {
	labels := map[string]string{"whose": "own"}
	for _, server := range []*apitest.Server{w.Root, w.Member} {
		treetest.Must(t, server.Client.Create(t.Context(), &appsv1.DaemonSet{ObjectMeta: named("taken"), Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "own"}}}},
		}}))
	}
	taken := w.add(t, "taken", "")
	w.await(t, taken, "NameTaken", "m: Another", v1alpha1.RootCluster+": Another")
	treetest.Must(t, w.Root.Client.Delete(t.Context(), taken))
	w.await(t, w.add(t, "typo", `"hostNetwrok": true,`), "InvalidTemplate", "hostNetwrok")
	w.await(t, w.add(t, "invalid", `"restartPolicy": "Never",`), "Refused", "restartPolicy")
	for _, server := range []*apitest.Server{w.Root, w.Member} {
		own := &appsv1.DaemonSet{ObjectMeta: named("taken")}
		if treetest.Must(t, server.Client.Get(t.Context(), client.ObjectKeyFromObject(own), own)); own.Generation != 1 || own.Labels != nil {
			t.Errorf("it has been changed: %+v", own)
		}
	}
}

func (w world) testAbsence(t *testing.T, agent *v1alpha1.DaemonSet) {
	treetest.Must(t, w.Root.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: named("gone"), StringData: map[string]string{"key": "value"}}))
	gone, secret := w.add(t, "gone", `"volumes": [{"name": "a", "secret": {"secretName": "gone"}}],`), &corev1.Secret{ObjectMeta: named("gone")}
	w.settle(t, gone, 3)
	treetest.Until(t, w.Member, secret, "the template's Secret is copied", func() bool { return string(secret.Data["key"]) == "value" })
	w.Stop()
	w.Link.Cut()
	w.Run()
	w.await(t, agent, "Unreachable", "m: ")
	treetest.Must(t, w.Root.Client.Delete(t.Context(), gone))
	treetest.Gone(t, w.Root, &appsv1.DaemonSet{ObjectMeta: named("gone")})
	treetest.Change(t, w.Root, agent, func() { agent.Spec.Template.Raw = template(agent.Name, "third", "") })
	made := &appsv1.DaemonSet{ObjectMeta: named("agent")}
	treetest.Until(t, w.Root, made, "the root does not wait for the member", func() bool { return made.Spec.Template.Spec.Containers[0].Image == "third" })
	w.Link.Mend()
	treetest.Gone(t, w.Member, &appsv1.DaemonSet{ObjectMeta: named("gone")})
	treetest.Gone(t, w.Member, secret)
	w.settle(t, agent, 3)

	for _, withdrawn := range []string{"true", "false"} {
		for _, name := range []string{"m-a", "m-b"} {
			cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
			treetest.Change(t, w.Root, cluster, func() { cluster.Annotations = map[string]string{v1alpha1.AnnotationTreeWithdrawn: withdrawn} })
		}
		if withdrawn == "true" {
			treetest.Gone(t, w.Member, &appsv1.DaemonSet{ObjectMeta: named("agent")})
		}
	}
	w.settle(t, agent, 3)

	for i, name := range []string{"m-a", "m-b"} {
		cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
		treetest.Must(t, w.Root.Client.Delete(t.Context(), cluster))
		treetest.Gone(t, w.Root, cluster)
		w.settle(t, agent, int32(2-i))
	}
	treetest.Gone(t, w.Member, &appsv1.DaemonSet{ObjectMeta: named("agent")})
}
