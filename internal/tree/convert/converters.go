package convert

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// convert uses the converters up. The pod stays on the nodes that its leaf Node stands for, whose room the root counted.
func convert(converters *v1alpha1.Converters, pod *corev1.PodSpec, model leaf.Model) {
	if c := converters.SchedulerNameConverter; c != nil {
		change(c.Conversion, &pod.SchedulerName, c.SchedulerName, pod.SchedulerName == "" || pod.SchedulerName == corev1.DefaultSchedulerName)
	}
	if c := converters.NodeSelectorConverter; c != nil {
		change(c.Conversion, &pod.NodeSelector, c.NodeSelector, len(pod.NodeSelector) == 0)
	}
	if c := converters.TolerationConverter; c != nil {
		convertTolerations(c, pod)
	}
	if c := converters.TopologySpreadConstraintsConverter; c != nil {
		change(c.Conversion, &pod.TopologySpreadConstraints, c.TopologySpreadConstraints, len(pod.TopologySpreadConstraints) == 0)
	}
	if c := converters.HostAliasesConverter; c != nil {
		change(c.Conversion, &pod.HostAliases, c.HostAliases, len(pod.HostAliases) == 0)
	}
	if c := converters.AffinityConverter; c != nil {
		change(c.Conversion, &pod.Affinity, c.Affinity, pod.Affinity == nil || *pod.Affinity == corev1.Affinity{})
	}
	if c := converters.NodeNameConverter; c != nil {
		if change(c.Conversion, &pod.NodeName, c.NodeName, pod.NodeName == ""); pod.NodeName == "" && model.Mode == leaf.PerNode {
			leaf.Confine(pod, model.Terms())
		}
	}
}

func change[T any](how v1alpha1.Conversion, field *T, value T, podHasNone bool) {
	switch {
	case how.ConvertType == v1alpha1.ConvertRemove:
		*field = *new(T)
	case how.ConvertType == v1alpha1.ConvertReplace || podHasNone:
		*field = value
	}
}

// convertTolerations does not count those that Kubernetes gives every pod, or add would never do anything.
func convertTolerations(c *v1alpha1.TolerationConverter, pod *corev1.PodSpec) {
	chosen := func(t corev1.Toleration) bool {
		return t.Key != corev1.TaintNodeNotReady && t.Key != corev1.TaintNodeUnreachable
	}
	value := c.Tolerations
	if c.ConvertType == v1alpha1.ConvertAdd {
		value = slices.Concat(value, slices.DeleteFunc(slices.Clone(pod.Tolerations), func(given corev1.Toleration) bool {
			return slices.ContainsFunc(c.Tolerations, func(t corev1.Toleration) bool { return t.Key == given.Key })
		}))
	}
	change(c.Conversion, &pod.Tolerations, value, !slices.ContainsFunc(pod.Tolerations, chosen))
}
