package globalnode

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestASilentKubeletIsReportedInOneWay(t *testing.T) {
	for _, conditions := range [][]corev1.NodeCondition{
		nil,
		{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Reason: "NodeStatusNeverUpdated", Message: "Kubelet never posted node status."}},
	} {
		err := nodeReady(&corev1.Node{Status: corev1.NodeStatus{Conditions: conditions}}, "the cluster")
		if err == nil || !strings.HasSuffix(err.Error(), "its kubelet has not reported yet") {
			t.Errorf("with %v: got %v", conditions, err)
		}
	}
}
