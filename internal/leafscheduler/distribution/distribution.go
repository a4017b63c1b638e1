// Package distribution decides which term of the distribution policies a pod is under, and which Nodes that admits.
// It does no I/O.
package distribution

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Rule is the term that a pod is under. The zero Rule is for a pod that no policy selects, and admits every Node.
type Rule struct {
	// Policy is a kind and a name.
	Policy string
	Term   v1alpha1.PolicyTerm
}

// A match by prefix ranks between these, by its length.
const (
	noMatch  = 0
	byLabels = 1
	byName   = 1 << 16
)

// choice keeps the best match of the policies that it is offered.
type choice struct {
	Rule
	rank int
}

// For returns the Rule of a pod, given the policies of its namespace and those of the cluster, in any order.
func For(pod *corev1.Pod, namespaced []v1alpha1.DistributionPolicy, clusterWide []v1alpha1.ClusterDistributionPolicy) Rule {
	if OfDaemonSet(pod) {
		return Rule{}
	}
	var best choice
	for i := range namespaced {
		best.offer(pod, "DistributionPolicy "+namespaced[i].Name, &namespaced[i].Spec)
	}
	if best.rank == noMatch {
		for i := range clusterWide {
			best.offer(pod, "ClusterDistributionPolicy "+clusterWide[i].Name, &clusterWide[i].Spec)
		}
	}
	return best.Rule
}

// offer leaves a tie to the policy whose name sorts first, and within that to the earlier selector.
func (c *choice) offer(pod *corev1.Pod, policy string, spec *v1alpha1.DistributionSpec) {
	for _, selector := range spec.ResourceSelectors {
		rank := match(selector, pod)
		if rank == noMatch || rank < c.rank || rank == c.rank && policy >= c.Policy {
			continue
		}
		if i := slices.IndexFunc(spec.PolicyTerms, func(term v1alpha1.PolicyTerm) bool { return term.Name == selector.PolicyName }); i >= 0 {
			*c = choice{Rule{policy, spec.PolicyTerms[i]}, rank}
		}
	}
}

func match(selector v1alpha1.ResourceSelector, pod *corev1.Pod) int {
	switch {
	case selector.Name != "" && selector.Name == pod.Name:
		return byName
	// At admission a generated name is known only by its beginning.
	case selector.NamePrefix != "" && strings.HasPrefix(cmp.Or(pod.Name, pod.GenerateName), selector.NamePrefix):
		return byLabels + len(selector.NamePrefix)
	case selector.LabelSelector != nil:
		// What the CRD lets through and this refuses is a key or value that no pod can have.
		parsed, err := metav1.LabelSelectorAsSelector((*metav1.LabelSelector)(selector.LabelSelector))
		if err == nil && parsed.Matches(labels.Set(pod.Labels)) {
			return byLabels
		}
	}
	return noMatch
}

// OfDaemonSet tells whether a pod is one of those that belong on a given Node, and are under no policy.
func OfDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// Refusal says why the Rule does not admit a Node, in the form that the scheduler counts. It is empty if it does.
func (r Rule) Refusal(node *corev1.Node) string {
	var fault string
	switch nodeType := r.Term.NodeType; {
	case nodeType == v1alpha1.NodeTypeHost && hostnode.Leaf(node):
		fault = "were leaf Nodes, ruled out by"
	case nodeType == v1alpha1.NodeTypeLeaf && !hostnode.Leaf(node):
		fault = "were not leaf Nodes, as required by"
	case nodeType == v1alpha1.NodeTypeAdvanced && !r.satisfiedBy(node):
		fault = "didn't satisfy the advancedTerm in"
	default:
		return ""
	}
	return fmt.Sprintf("node(s) %s term %q of %s", fault, r.Term.Name, r.Policy)
}

func (r Rule) satisfiedBy(node *corev1.Node) bool {
	term := cmp.Or(r.Term.AdvancedTerm, &v1alpha1.AdvancedTerm{})
	return term.NodeName == node.Name ||
		len(term.NodeSelector) > 0 && labels.ValidatedSetSelector(term.NodeSelector).Matches(labels.Set(node.Labels)) ||
		slices.ContainsFunc(r.Tolerations(), func(toleration corev1.Toleration) bool {
			return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
				return toleration.ToleratesTaint(logr.Discard(), &taint, false)
			})
		})
}

// Tolerations are those that a pod needs to reach the Nodes that the Rule admits for their taints.
func (r Rule) Tolerations() []corev1.Toleration {
	if r.Term.AdvancedTerm == nil {
		return nil
	}
	var tolerations []corev1.Toleration
	for _, toleration := range r.Term.AdvancedTerm.Tolerations {
		tolerations = append(tolerations, corev1.Toleration(toleration))
	}
	return tolerations
}
