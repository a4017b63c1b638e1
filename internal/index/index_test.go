package index

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOnlyTenantsThatCouldUseAMachineFollowThePool(t *testing.T) {
	prefers := func(name string) v1alpha1.VirtualClusterSpec {
		return v1alpha1.VirtualClusterSpec{PromoteResources: v1alpha1.PromoteResources{NodeInfos: []v1alpha1.NodeInfo{{NodeName: name}}}}
	}
	for name, c := range map[string]struct {
		spec   v1alpha1.VirtualClusterSpec
		reason string
		want   bool
	}{
		"content":                   {reason: "Ready"},
		"its machines move":         {reason: v1alpha1.ReasonWaitingForMachines},
		"it is short":               {reason: v1alpha1.ReasonInsufficientMachines, want: true},
		"has what it prefers":       {spec: prefers("held"), reason: "Ready"},
		"prefers another":           {spec: prefers("other"), reason: "Ready", want: true},
		"prefers one that it loses": {spec: prefers("leaving"), reason: "Ready", want: true},
		"may replace a dead one":    {spec: v1alpha1.VirtualClusterSpec{ReplaceDeadMachinesAfter: &metav1.Duration{}}, reason: v1alpha1.ReasonWaitingForMachines, want: true},
	} {
		cluster := &v1alpha1.VirtualCluster{Spec: c.spec}
		cluster.Status.Nodes = []v1alpha1.AssignedNode{{Name: "held"}, {Name: "leaving", Returning: true}}
		condition.Set(&cluster.Status.Conditions, 0, v1alpha1.ConditionMachinesReady, c.reason == "Ready", c.reason, "")
		if got := lacksMachines(cluster); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
