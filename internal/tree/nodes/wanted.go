package nodes

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// annotationReported digests what was last reported, which shows that something has to be taken away.
	annotationReported = "kosmos.io/reported"
	// annotationTaints lists the taints that were set here, so that those of others are left alone.
	annotationTaints = "kosmos.io/leaf-taints"
	// taintCordoned stands for the member's cordon. The leaf Node's own is for the root's admin.
	taintCordoned = "kosmos.io/cordoned-in-member"
)

var (
	leafTaint     = corev1.Taint{Key: v1alpha1.LeafNode, Value: "true", Effect: corev1.TaintEffectNoSchedule}
	retiringTaint = corev1.Taint{Key: "kosmos.io/retiring", Effect: corev1.TaintEffectNoSchedule}
)

// inherited are the labels that a leaf Node has if all its nodes agree. With any label, a member's admin could attract
// pods that are meant for the root's own nodes.
var inherited = []string{corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelTopologyRegion, corev1.LabelTopologyZone, corev1.LabelInstanceTypeStable}

func (k *keeper) wanted(model leaf.Model, member *inventory) *corev1.Node {
	covered, cluster := member.coveredBy(model), k.leaf.Cluster.Name
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: model.Name, Labels: labelsOf(cluster, model, covered),
		Annotations: map[string]string{v1alpha1.AnnotationOwnedByCluster: cluster, v1alpha1.AnnotationLeafMode: string(model.Mode)},
	}}
	node.Spec.Taints = append([]corev1.Taint{leafTaint}, model.Taints...)

	status := &node.Status
	status.DaemonEndpoints.KubeletEndpoint.Port = k.kubelet.Port
	if k.kubelet.Address.Address != "" {
		status.Addresses = []corev1.NodeAddress{k.kubelet.Address}
	}
	status.NodeInfo = corev1.NodeSystemInfo{OperatingSystem: node.Labels[corev1.LabelOSStable], Architecture: node.Labels[corev1.LabelArchStable]}
	if len(covered) > 0 {
		status.NodeInfo.KubeletVersion = covered[0].Status.NodeInfo.KubeletVersion
	}
	if model.Mode == leaf.PerNode && len(covered) == 1 {
		mirror(node, covered[0])
	} else {
		usable := slices.DeleteFunc(slices.Clone(covered), func(node *corev1.Node) bool { return !takesPods(node) })
		status.Conditions, covered = summary(cluster, covered), usable
	}
	status.Capacity, status.Allocatable = member.room(model.Name, covered)

	reported, _ := json.Marshal(corev1.Node{ObjectMeta: node.ObjectMeta, Status: node.Status}) // It came from JSON.
	node.Annotations[annotationReported] = checksum.Of(reported)
	return node
}

func labelsOf(cluster string, model leaf.Model, covered []*corev1.Node) map[string]string {
	labels := map[string]string{
		"type": "virtual-kubelet", "kubernetes.io/role": "agent", corev1.LabelNodeExcludeBalancers: "true",
		corev1.LabelHostname: strings.TrimRight(model.Name[:min(len(model.Name), 63)], "-."),
	}
	for _, key := range inherited {
		if len(covered) == 0 {
			break
		}
		value := covered[0].Labels[key]
		if value != "" && !slices.ContainsFunc(covered, func(node *corev1.Node) bool { return node.Labels[key] != value }) {
			labels[key] = value
		}
	}
	maps.Copy(labels, model.Labels)
	labels[v1alpha1.LeafNode], labels[v1alpha1.LabelCluster] = "true", cluster
	return labels
}

// mirror gives node the state of the member's one.
func mirror(node, actual *corev1.Node) {
	node.Status.NodeInfo = *actual.Status.NodeInfo.DeepCopy()
	for _, c := range actual.Status.Conditions {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: condition.Clip(c.Message, 1000)})
	}
	if condition.NodeReady(actual).Type == "" {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "NoReadyNode", Message: "The member's node has not reported yet",
		})
	}
	for _, taint := range actual.Spec.Taints {
		// The root derives these from the conditions, and would take off any that it has not derived.
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			node.Spec.Taints = append(node.Spec.Taints, *taint.DeepCopy())
		}
	}
	if actual.Spec.Unschedulable {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: taintCordoned, Effect: corev1.TaintEffectNoSchedule})
	}
}

// summary is Ready while any node is, even a cordoned one: the root evicts the pods of a Node that is not.
func summary(cluster string, covered []*corev1.Node) []corev1.NodeCondition {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "MemberReady", Message: fmt.Sprintf("The cluster %s answers", cluster)}
	if !slices.ContainsFunc(covered, hostnode.Ready) {
		ready.Status, ready.Reason = corev1.ConditionFalse, "NoReadyNode"
		ready.Message = fmt.Sprintf("This Node stands for %d nodes of the cluster %s, of which none is Ready", len(covered), cluster)
	}
	conditions := []corev1.NodeCondition{ready}
	// The root sets these to Unknown in an outage, whether or not they were there.
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		conditions = append(conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse, Reason: "LeftToMember", Message: "The member avoids its nodes that are under pressure"})
	}
	return conditions
}

func sameState(a corev1.NodeCondition) func(corev1.NodeCondition) bool {
	return func(b corev1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status }
}

func keepTransitionTimes(wanted, node *corev1.Node) {
	for i, c := range wanted.Status.Conditions {
		since := metav1.Now()
		if at := slices.IndexFunc(node.Status.Conditions, sameState(c)); at >= 0 && !node.Status.Conditions[at].LastTransitionTime.IsZero() {
			since = node.Status.Conditions[at].LastTransitionTime
		}
		wanted.Status.Conditions[i].LastTransitionTime = since
	}
}

// shows tells whether node has all that is wanted, but for the taints. Others may have added to it.
func shows(node, wanted *corev1.Node) bool {
	has := equality.Semantic.DeepDerivative
	return has(wanted.Labels, node.Labels) && has(wanted.Annotations, node.Annotations) &&
		has(wanted.Status.Allocatable, node.Status.Allocatable) && has(wanted.Status.Addresses, node.Status.Addresses) &&
		!slices.ContainsFunc(wanted.Status.Conditions, func(c corev1.NodeCondition) bool {
			return !slices.ContainsFunc(node.Status.Conditions, sameState(c))
		})
}

// setTaints replaces the taints that it has set before. Of two with one key and effect, the first counts.
func setTaints(node *corev1.Node, wanted []corev1.Taint) {
	identity := func(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }
	var ours []string
	for _, taint := range wanted {
		if slices.Contains(ours, identity(taint)) {
			continue
		}
		ours = append(ours, identity(taint))
		if at := slices.IndexFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }); at >= 0 {
			node.Spec.Taints[at].Value = taint.Value
		} else {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	before := strings.Split(node.Annotations[annotationTaints], ",")
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.Contains(before, identity(taint)) && !slices.Contains(ours, identity(taint))
	})
	node.Annotations[annotationTaints] = strings.Join(ours, ",")
}
