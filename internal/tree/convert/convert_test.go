package convert_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestPolicies(t *testing.T) {
	w := treetest.Start(t)
	w.WithChartRights(t)
	w.AddNode(t, "inside", map[string]string{"group": "a"})
	w.AddNode(t, "outside", nil)
	w.Join(t, "m", func(c *v1alpha1.Cluster) {
		c.Spec.ClusterTreeOptions.LeafModels = []v1alpha1.LeafModel{{
			LeafNodeName: "a", Labels: map[string]string{"site": "east"},
			NodeSelector: v1alpha1.LeafNodeSelector{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"group": "a"}}},
		}}
	})
	// A policy with no namespace is the cluster's. It matches the pods with its label, and marks them with its name.
	add := func(namespace, name, label string, change func(*v1alpha1.PodConvertPolicySpec)) client.Object {
		named, spec := metav1.ObjectMeta{Namespace: namespace, Name: name}, v1alpha1.PodConvertPolicySpec{
			LabelSelector: metav1.LabelSelector{MatchLabels: map[string]string{label: ""}},
			Converters: &v1alpha1.Converters{NodeSelectorConverter: &v1alpha1.NodeSelectorConverter{
				Conversion: v1alpha1.Conversion{ConvertType: v1alpha1.ConvertAdd}, NodeSelector: map[string]string{"by": name},
			}},
		}
		if change != nil {
			change(&spec)
		}
		var policy client.Object = &v1alpha1.PodConvertPolicy{ObjectMeta: named, Spec: spec}
		if namespace == "" {
			policy = &v1alpha1.ClusterPodConvertPolicy{ObjectMeta: named, Spec: spec}
		}
		treetest.Must(t, w.Root.Client.Create(t.Context(), policy))
		return policy
	}
	treetest.Must(t, w.Root.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "other"}}))
	add("", "z-cluster", "wide", nil)
	add("", "a-west", "wide", func(s *v1alpha1.PodConvertPolicySpec) {
		s.LeafNodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"site": "west"}}
	})
	for _, name := range []string{"c", "b", "d"} {
		add("default", name, "local", func(s *v1alpha1.PodConvertPolicySpec) {
			s.Converters.AffinityConverter = &v1alpha1.AffinityConverter{Conversion: v1alpha1.Conversion{ConvertType: v1alpha1.ConvertRemove}}
			s.Converters.HostAliasesConverter = &v1alpha1.HostAliasesConverter{
				Conversion: v1alpha1.Conversion{ConvertType: v1alpha1.ConvertAdd}, HostAliases: []corev1.HostAlias{{IP: "192.0.2.1", Hostnames: []string{"a"}}},
			}
		})
	}
	pinning := add("default", "pinning", "pinned", func(s *v1alpha1.PodConvertPolicySpec) {
		s.Converters.NodeNameConverter = &v1alpha1.NodeNameConverter{Conversion: v1alpha1.Conversion{ConvertType: v1alpha1.ConvertAdd}, NodeName: "outside"}
	}).(*v1alpha1.PodConvertPolicy)
	w.Run()

	run := func(t *testing.T, namespace, name string, labels map[string]string) (original, copied *corev1.Pod) {
		named := metav1.ObjectMeta{Namespace: namespace, Name: name}
		original = &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{NodeName: "kosmos-a-0", Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
		original.Labels = labels
		treetest.Must(t, w.Root.Client.Create(t.Context(), original))
		return original, &corev1.Pod{ObjectMeta: named}
	}
	for name, c := range map[string]struct {
		namespace string
		labels    map[string]string
		want      string
	}{
		"cluster-policy-wins":              {"default", map[string]string{"wide": "", "local": ""}, "z-cluster"},
		"cluster-policy-in-any-namespace":  {"other", map[string]string{"wide": ""}, "z-cluster"},
		"first-by-name-if-none-of-cluster": {"default", map[string]string{"local": ""}, "b"},
		"none-from-another-namespace":      {"other", map[string]string{"local": ""}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			original, copied := run(t, c.namespace, name, c.labels)
			treetest.Until(t, w.Member, copied, "the pod is copied", func() bool { return true })
			if got := copied.Annotations[v1alpha1.AnnotationConvertPolicy]; got != c.want || copied.Spec.NodeSelector["by"] != c.want || (copied.Spec.HostAliases != nil) != (c.want == "b") {
				t.Errorf("the copy is converted by %q, want only %q: %+v", got, c.want, copied.Spec)
			}
			if copied.Spec.Affinity == nil {
				t.Error("the copy can leave its group")
			}
			treetest.Must(t, w.Root.Client.Get(t.Context(), client.ObjectKeyFromObject(original), original))
			if original.Spec.NodeSelector != nil || original.Annotations[v1alpha1.AnnotationConvertPolicy] != "" {
				t.Errorf("the root's pod has changed: %+v", original)
			}
		})
	}
	t.Run("a node outside the leaf Node is refused", func(t *testing.T) {
		original, copied := run(t, "default", "pinned", map[string]string{"pinned": ""})
		treetest.Until(t, w.Root, original, "the pod names the policy", func() bool {
			return original.Status.Reason == "InvalidConvertPolicy" && strings.Contains(original.Status.Message, "PodConvertPolicy pinning")
		})
		treetest.Gone(t, w.Member, copied)
		treetest.Change(t, w.Root, pinning, func() { pinning.Spec.Converters.NodeNameConverter.NodeName = "inside" })
		treetest.Until(t, w.Member, copied, "the pod runs once the policy is mended", func() bool { return copied.Spec.NodeName == "inside" })
	})
}
