// Package allow decides which namespaces the entries of an allow list admit.
package allow

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Matches tells whether one entry admits a namespace. A nil selector matches nothing.
func Matches(namespace *corev1.Namespace, names []string, selector *metav1.LabelSelector) (bool, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && (slices.Contains(names, namespace.Name) || parsed.Matches(labels.Set(namespace.Labels))), err
}

// Admits takes a selector that is invalid to match nothing.
func Admits(entries []v1alpha1.NamespaceGrant, namespace *corev1.Namespace) bool {
	return slices.ContainsFunc(entries, func(entry v1alpha1.NamespaceGrant) bool {
		matches, _ := Matches(namespace, entry.Namespaces, entry.NamespaceSelector)
		return matches
	})
}

// Check names the first entry of a spec.allow that has an invalid selector.
func Check(entries []v1alpha1.NamespaceGrant) *condition.Obstacle {
	for i, entry := range entries {
		if _, err := metav1.LabelSelectorAsSelector(entry.NamespaceSelector); err != nil {
			return condition.Stalled("InvalidSpec", "spec.allow[%d].namespaceSelector admits nobody: %v", i, err)
		}
	}
	return nil
}
