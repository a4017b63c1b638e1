package parts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cli/internal/podstate"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func readyIf(ready bool) State {
	if ready {
		return Ready
	}
	return Waiting
}

func (f *Facts) pods(of tenant.Part) (parts []Part) {
	for i := range f.Pods {
		pod := &f.Pods[i]
		if pod.Labels[v1alpha1.LabelComponent] != string(of) || podstate.Over(pod) {
			continue
		}
		part := Part{Kind: kindPod, Name: pod.Name, State: Ready, Message: "On " + pod.Spec.NodeName, Since: pod.CreationTimestamp}
		if problem := podstate.Unready(pod); problem != "" {
			part.State, part.Message = Waiting, "It "+problem
		}
		var restarts int32
		for _, container := range pod.Status.ContainerStatuses {
			restarts += container.RestartCount
		}
		if restarts > 0 {
			part.Message += fmt.Sprintf("; restarts: %d", restarts)
		}
		parts = append(parts, part)
	}
	return parts
}

// etcdMembers also has the pods that are no members yet.
func (f *Facts) etcdMembers() (parts []Part) {
	pods := f.pods(tenant.PartEtcd)
	for _, member := range f.Cluster.Status.Datastore.Members {
		part := Part{Kind: "EtcdMember", Name: member.Name, State: readyIf(member.Healthy), Message: "It does not answer"}
		if member.Healthy {
			if part.Message = string(member.Role); member.DatabaseSize != nil {
				part.Message += ", with a database of " + member.DatabaseSize.String()
			}
		}
		if i := slices.IndexFunc(pods, func(pod Part) bool { return pod.Name == member.Name }); i >= 0 {
			part.Parts = []Part{pods[i]}
			pods = slices.Delete(pods, i, i+1)
		}
		parts = append(parts, part)
	}
	return append(parts, pods...)
}

func (f *Facts) controlPlane() []Part {
	return f.deployments(tenant.PartAPIServer, tenant.PartControllerManager, tenant.PartScheduler, tenant.PartTree)
}

// addons has those that run in the host.
func (f *Facts) addons() []Part { return f.deployments(tenant.PartDNS) }

func (f *Facts) deployments(of ...tenant.Part) (parts []Part) {
	for _, component := range of {
		name := tenant.NamesOf(f.Cluster).Workload(component)
		if i := slices.IndexFunc(f.Deployments, func(d appsv1.Deployment) bool { return d.Name == name }); i >= 0 {
			part := describeDeployment(&f.Deployments[i])
			part.Parts = f.pods(component)
			parts = append(parts, part)
		}
	}
	return parts
}

func describeDeployment(deployment *appsv1.Deployment) Part {
	wanted, status := ptr.Deref(deployment.Spec.Replicas, 1), deployment.Status
	part := Part{Kind: "Deployment", Name: deployment.Name, State: readyIf(status.ReadyReplicas >= wanted), Message: fmt.Sprintf("%d of %d ready", status.ReadyReplicas, wanted)}
	if status.UpdatedReplicas < status.Replicas {
		part.State, part.Message = Waiting, fmt.Sprintf("%s, %d up to date", part.Message, status.UpdatedReplicas)
	}
	for _, said := range status.Conditions {
		// As when a quota or admission refuses its pods.
		if said.Type == appsv1.DeploymentReplicaFailure && said.Status == corev1.ConditionTrue {
			part.State, part.Reason, part.Message, part.Since = Stalled, said.Reason, part.Message+": "+said.Message, said.LastTransitionTime
		}
	}
	return part
}

func (f *Facts) machines() (parts []Part) {
	conditions := map[string][]metav1.Condition{}
	for i := range f.Machines {
		conditions[f.Machines[i].Name] = f.Machines[i].Status.Conditions
	}
	for _, node := range f.Cluster.Status.Nodes {
		part := Part{Kind: "GlobalNode", Name: node.Name, State: readyIf(node.Ready && !node.Returning)}
		if said := meta.FindStatusCondition(conditions[node.Name], v1alpha1.ConditionReady); said != nil {
			part.Reason, part.Message, part.Since = said.Reason, said.Message, said.LastTransitionTime
		}
		if node.Returning {
			part.Message = strings.TrimSuffix("On its way back: "+part.Message, ": ")
		}
		if meta.IsStatusConditionTrue(conditions[node.Name], v1alpha1.ConditionQuarantined) {
			part.State = Stalled
		}
		parts = append(parts, part)
	}
	return parts
}

func (f *Facts) plugins() (parts []Part) {
	for _, plugin := range f.Cluster.Status.Plugins {
		part := Part{
			Kind: "Plugin", Name: plugin.Name, State: readyIf(plugin.State == v1alpha1.PluginReady),
			Reason: plugin.Reason, Message: cmp.Or(plugin.Message, plugin.Chart, string(plugin.State)),
		}
		if plugin.State == v1alpha1.PluginFailed {
			part.State = Stalled
		}
		parts = append(parts, part)
	}
	return parts
}
