package leaf

import (
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestModelsHaveKosmosNames(t *testing.T) {
	group := func(name string) v1alpha1.LeafModel {
		return v1alpha1.LeafModel{LeafNodeName: name, NodeSelector: v1alpha1.LeafNodeSelector{LabelSelector: &metav1.LabelSelector{}}}
	}
	node := v1alpha1.LeafModel{NodeSelector: v1alpha1.LeafNodeSelector{NodeName: "n2"}}
	long := strings.Repeat("x", 55)
	for _, test := range []struct {
		entries      []v1alpha1.LeafModel
		names, fault string
	}{
		{nil, "kosmos-east", ""},
		{[]v1alpha1.LeafModel{{LeafNodeName: "unused"}}, "kosmos-east", ""},
		{[]v1alpha1.LeafModel{group("a"), group("a")}, "kosmos-a-0 kosmos-a-1", ""},
		{[]v1alpha1.LeafModel{group(long), group(long)}, "kosmos-" + long, "leafModels[1] is a second entry"},
		{[]v1alpha1.LeafModel{node, group("a")}, "n2", "leafModels[1] has another kind"},
		{[]v1alpha1.LeafModel{group("A b")}, "", "a Node cannot have"},
	} {
		models, faults := Models(&v1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: "east"}, Spec: v1alpha1.ClusterSpec{ClusterTreeOptions: &v1alpha1.ClusterTreeOptions{LeafModels: test.entries}},
		})
		names, fault := strings.Join(slices.Sorted(maps.Keys(models)), " "), strings.Join(faults, "; ")
		if names != test.names || !strings.Contains(fault, test.fault) || (fault == "") != (test.fault == "") {
			t.Errorf("%+v gives %q and %q, want %q and %q", test.entries, names, fault, test.names, test.fault)
		}
	}
}
