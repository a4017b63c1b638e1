package parts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// State is how a Part is.
type State string

// The states.
const (
	Ready State = "Ready"
	// Waiting should pass by itself, and Stalled needs a person.
	Waiting State = "Waiting"
	Stalled State = "Stalled"
	// Warning does not keep the cluster from being ready.
	Warning State = "Warning"
	// Unchecked tells that the operator does not look at it now, or has not since the spec changed.
	Unchecked State = "Unchecked"
)

// The kinds of Part.
const (
	kindCondition = "Condition"
	kindPod       = "Pod"
)

// Tree is what kosmosctl prints. Its fields are kept as those of the API are.
type Tree struct {
	Namespace string `json:"namespace"`
	Part
	// Unread says what is missing from the tree, and why.
	Unread []string `json:"unread,omitempty"`
}

// Part is the cluster, one of its conditions or operations, or an object that a condition depends on.
type Part struct {
	Kind    string      `json:"kind"`
	Name    string      `json:"name"`
	State   State       `json:"state"`
	Reason  string      `json:"reason,omitempty"`
	Message string      `json:"message,omitempty"`
	Since   metav1.Time `json:"since,omitzero"`
	Parts   []Part      `json:"parts,omitempty"`
}

// branch is a condition.
type branch struct {
	condition, title string
	// aside tells that Ready does not count it.
	aside bool
	// parts and detail may be nil. What detail returns, if anything, is said of a condition that holds.
	parts  func(*Facts) []Part
	detail func(*v1alpha1.VirtualClusterStatus) string
}

// branches has each after those that it depends on.
var branches = []branch{
	{condition: v1alpha1.ConditionExposureReady, title: "address", detail: func(s *v1alpha1.VirtualClusterStatus) string { return s.Endpoint }},
	{condition: v1alpha1.ConditionEtcdReady, title: "etcd", parts: (*Facts).etcdMembers},
	{condition: v1alpha1.ConditionControlPlaneReady, title: "control plane", parts: (*Facts).controlPlane},
	{condition: v1alpha1.ConditionCloudReady, title: "cloud"},
	{condition: v1alpha1.ConditionMachinesReady, title: "machines", parts: (*Facts).machines, detail: machineCount},
	{condition: v1alpha1.ConditionAddonsReady, title: "add-ons", parts: (*Facts).addons},
	{condition: v1alpha1.ConditionTunnelReady, title: "tunnel"},
	{condition: v1alpha1.ConditionPluginsReady, title: "plugins", parts: (*Facts).plugins},
	{condition: v1alpha1.ConditionCertificatesReady, title: "certificates", detail: firstExpiry},
	{condition: v1alpha1.ConditionUpToDate, title: "version", detail: func(s *v1alpha1.VirtualClusterStatus) string { return s.KubernetesVersion }},
	{condition: v1alpha1.ConditionMigrated, title: "host"},
	{condition: v1alpha1.ConditionAsleep, title: "sleep"},
	{condition: v1alpha1.ConditionBackedUp, title: "backups", aside: true},
	{condition: v1alpha1.ConditionSharded, title: "shard", aside: true},
	{condition: v1alpha1.ConditionUpdateWithheld, title: "withheld update", aside: true},
}

var summaries = []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled}

func branchOf(condition string) (_ branch, known bool) {
	if i := slices.IndexFunc(branches, func(b branch) bool { return b.condition == condition }); i >= 0 {
		return branches[i], true
	}
	return branch{condition: condition, title: condition}, false
}

func machineCount(status *v1alpha1.VirtualClusterStatus) string {
	if status.ReadyNodes == "" {
		return ""
	}
	return strings.Replace(status.ReadyNodes, "/", " of ", 1) + " ready"
}

func firstExpiry(status *v1alpha1.VirtualClusterStatus) string {
	if end := status.Certificates.ExpiryTime; end != nil {
		return "The first ends on " + end.UTC().Format(time.DateOnly)
	}
	return ""
}

// Tree has a branch for each of the cluster's conditions and operations.
func (f *Facts) Tree() Tree {
	vc := f.Cluster
	root := Part{State: Waiting, Message: "The operator has not seen it yet", Since: vc.CreationTimestamp}
	if ready := meta.FindStatusCondition(vc.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		root = f.reported(branch{}, ready)
		if vc.Status.ObservedGeneration != vc.Generation {
			root = Part{State: Waiting, Message: "The operator has not seen the latest spec"}
		}
	}
	root.Kind, root.Name = "VirtualCluster", vc.Name
	for _, b := range branches {
		if said := meta.FindStatusCondition(vc.Status.Conditions, b.condition); said != nil {
			root.Parts = append(root.Parts, f.reported(b, said))
		}
	}
	// A newer operator may report more.
	for _, said := range vc.Status.Conditions {
		if b, known := branchOf(said.Type); !known && !slices.Contains(summaries, said.Type) {
			root.Parts = append(root.Parts, f.reported(b, &said))
		}
	}
	for _, operation := range vc.Status.Operations {
		root.Parts = append(root.Parts, Part{
			Kind: "Operation", Name: string(operation.Kind), State: Waiting, Reason: operation.Stage, Since: operation.StageTime,
			Message: strings.TrimSuffix(fmt.Sprintf("Step %d of %d, %s: %s", operation.Step, operation.Steps, operation.Stage, operation.Subject), ": "),
		})
	}
	return Tree{Namespace: vc.Namespace, Part: root, Unread: f.Unread}
}

func (f *Facts) reported(b branch, said *metav1.Condition) Part {
	part := Part{Kind: kindCondition, Name: said.Type, State: f.stateOf(b, said), Reason: said.Reason, Message: said.Message, Since: said.LastTransitionTime}
	if part.State == Ready && b.detail != nil {
		part.Message = cmp.Or(b.detail(&f.Cluster.Status), part.Message)
	}
	// What the status holds of a sleeper's parts is from when it was awake.
	if b.parts != nil && said.Reason != v1alpha1.ConditionAsleep {
		part.Parts = b.parts(f)
	}
	return part
}

func (f *Facts) stateOf(b branch, said *metav1.Condition) State {
	stalled := meta.FindStatusCondition(f.Cluster.Status.Conditions, v1alpha1.ConditionStalled)
	switch {
	case said.ObservedGeneration != f.Cluster.Generation || said.Status == metav1.ConditionUnknown:
		return Unchecked
	case said.Status == metav1.ConditionTrue && said.Type != v1alpha1.ConditionUpdateWithheld:
		return Ready
	case said.Reason == v1alpha1.ReasonNotChecked || said.Reason == v1alpha1.ConditionAsleep:
		return Unchecked
	case b.aside:
		return Warning
	case stalled != nil && stalled.Reason == said.Reason:
		return Stalled
	}
	return Waiting
}
