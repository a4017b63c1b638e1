package parts

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func said(kind string, status metav1.ConditionStatus, reason string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: "Said of " + reason}
}

// drawn leaves out the column of ages, which is empty.
func drawn(t *testing.T, f *Facts, wide bool) string {
	var text strings.Builder
	if err := f.Tree().Print(&text, wide); err != nil {
		t.Fatal(err)
	}
	_, rows, _ := strings.Cut(regexp.MustCompile(`(?m)(\w) {3,}- +`).ReplaceAllString(text.String(), "$1: "), "\n")
	return rows
}

func TestTree(t *testing.T) {
	vc := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "demo"}, Status: v1alpha1.VirtualClusterStatus{
		Endpoint: "https://demo.test",
		Conditions: []metav1.Condition{
			said("Ready", "False", "PluginFailed"), said("Stalled", "True", "PluginFailed"), said("Novel", "True", "Novelty"), said("BackedUp", "False", "Overdue"),
			said("PluginsReady", "False", "PluginFailed"), said("TunnelReady", "False", "NotChecked"), said("MachinesReady", "False", "Moves"),
			said("EtcdReady", "False", "Members"), said("ExposureReady", "True", "Ready"),
		},
		Datastore:  v1alpha1.DatastoreStatus{Members: []v1alpha1.EtcdMember{{Name: "demo-etcd-0", Healthy: true, Role: v1alpha1.EtcdLeader}, {Name: "demo-etcd-1"}}},
		Nodes:      []v1alpha1.AssignedNode{{Name: "n2"}},
		Plugins:    []v1alpha1.PluginStatus{{Name: "db", State: v1alpha1.PluginFailed, Message: "No such\n\x1b[2Jchart"}},
		Operations: []v1alpha1.Operation{{Kind: v1alpha1.OperationUpgrade, Stage: "Backup", Step: 1, Steps: 5, Subject: "v1 to v2"}},
	}}
	pod := func(name string, condition corev1.PodCondition) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: tenant.NamesOf(vc).PartLabels(tenant.PartEtcd)},
			Spec:       corev1.PodSpec{NodeName: "n1"}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{condition}},
		}
	}
	f := &Facts{
		Cluster: vc,
		Pods: []corev1.Pod{
			pod("demo-etcd-0", corev1.PodCondition{Type: corev1.PodReady, Status: "True"}),
			pod("demo-etcd-1", corev1.PodCondition{Type: corev1.PodScheduled, Status: "False", Message: "no volume"}),
		},
		Machines: []v1alpha1.GlobalNode{{ObjectMeta: metav1.ObjectMeta{Name: "n2"}, Status: v1alpha1.GlobalNodeStatus{Conditions: []metav1.Condition{said("Ready", "False", "Draining")}}}},
	}
	const want = `✗ team/demo: Said of PluginFailed
├── ✓ address: https://demo.test
├── … etcd: Said of Members
│   ├── ✓ demo-etcd-0: Leader
│   └── … demo-etcd-1: It does not answer
│       └── … pod demo-etcd-1: It has no node: no volume
├── … machines: Said of Moves
│   └── … n2: Said of Draining
├── - tunnel: Said of NotChecked
├── ✗ plugins: Said of PluginFailed
│   └── ✗ db: No such [2Jchart
├── ! backups: Said of Overdue
├── ✓ Novel: Said of Novelty
└── … Upgrade: Step 1 of 5, Backup: v1 to v2
`
	if diff := cmp.Diff(want, drawn(t, f, false)); diff != "" {
		t.Error(diff)
	}
	if wide := drawn(t, f, true); !strings.Contains(wide, "✓ pod demo-etcd-0: On n1") {
		t.Errorf("the wide tree is:\n%s", wide)
	}
	vc.Generation++
	if stale := drawn(t, f, false); !strings.Contains(stale, "has not seen the latest spec") || !strings.Contains(stale, "- address") {
		t.Errorf("after an edit the tree is:\n%s", stale)
	}
}

func TestALongListStartsWithWhatWaits(t *testing.T) {
	vc := &v1alpha1.VirtualCluster{Status: v1alpha1.VirtualClusterStatus{Conditions: []metav1.Condition{said("MachinesReady", "False", "Moves")}}}
	for i := range 100 {
		vc.Status.Nodes = append(vc.Status.Nodes, v1alpha1.AssignedNode{Name: fmt.Sprint("n", i), Ready: i != 99})
	}
	f := &Facts{Cluster: vc}
	if table := drawn(t, f, false); !strings.Contains(table, "… n99") || !strings.Contains(table, "and 90 more") {
		t.Errorf("the tree is:\n%s", table)
	}
	if ready := strings.Count(drawn(t, f, true), "✓"); ready != 99 {
		t.Errorf("the wide tree has %d ready machines", ready)
	}
}
