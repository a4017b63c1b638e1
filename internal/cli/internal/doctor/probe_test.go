package doctor

import (
	"testing"

	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/test/pods"
)

func TestProbeIsRestricted(t *testing.T) {
	pods.Audit(t, probeName, pods.Of(t, coreac.PodTemplateSpec().WithSpec(probe{}.pod("coredns", "n2").Spec)))
}
