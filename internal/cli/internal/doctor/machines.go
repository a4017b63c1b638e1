package doctor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var pressures = []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable}

// checkMachines compares what the host has lent with what the tenant sees.
func (e *exam) checkMachines(ctx context.Context) []Finding {
	findings := slices.Concat(each(e.cluster.Status.Nodes, func(node v1alpha1.AssignedNode) []Finding { return e.checkLent(ctx, node) })...)
	if lent := meta.FindStatusCondition(e.cluster.Status.Conditions, v1alpha1.ConditionMachinesReady); lent != nil &&
		(lent.Reason == v1alpha1.ReasonInsufficientMachines || lent.Reason == v1alpha1.ReasonInsufficientResources) {
		findings = append(findings, say(Fault, "`kosmosctl node list -o wide` says why each machine cannot be lent", "%s", lent.Message)...)
	}
	if e.api == nil {
		return append(findings, needsAPI()...)
	}
	nodes, err := e.api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return append(findings, unread("the cluster's Nodes", err)...)
	}
	nodes.Items = hostnode.WithoutLeaves(nodes.Items)
	for _, node := range nodes.Items {
		if ready := condition.NodeReady(&node); ready.Status != corev1.ConditionTrue {
			findings = append(findings, say(Fault, kubeletCure(node.Name), "%s is not Ready: %s", node.Name, ready.Message)...)
			continue
		}
		e.ready = append(e.ready, node)
		for _, state := range node.Status.Conditions {
			if slices.Contains(pressures, state.Type) && state.Status == corev1.ConditionTrue {
				findings = append(findings, say(Warning, "See `kubectl describe node "+node.Name+"` in the cluster", "%s has %s: %s", node.Name, state.Type, state.Message)...)
			}
		}
	}
	if len(nodes.Items) == 0 {
		return orFine(findings, "The cluster has none")
	}
	return orFine(findings, "Ready: %s", withHomes(e.ready))
}

func withHomes(nodes []corev1.Node) string {
	all := make([]string, len(nodes))
	for i := range nodes {
		all[i] = nodes[i].Name
		if home := nodes[i].Labels[v1alpha1.LabelHomeCluster]; home != "" && home != v1alpha1.RootCluster {
			all[i] += " (from " + home + ")"
		}
	}
	return condition.Some(all, ", ")
}

func kubeletCure(node string) string {
	return fmt.Sprintf("Check that %s is up, and `systemctl status kubelet` and `journalctl -u kubelet` on it", node)
}

func (e *exam) checkLent(ctx context.Context, node v1alpha1.AssignedNode) []Finding {
	var machine v1alpha1.GlobalNode
	if err := e.host.Get(ctx, client.ObjectKey{Name: node.Name}, &machine); err != nil {
		return unread("the GlobalNode "+node.Name, err)
	}
	return append(e.checkHome(ctx, &machine), e.checkConditions(&machine)...)
}

// checkHome warns of a member that could not take its machine back.
func (e *exam) checkHome(ctx context.Context, machine *v1alpha1.GlobalNode) []Finding {
	name := machine.Spec.HomeCluster
	if name == "" {
		return nil
	}
	var home v1alpha1.Cluster
	// A tenant's owner need not be allowed to see Clusters.
	if err := e.host.Get(ctx, client.ObjectKey{Name: name}, &home); apierrors.IsForbidden(err) {
		return nil
	} else if client.IgnoreNotFound(err) != nil {
		return unread("the Cluster "+name, err)
	}
	if home.Spec.HostOptions.Machines && meta.IsStatusConditionTrue(home.Status.Conditions, v1alpha1.ConditionReady) {
		return nil
	}
	return say(Warning, "See `kubectl describe clusters.kosmos.io "+name+"`", "%s could not go back now: its home, Cluster %s, is not Ready or lends no machines", machine.Name, name)
}

func (e *exam) checkConditions(machine *v1alpha1.GlobalNode) []Finding {
	conditions := machine.Status.Conditions
	report := func(level Level, kind string) []Finding {
		return say(level, "See `kubectl describe globalnode "+machine.Name+"`", "%s: %s", machine.Name, meta.FindStatusCondition(conditions, kind).Message)
	}
	switch {
	case meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionAgentReady):
		return report(Fault, v1alpha1.ConditionAgentReady)
	// The machines of a paused cluster say only that.
	case e.cluster.Spec.Paused || !meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady):
		return nil
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionMoving):
		return report(Warning, v1alpha1.ConditionReady)
	}
	return report(Fault, v1alpha1.ConditionReady)
}
