package pods

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// refusalOf tells why a pod is never copied, or returns nil.
func refusalOf(l *leaf.Leaf, pod *corev1.Pod) *condition.Obstacle {
	const keepOff = "Keep it off leaf Nodes with the node affinity `" + v1alpha1.LeafNode + " DoesNotExist`"
	_, allowed := pod.Annotations[v1alpha1.AnnotationDaemonSetAllow]
	owner := metav1.GetControllerOf(pod)
	switch {
	case l.Reserved(pod.Namespace):
		return condition.Stalled("ReservedNamespace", "Pods of the namespace %s do not run in members. %s", pod.Namespace, keepOff)
	case owner != nil && owner.Kind == "DaemonSet" && !allowed:
		return condition.Stalled("DaemonSetPod", "A DaemonSet's pod runs in a member only with the annotation %s. %s", v1alpha1.AnnotationDaemonSetAllow, keepOff)
	case len(pod.Spec.ResourceClaims) > 0:
		return condition.Stalled("Unsupported", "Pods with resourceClaims do not run in members. %s", keepOff)
	}
	for source := range projections(&pod.Spec) {
		if source.ClusterTrustBundle != nil || source.PodCertificate != nil {
			return condition.Stalled("Unsupported", "Pods with a clusterTrustBundle or podCertificate do not run in members, which would fill in their own. %s", keepOff)
		}
	}
	return nil
}

// copyOf returns the pod for the member, before the steps have shaped it.
func (r *runner) copyOf(ctx context.Context, model leaf.Model, original *corev1.Pod) (*corev1.Pod, error) {
	copied := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: original.Namespace, Name: original.Name}, Spec: *original.Spec.DeepCopy()}
	r.carryOver(original, copied, carried{})
	spec := &copied.Spec
	// The root checks the gates. The priority, whose class the member may lack, gives no right to preempt its pods.
	spec.ReadinessGates, spec.EphemeralContainers, spec.Overhead = nil, nil, nil
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = "", nil, nil
	if spec.SchedulerName == "kosmos-scheduler" {
		spec.SchedulerName = ""
	}
	renameRootCA(spec)
	useRootIdentity(r.leaf, original, spec)
	if err := place(spec, model, original.Annotations[v1alpha1.AnnotationClusterSelector]); err != nil {
		return nil, err
	}
	toMember, err := r.leaf.ToMember(ctx)
	if err != nil {
		return nil, err
	}
	return copied, r.root.pointAt(ctx, original, spec, toMember)
}

func (r *runner) mark(original, copied *corev1.Pod) {
	maps.Copy(copied.Labels, r.leaf.Marks())
	copied.Labels[v1alpha1.LabelPod], copied.Labels[v1alpha1.LabelCluster] = "true", r.leaf.Cluster.Name
	copied.Annotations[v1alpha1.AnnotationRootUID], copied.Annotations[v1alpha1.AnnotationLeafNode] = string(original.UID), original.Spec.NodeName
}

// clusterSelector is the content of v1alpha1.AnnotationClusterSelector.
type clusterSelector struct {
	NodeSelector              map[string]string                 `json:"nodeSelector"`
	Affinity                  *corev1.Affinity                  `json:"affinity"`
	Tolerations               []corev1.Toleration               `json:"tolerations"`
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
}

// place replaces the placement that chose the leaf Node with that for the member.
func place(spec *corev1.PodSpec, model leaf.Model, annotation string) error {
	var selector clusterSelector
	if unknown, err := json.UnmarshalStrict([]byte(cmp.Or(annotation, "{}")), &selector); err != nil || len(unknown) > 0 {
		return condition.Stalled("BadClusterSelector", "The annotation %s must be JSON with nodeSelector, affinity, tolerations or topologySpreadConstraints: %v",
			v1alpha1.AnnotationClusterSelector, errors.Join(append(unknown, err)...))
	}
	// Only such a leaf Node has the taints of the member's node.
	if model.Mode == leaf.PerNode {
		spec.Tolerations = slices.DeleteFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == v1alpha1.LeafNode })
	} else {
		spec.NodeName, spec.Tolerations = "", nil
	}
	spec.NodeSelector, spec.Affinity, spec.TopologySpreadConstraints = selector.NodeSelector, selector.Affinity, selector.TopologySpreadConstraints
	spec.Tolerations = append(spec.Tolerations, selector.Tolerations...)
	return nil
}
