package leaf

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Mode is how a member is divided into leaf Nodes. The values are those of v1alpha1.AnnotationLeafMode.
type Mode string

// The modes.
const (
	WholeCluster Mode = "one2cluster"
	PerNode      Mode = "one2node"
	PerGroup     Mode = "one2party"
)

// Model is one leaf Node, and the member's nodes that it stands for.
type Model struct {
	// Name is the leaf Node's. With PerNode it is also that of the member's node.
	Name   string
	Mode   Mode
	Labels map[string]string
	Taints []corev1.Taint

	group labels.Selector
}

// Covers tells whether the leaf Node stands for a node of the member.
func (m Model) Covers(node *corev1.Node) bool {
	if m.Mode == PerNode {
		return node.Name == m.Name
	}
	return m.group == nil || m.group.Matches(labels.Set(node.Labels))
}

// Requirements keep a pod of the member within a group. The other modes have none.
func (m Model) Requirements() []corev1.NodeSelectorRequirement {
	if m.group == nil {
		return nil
	}
	operators := map[selection.Operator]corev1.NodeSelectorOperator{
		selection.Equals: corev1.NodeSelectorOpIn, selection.In: corev1.NodeSelectorOpIn, selection.NotIn: corev1.NodeSelectorOpNotIn,
		selection.Exists: corev1.NodeSelectorOpExists, selection.DoesNotExist: corev1.NodeSelectorOpDoesNotExist,
	}
	var converted []corev1.NodeSelectorRequirement
	requirements, _ := m.group.Requirements()
	for _, r := range requirements {
		converted = append(converted, corev1.NodeSelectorRequirement{Key: r.Key(), Operator: operators[r.Operator()], Values: r.ValuesUnsorted()})
	}
	return converted
}

// Models returns a Cluster's leaf Nodes by name, and what is wrong with the entries of leafModels that it leaves out.
func Models(cluster *v1alpha1.Cluster) (models map[string]Model, faults []string) {
	entries := []v1alpha1.LeafModel{{}}
	if tree := cluster.Spec.ClusterTreeOptions; tree != nil && len(tree.LeafModels) > 0 {
		entries = tree.LeafModels
	}
	models = map[string]Model{}
	for i, entry := range entries {
		model, err := modelOf(cluster.Name, i, entry)
		_, taken := models[model.Name]
		switch {
		case err != nil:
			faults = append(faults, fmt.Sprintf("leafModels[%d] %v", i, err))
		case model.Mode != modeOf(entries[0]):
			faults = append(faults, fmt.Sprintf("leafModels[%d] has another kind of nodeSelector than the first entry, which decides the mode", i))
		case taken:
			faults = append(faults, fmt.Sprintf("leafModels[%d] is a second entry for the Node %s", i, model.Name))
		default:
			models[model.Name] = model
		}
	}
	return models, faults
}

func modeOf(entry v1alpha1.LeafModel) Mode {
	switch {
	case entry.NodeSelector.NodeName != "":
		return PerNode
	case entry.NodeSelector.LabelSelector != nil:
		return PerGroup
	}
	return WholeCluster
}

func modelOf(cluster string, index int, entry v1alpha1.LeafModel) (model Model, err error) {
	model = Model{Name: cut("kosmos-" + cluster), Mode: modeOf(entry), Labels: entry.Labels, Taints: entry.Taints}
	switch model.Mode {
	case PerNode:
		if model.Name = entry.NodeSelector.NodeName; entry.NodeSelector.LabelSelector != nil {
			return model, fmt.Errorf("has both the nodeName %s and a labelSelector", model.Name)
		}
	case PerGroup:
		model.Name = cut(fmt.Sprintf("kosmos-%s-%d", entry.LeafNodeName, index))
		if model.group, err = metav1.LabelSelectorAsSelector(entry.NodeSelector.LabelSelector); err != nil {
			return model, fmt.Errorf("has a bad labelSelector: %w", err)
		}
	}
	if len(validation.IsDNS1123Subdomain(model.Name)) > 0 {
		return model, fmt.Errorf("gives the name %q, which a Node cannot have", model.Name)
	}
	return model, nil
}

func cut(name string) string {
	return strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-.")
}
