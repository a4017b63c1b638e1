package nodes_test

import (
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type world struct{ *treetest.World }

func named(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func group(name string) v1alpha1.LeafModel {
	return v1alpha1.LeafModel{LeafNodeName: name, NodeSelector: v1alpha1.LeafNodeSelector{LabelSelector: metav1.SetAsLabelSelector(map[string]string{"group": name})}}
}

func single(node string) v1alpha1.LeafModel {
	return v1alpha1.LeafModel{NodeSelector: v1alpha1.LeafNodeSelector{NodeName: node}}
}

func tainted(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func podOn(node, name, cpu string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.PodSpec{
		NodeName:   node,
		Containers: []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}}},
	}}
}

func (w world) offers(t *testing.T, node *corev1.Node, cpu string, pods int64) {
	t.Helper()
	treetest.Until(t, w.Root, node, "it offers "+cpu+" CPUs", func() bool {
		return node.Status.Allocatable.Cpu().Equal(resource.MustParse(cpu)) && node.Status.Allocatable.Pods().Value() == pods
	})
}

func (w world) ready(t *testing.T, node *corev1.Node, status corev1.ConditionStatus) {
	t.Helper()
	treetest.Until(t, w.Root, node, "Ready is "+string(status), func() bool { return condition.NodeReady(node).Status == status })
}

func TestLeafNodes(t *testing.T) {
	w := world{treetest.Start(t)}
	w.WithChartRights(t)
	w.Run()
	t.Run("whole cluster", w.wholeCluster)
	for name, test := range map[string]func(*testing.T){
		"groups and their capacity": w.groups, "per node": w.perNode, "name taken": w.nameTaken, "changed models": w.changedModels,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t) })
	}
}

func (w world) wholeCluster(t *testing.T) {
	w.AddNode(t, "a", map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", "role": "vault"})
	master := w.AddNode(t, "b", map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64", "role": "vault"})
	treetest.Change(t, w.Member, master, func() {
		master.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	})
	w.Join(t, "whole")
	cluster, node := w.Await(t, "whole", "Ready"), named("kosmos-whole")
	treetest.Until(t, w.Root, cluster, "it lists its Node", func() bool {
		return slices.Equal(cluster.Status.ClusterTreeStatus.LeafNodeItems, []v1alpha1.LeafNodeItem{{LeafNodeName: node.Name}})
	})
	w.offers(t, node, "4", 110)
	for key, want := range map[string]string{"kosmos.io/node": "true", corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "", "role": ""} {
		if node.Labels[key] != want {
			t.Errorf("the label %s is %q, want %q", key, node.Labels[key], want)
		}
	}
	if node.Annotations["kosmos-io/owned-by-cluster"] != "whole" || node.Annotations["leafNodeMode"] != "one2cluster" || !tainted(node, "kosmos.io/node") ||
		!slices.Equal(node.Status.Addresses, []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}) {
		t.Errorf("the Node is %+v", node)
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: node.Name}}
	treetest.Until(t, w.Root, lease, "the Node has a lease", func() bool { return lease.OwnerReferences[0].UID == node.UID })

	treetest.Change(t, w.Root, node, func() { node.Status.Conditions[0].Status = corev1.ConditionUnknown }, "status")
	w.ready(t, node, corev1.ConditionTrue)
	treetest.Change(t, w.Root, node, func() {
		node.Labels["admin"], node.Spec.Taints = "kept", []corev1.Taint{{Key: "admin", Effect: corev1.TaintEffectNoSchedule}}
		delete(node.Labels, corev1.LabelOSStable)
	})
	treetest.Until(t, w.Root, node, "drift is mended and additions stay", func() bool {
		return tainted(node, "kosmos.io/node") && tainted(node, "admin") && node.Labels["admin"] == "kept" && node.Labels[corev1.LabelOSStable] == "linux"
	})
	first := node.UID
	treetest.Must(t, w.Root.Client.Delete(t.Context(), node))
	treetest.Until(t, w.Root, node, "it is made again", func() bool { return node.UID != first })

	treetest.Must(t, w.Root.Client.Delete(t.Context(), cluster))
	treetest.Gone(t, w.Root, cluster)
	treetest.Gone(t, w.Root, node)
}

func (w world) groups(t *testing.T) {
	first, second := w.AddNode(t, "g1", map[string]string{"group": "gpu"}), w.AddNode(t, "g2", map[string]string{"group": "gpu"})
	w.Join(t, "grouped", treetest.Models(group("gpu"), group("empty")))
	node, empty := named("kosmos-gpu-0"), named("kosmos-empty-1")
	w.offers(t, node, "8", 220)
	w.ready(t, empty, corev1.ConditionFalse)

	// The root's scheduler counts the leaf Node's own pods, so only the member's are taken off.
	treetest.Must(t, w.Root.Client.Create(t.Context(), podOn(node.Name, "from-root", "2")))
	copied := podOn("", "from-root", "2")
	treetest.Until(t, w.Member, copied, "the pod is copied", func() bool { return true })
	treetest.Must(t, w.Member.Client.SubResource("binding").Create(t.Context(), copied, &corev1.Binding{Target: corev1.ObjectReference{Name: "g1"}}))
	own := podOn("g1", "own", "1500m")
	treetest.Must(t, w.Member.Client.Create(t.Context(), own))
	w.offers(t, node, "6500m", 219)
	treetest.Change(t, w.Member, own, func() { own.Status.Phase = corev1.PodSucceeded }, "status")
	w.offers(t, node, "8", 220)

	treetest.Change(t, w.Member, first, func() { first.Status.Conditions[0].Status = corev1.ConditionFalse }, "status")
	w.offers(t, node, "4", 110)
	treetest.Change(t, w.Member, second, func() { second.Spec.Unschedulable = true })
	w.offers(t, node, "0", 0)
	if ready := condition.NodeReady(node); ready.Status != corev1.ConditionTrue {
		t.Errorf("a cordon has made the Node %+v, and the root would evict its pods", ready)
	}
}

func (w world) perNode(t *testing.T) {
	actual := w.AddNode(t, "solo", nil)
	w.Join(t, "nodes", treetest.Models(single("solo")))
	node := named("solo")
	w.offers(t, node, "4", 110)
	treetest.Change(t, w.Member, actual, func() {
		actual.Spec.Unschedulable, actual.Spec.Taints = true, []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	})
	treetest.Until(t, w.Root, node, "taints follow", func() bool { return tainted(node, "gpu") && tainted(node, "kosmos.io/cordoned-in-member") })
	treetest.Change(t, w.Member, actual, func() { actual.Spec.Unschedulable, actual.Spec.Taints = false, nil })
	treetest.Until(t, w.Root, node, "taints go", func() bool { return !tainted(node, "gpu") && !tainted(node, "kosmos.io/cordoned-in-member") })
	treetest.Change(t, w.Member, actual, func() { actual.Status.Conditions[0].Status = corev1.ConditionFalse }, "status")
	w.ready(t, node, corev1.ConditionFalse)
}

func (w world) nameTaken(t *testing.T) {
	own := named("n2")
	treetest.Must(t, w.Root.Client.Create(t.Context(), own))
	created := own.ResourceVersion
	w.AddNode(t, "n2", nil)
	w.AddNode(t, "m3", nil)
	treetest.Must(t, w.Root.Client.Create(t.Context(), &v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: "lent"}}))
	w.Join(t, "clash", treetest.Models(single("n2"), single("lent"), single("m3")))
	cluster := w.Await(t, "clash", "NodeNameTaken")
	if message := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionTreeReady).Message; !strings.Contains(message, "lent, n2") {
		t.Errorf("the message is %q", message)
	}
	w.ready(t, named("m3"), corev1.ConditionTrue)
	treetest.Must(t, w.Root.Client.Delete(t.Context(), cluster))
	treetest.Gone(t, w.Root, cluster)
	treetest.Must(t, w.Root.Client.Get(t.Context(), client.ObjectKeyFromObject(own), own))
	if own.ResourceVersion != created {
		t.Errorf("the root's own Node has been changed: %+v", own)
	}
}

func (w world) changedModels(t *testing.T) {
	w.AddNode(t, "c1", map[string]string{"group": "old"})
	model := group("old")
	model.Labels, model.Taints = map[string]string{"tier": "gold"}, []corev1.Taint{{Key: "tier", Effect: corev1.TaintEffectNoSchedule}}
	cluster, node := w.Join(t, "changing", treetest.Models(model)), named("kosmos-old-0")
	treetest.Until(t, w.Root, node, "it has the model's marks", func() bool { return node.Labels["tier"] == "gold" && tainted(node, "tier") })
	set := func(model v1alpha1.LeafModel) {
		treetest.Change(t, w.Root, cluster, func() { treetest.Models(model)(cluster) })
	}
	set(group("old"))
	treetest.Until(t, w.Root, node, "it loses them", func() bool { return node.Labels["tier"] == "" && !tainted(node, "tier") })

	pod, copied := podOn(node.Name, "resident", "1"), podOn("", "resident", "1")
	treetest.Must(t, w.Root.Client.Create(t.Context(), pod))
	treetest.Until(t, w.Member, copied, "the pod is copied", func() bool { return true })
	set(group("Not A Name"))
	w.Await(t, "changing", "BadLeafModel")
	if treetest.Must(t, w.Root.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)); pod.DeletionTimestamp != nil {
		t.Error("a slip in leafModels has deleted a pod")
	}
	set(group("new"))
	treetest.Gone(t, w.Root, node)
	treetest.Gone(t, w.Root, pod)
	treetest.Gone(t, w.Member, copied)
}
