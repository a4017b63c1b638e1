package controlplane

import (
	"testing"

	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestOnlyTheFirstAPIServerGetsClientsBeforeItIsReady(t *testing.T) {
	for served, want := range map[string]bool{"": true, "v1.34.3": false} {
		cluster := tenanttest.Cluster(t, "a", "")
		cluster.Status.KubernetesVersion = served
		one, err := tenant.New(cluster)
		must(t, err)
		if got := ptr.Deref(DualStackAPIServerService(one).Spec.PublishNotReadyAddresses, false); got != want {
			t.Errorf("having served %q, it publishes servers that are not ready: %t", served, got)
		}
	}
}
