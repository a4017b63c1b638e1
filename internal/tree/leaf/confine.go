package leaf

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Terms choose the member's nodes that the leaf Node stands for. Nil means all.
func (m Model) Terms() []corev1.NodeSelectorTerm {
	if m.Mode == PerNode {
		return NodeNamed(m.Name)
	}
	if requirements := m.Requirements(); len(requirements) > 0 {
		return []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}
	}
	return nil
}

// NodeNamed chooses one node.
func NodeNamed(name string) []corev1.NodeSelectorTerm {
	return []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
		{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}},
	}}}
}

// Confine narrows a pod's required node affinity to the nodes that also match one of the terms, if there are any.
func Confine(pod *corev1.PodSpec, terms []corev1.NodeSelectorTerm) {
	if len(terms) == 0 {
		return
	}
	if pod.Affinity == nil {
		pod.Affinity = &corev1.Affinity{}
	}
	if pod.Affinity.NodeAffinity == nil {
		pod.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = (&corev1.NodeSelector{NodeSelectorTerms: terms}).DeepCopy()
		return
	}
	var both []corev1.NodeSelectorTerm
	for _, own := range required.NodeSelectorTerms {
		if len(own.MatchExpressions)+len(own.MatchFields) == 0 { // It matches no node, and must not begin to.
			both = append(both, own)
			continue
		}
		for _, term := range terms {
			both = append(both, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(own.MatchExpressions, term.MatchExpressions),
				MatchFields:      slices.Concat(own.MatchFields, term.MatchFields),
			})
		}
	}
	required.NodeSelectorTerms = both
}
