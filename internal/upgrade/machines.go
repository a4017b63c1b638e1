package upgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ReasonRestarting is that of KubeletUpgrading from the order to run a kubelet until its Node is Ready with it.
const ReasonRestarting = "Restarting"

// Machine is a lent machine, as an upgrade sees it.
type Machine struct {
	Name string
	v1alpha1.TenantKubelet
	// OldAgent tells that its node-agent cannot replace the kubelet.
	OldAgent bool
	// Down says why it is not a Ready Node, and is empty if it is one.
	Down string
	// Step is its condition KubeletUpgrading, if it has that.
	Step *metav1.Condition
}

// Machines returns those of a tenant's that stay with it.
func Machines(held []v1alpha1.GlobalNode) []Machine {
	var machines []Machine
	for i := range held {
		if !held[i].Spec.Returning {
			machines = append(machines, machineOf(&held[i]))
		}
	}
	return machines
}

func machineOf(held *v1alpha1.GlobalNode) Machine {
	status := held.Status
	m := Machine{Name: held.Name, Step: meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionKubeletUpgrading)}
	if status.TenantKubelet != nil {
		m.TenantKubelet, m.OldAgent = *status.TenantKubelet, status.TenantKubelet.Architecture == ""
	}
	m.Version = cmp.Or(m.Version, status.KubeletVersion)
	switch ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); {
	case ready != nil && ready.Status != metav1.ConditionTrue:
		m.Down = cmp.Or(ready.Message, ready.Reason)
	case ready == nil || status.TenantKubelet == nil:
		m.Down = "It has not joined yet"
	}
	return m
}

// Behind tells that the machine's kubelet is older than a version. A newer one is never replaced.
func (m Machine) Behind(to string) bool { return Older(m.Version, to) }

// Done tells that an upgrade has no more to do on the machine.
func (m Machine) Done(to string) bool { return !m.Behind(to) && m.Step == nil }

// Failed tells that the machine cannot get its kubelet until somebody sees to it.
func (m Machine) Failed() bool { return m.Step != nil && m.Step.Reason == v1alpha1.ReasonKubeletFailed }

// touched tells that the machine may have been drained, or may have started the new kubelet.
func (m Machine) touched(to string) bool {
	return m.Downloaded == to || !m.Behind(to) || m.Step != nil && m.Step.Reason == ReasonRestarting
}

// Scouts returns a machine of each architecture, to try the download before anything changes.
func Scouts(machines []Machine, to string) []Machine {
	var scouts []Machine
	for _, m := range machines {
		if m.Behind(to) && m.Down == "" && !slices.ContainsFunc(scouts, func(scout Machine) bool { return scout.Architecture == m.Architecture }) {
			scouts = append(scouts, m)
		}
	}
	return scouts
}

// Turn returns the machine that is to get its kubelet now, given whose turn it was. One that is down is passed over,
// unless the upgrade may be the cause: that would bring the others down too.
func Turn(machines []Machine, to string, before []string) (Machine, bool) {
	i := slices.IndexFunc(machines, func(m Machine) bool {
		return slices.Contains(before, m.Name) && !m.Done(to) && (m.Down == "" || m.touched(to))
	})
	if i < 0 {
		i = slices.IndexFunc(machines, func(m Machine) bool { return !m.Done(to) && m.Down == "" })
	}
	if i < 0 {
		return Machine{}, false
	}
	return machines[i], true
}

// OldAgentCure completes a sentence about a node-agent.
const OldAgentCure = "is too old to replace the kubelet; update it with `kosmosctl join token`, or set spec.upgrade.kubelets to Never"

// Blockers say which machines keep a tenant from a version, each with its cure. others are the kubelets of the tenant's
// Nodes, by name; those of lent machines may be among them.
func Blockers(machines []Machine, others map[string]string, to string, policy v1alpha1.KubeletPolicy) []string {
	var blockers []string
	tooOld := func(name, kubelet, cure string) {
		if kubelet != "" && Older(kubelet, to) && !tenant.Serves(to, kubelet) {
			blockers = append(blockers, fmt.Sprintf("The kubelet %.64s of %s would be more than %d minor versions behind %s; %s", kubelet, name, tenant.MaxKubeletSkew, to, cure))
		}
	}
	for _, m := range machines {
		tooOld(m.Name, m.Version, "give the machine back, or first set spec.upgrade.kubelets to Always at the present version")
		if m.OldAgent && m.Behind(to) && policy != v1alpha1.KubeletsNever {
			blockers = append(blockers, fmt.Sprintf("The node-agent of %s %s", m.Name, OldAgentCure))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if !slices.ContainsFunc(machines, func(m Machine) bool { return m.Name == name }) {
			tooOld(name, others[name], "upgrade it, or delete its Node")
		}
	}
	return blockers
}
