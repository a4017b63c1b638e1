package virtualcluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestTheFirstStartEndsWithOneReadyAPIServer(t *testing.T) {
	p := &pass{}
	p.plane.Tenant = &tenant.Tenant{FirstStart: true}
	for _, next := range []struct {
		part  tenant.Part
		ready corev1.ConditionStatus
		want  bool
	}{{tenant.PartEtcd, corev1.ConditionTrue, true}, {tenant.PartAPIServer, corev1.ConditionFalse, true}, {tenant.PartAPIServer, corev1.ConditionTrue, false}} {
		pod := corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: next.ready}}}}
		pod.Labels = map[string]string{v1alpha1.LabelComponent: string(next.part)}
		p.pods = append(p.pods, pod)
		if err := p.endFirstStart(t.Context()); err != nil || p.plane.FirstStart != next.want {
			t.Errorf("after %+v it is %t, %v", next, p.plane.FirstStart, err)
		}
	}
}
