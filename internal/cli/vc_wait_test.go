package cli

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOnlyALastingStallOfThePresentSpecEndsAWait(t *testing.T) {
	var c cluster
	for _, look := range []struct {
		at       time.Duration
		observed int64
		stalled  metav1.ConditionStatus
		wantEnd  bool
	}{
		{0, 1, metav1.ConditionTrue, false},
		{2 * stallGrace, 1, metav1.ConditionTrue, false},
		{3 * stallGrace, 2, metav1.ConditionTrue, false},
		{4 * stallGrace, 2, metav1.ConditionFalse, false},
		{5 * stallGrace, 2, metav1.ConditionTrue, false},
		{6*stallGrace - 1, 2, metav1.ConditionTrue, false},
		{6 * stallGrace, 2, metav1.ConditionTrue, true},
	} {
		vc := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: v1alpha1.VirtualClusterStatus{
			ObservedGeneration: look.observed,
			Conditions:         []metav1.Condition{{Type: v1alpha1.ConditionStalled, Status: look.stalled}},
		}}
		if _, err := c.pending(vc, time.Unix(0, 0).Add(look.at)); (err != nil) != look.wantEnd {
			t.Errorf("look %+v: got error %v", look, err)
		}
	}
}
