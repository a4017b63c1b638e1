// Package addons builds the objects inside a tenant that make it a working cluster: kube-proxy, the konnectivity
// agents, DNS, and the rights of the control plane. It does no I/O, and equal input gives equal objects.
package addons

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const namespace = metav1.NamespaceSystem

// Objects returns the add-ons, each after what it depends on.
func Objects(t *tenant.Tenant, access tenant.Access) ([]runtime.ApplyConfiguration, error) {
	proxy, err := kubeProxy(t, access)
	if err != nil {
		return nil, err
	}
	tree, err := treeRights(t)
	if err != nil {
		return nil, err
	}
	return slices.Concat(rights(), cloudRights(t), apiServerServices(t, access), tree, dns(t, access), proxy, tunnel(t, access), localDNS(t)), nil
}

func appLabels(app string) map[string]string { return map[string]string{"k8s-app": app} }

// asRoot returns a pod with no token for a program that needs its capabilities, which Linux passes only to root.
func asRoot() *coreac.PodSpecApplyConfiguration {
	return coreac.PodSpec().WithAutomountServiceAccountToken(false).WithEnableServiceLinks(false).WithSecurityContext(coreac.PodSecurityContext().
		WithRunAsUser(0).WithRunAsGroup(0).WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)))
}

// onEveryMachine runs pod in each machine's own network, so that it works before the pod network does.
func onEveryMachine(name string, pod *coreac.PodSpecApplyConfiguration) *appsac.DaemonSetApplyConfiguration {
	pod.WithHostNetwork(true).WithServiceAccountName(name).WithPriorityClassName("system-node-critical").
		WithNodeSelector(map[string]string{corev1.LabelOSStable: "linux"}).
		WithTolerations(coreac.Toleration().WithOperator(corev1.TolerationOpExists)).
		WithAffinity(coreac.Affinity().WithNodeAffinity(coreac.NodeAffinity().WithRequiredDuringSchedulingIgnoredDuringExecution(
			coreac.NodeSelector().WithNodeSelectorTerms(coreac.NodeSelectorTerm().WithMatchExpressions(podspec.NoLeaf())))))
	return appsac.DaemonSet(name, namespace).WithLabels(appLabels(name)).WithSpec(appsac.DaemonSetSpec().
		WithSelector(podspec.Selector(appLabels(name))).WithRevisionHistoryLimit(2).
		WithUpdateStrategy(appsac.DaemonSetUpdateStrategy().WithType(appsv1.RollingUpdateDaemonSetStrategyType).
			WithRollingUpdate(appsac.RollingUpdateDaemonSet().WithMaxUnavailable(intstr.FromString("25%")))).
		WithTemplate(coreac.PodTemplateSpec().WithLabels(appLabels(name)).WithSpec(pod)))
}

// RollPast lets the DaemonSets among objects roll on the other nodes while some are silent. Kubernetes counts those
// as unavailable, and one would otherwise keep a new address from every machine of a small cluster.
func RollPast(objects []runtime.ApplyConfiguration, nodes []corev1.Node) {
	for _, object := range objects {
		daemonSet, ok := object.(*appsac.DaemonSetApplyConfiguration)
		if !ok {
			continue
		}
		var all, silent int32
		for i := range nodes {
			if labels.SelectorFromValidatedSet(daemonSet.Spec.Template.Spec.NodeSelector).Matches(labels.Set(nodes[i].Labels)) {
				if all++; condition.NodeReady(&nodes[i]).Status == corev1.ConditionUnknown {
					silent++
				}
			}
		}
		if silent > 0 {
			daemonSet.Spec.UpdateStrategy.RollingUpdate.WithMaxUnavailable(intstr.FromInt32(silent + (all+3)/4))
		}
	}
}
