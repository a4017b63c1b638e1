package controlplane

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const controlPlaneTaint = "node-role.kubernetes.io/control-plane"

var lendableStates = []string{string(v1alpha1.NodeFree), string(v1alpha1.NodeOccupied)}

// Unlent selects the Nodes that are neither lent nor free to be. No control plane runs on the others.
var Unlent = func() labels.Selector {
	rule, err := labels.NewRequirement(v1alpha1.LabelNodeState, selection.NotIn, lendableStates)
	if err != nil {
		panic(err)
	}
	return labels.NewSelector().Add(*rule)
}()

// MayRunOn tells whether the tenant's pods are allowed on node. It agrees with their node affinity and selector.
func MayRunOn(t *tenant.Tenant, node *corev1.Node) bool {
	_, labelled := node.Labels[t.NodeLabel]
	return !hostnode.Leaf(node) && (labelled || t.NodeLabel == "") && Unlent.Matches(labels.Set(node.Labels)) &&
		labels.SelectorFromValidatedSet(t.Settings.Placement.NodeSelector).Matches(labels.Set(node.Labels))
}

// Tolerates tells whether node's taints let a new pod of the tenant in.
func Tolerates(t *tenant.Tenant, node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		tolerated := taint.Effect == corev1.TaintEffectNoSchedule && slices.Contains(toleratedTaints(t), taint.Key)
		return !tolerated && !userTolerates(t, taint) && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
}

func userTolerates(t *tenant.Tenant, taint corev1.Taint) bool {
	return slices.ContainsFunc(t.Settings.Placement.Tolerations, func(user v1alpha1.Toleration) bool {
		return user.Key == taint.Key && (user.Effect == "" || user.Effect == taint.Effect) &&
			(user.Operator == corev1.TolerationOpExists || user.Value == taint.Value)
	})
}

func toleratedTaints(t *tenant.Tenant) []string {
	if t.NodeLabel == "" || t.NodeLabel == controlPlaneTaint {
		return []string{controlPlaneTaint}
	}
	return []string{controlPlaneTaint, t.NodeLabel}
}

func tolerate(key string) *coreac.TolerationApplyConfiguration {
	return coreac.Toleration().WithKey(key).WithOperator(corev1.TolerationOpExists).WithEffect(corev1.TaintEffectNoSchedule)
}

func (p Plane) eligibleNodes() *coreac.NodeSelectorTermApplyConfiguration {
	term := coreac.NodeSelectorTerm().WithMatchExpressions(
		coreac.NodeSelectorRequirement().WithKey(v1alpha1.LabelNodeState).WithOperator(corev1.NodeSelectorOpNotIn).WithValues(lendableStates...), podspec.NoLeaf())
	if p.NodeLabel != "" {
		term.WithMatchExpressions(coreac.NodeSelectorRequirement().WithKey(p.NodeLabel).WithOperator(corev1.NodeSelectorOpExists))
	}
	return term
}

// pinToEntries keeps pod where the tenant's address is. Like a static pod, it stays through a cordon.
func (p Plane) pinToEntries(pod *coreac.PodSpecApplyConfiguration) {
	var terms []*coreac.NodeSelectorTermApplyConfiguration
	for _, node := range p.Access.Nodes() {
		terms = append(terms, p.eligibleNodes().WithMatchFields(
			coreac.NodeSelectorRequirement().WithKey(metav1.ObjectNameField).WithOperator(corev1.NodeSelectorOpIn).WithValues(node)))
	}
	pod.Affinity.WithNodeAffinity(onlyOn(terms...))
	pod.WithTolerations(tolerate(corev1.TaintNodeUnschedulable))
}

func onlyOn(anyOf ...*coreac.NodeSelectorTermApplyConfiguration) *coreac.NodeAffinityApplyConfiguration {
	return coreac.NodeAffinity().WithRequiredDuringSchedulingIgnoredDuringExecution(coreac.NodeSelector().WithNodeSelectorTerms(anyOf...))
}
