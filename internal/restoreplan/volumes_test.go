package restoreplan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/restoreplan"
)

func TestApart(t *testing.T) {
	in := func(zones ...string) *corev1.PersistentVolume {
		return &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: zones}}}},
		}}}}
	}
	node := func(zone string, ready corev1.ConditionStatus) corev1.Node {
		return corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{"zone": zone}},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
		}
	}
	nodes := []corev1.Node{node("a", corev1.ConditionTrue), node("b", corev1.ConditionTrue), node("down", corev1.ConditionUnknown)}
	for name, test := range map[string]struct {
		other *corev1.PersistentVolume
		want  bool
	}{
		"the same zone":       {in("a"), false},
		"another zone":        {in("b"), true},
		"both zones":          {in("a", "b"), false},
		"anywhere":            {&corev1.PersistentVolume{}, false},
		"a node that is down": {in("down"), false},
		"a node that is gone": {in("gone"), false},
	} {
		if got := restoreplan.Apart(in("a"), test.other, nodes); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
