package controlplane

import (
	"slices"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const placed = nodePort + `, controlPlane: {placement: {nodeSelector: {zone: a},
	tolerations: [{key: team, value: a}, {key: any, operator: Exists, effect: NoExecute}]}}`

func TestTheSelectorOnlyNarrows(t *testing.T) {
	p := newPlane(t, "t1", placed)
	for nodeLabels, want := range map[string]bool{
		p.NodeLabel + "=,zone=a": true,
		p.NodeLabel + "=,zone=b": false,
		"zone=a":                 false,
		p.NodeLabel + "=,zone=a," + v1alpha1.LabelNodeState + "=free": false,
	} {
		set, err := labels.ConvertSelectorToLabelsMap(nodeLabels)
		must(t, err)
		if got := MayRunOn(p.Tenant, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: set}}); got != want {
			t.Errorf("%s: got %t", nodeLabels, got)
		}
	}
	for name, pod := range pods(t, p) {
		if labels.Set(pod.Spec.NodeSelector).String() != "zone=a" || pod.Spec.Affinity.NodeAffinity == nil {
			t.Errorf("%s has the selector %v and the affinity %v", name, pod.Spec.NodeSelector, pod.Spec.Affinity)
		}
	}
}

func TestToleratesAgreesWithThePods(t *testing.T) {
	p := newPlane(t, "t1", placed)
	all := pods(t, p)
	for _, key := range []string{controlPlaneTaint, "team", "any", "other"} {
		for _, value := range []string{"a", "b"} {
			for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
				taint := corev1.Taint{Key: key, Value: value, Effect: effect}
				got := Tolerates(p.Tenant, &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}})
				for name, pod := range all {
					if got != slices.ContainsFunc(pod.Spec.Tolerations, func(own corev1.Toleration) bool { return own.ToleratesTaint(logr.Discard(), &taint, false) }) {
						t.Errorf("%s: Tolerates says %t, and %s disagrees", taint.ToString(), got, name)
					}
				}
			}
		}
	}
}
