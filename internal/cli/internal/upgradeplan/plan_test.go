package upgradeplan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestWhatTheClusterItselfTells(t *testing.T) {
	const spec = "kubernetesVersion: v1.31.4, kubeInKubeConfig: {apiServerReplicas: 2}"
	deprecated, err := ReadDeprecated(strings.NewReader(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="componentstatuses",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="status",version="v1beta3"} 1
apiserver_requested_deprecated_apis{group="resource.k8s.io",removed_release="1.38",resource="deviceclasses",subresource="",version="v1beta1"} 1
apiserver_request_total{group="apps",resource="deployments",version="v1"} 7
`))
	if got := fmt.Sprint(deprecated); err != nil || got != "[flowcontrol.apiserver.k8s.io/v1beta3 flowschemas/status resource.k8s.io/v1beta1 deviceclasses v1 componentstatuses]" {
		t.Fatalf("got %s, %v", got, err)
	}
	facts := Facts{Cluster: tenanttest.Cluster(t, "t1", spec), Tenant: tenanttest.New(t, "t1", spec), Deprecated: deprecated, Kubelets: map[string]string{"own": "v1.28.2"}}
	plan := New(facts, "v1.32.3")
	if !slices.EqualFunc(plan.Warnings, []string{"flowschemas/status, which v1.32.3 does not have"}, strings.Contains) ||
		!slices.EqualFunc(plan.Blockers, []string{"v1.28.2 of own"}, strings.Contains) || len(plan.Machines) != 1 || plan.Machines[0].After != "v1.28.2" {
		t.Errorf("got %+v", plan)
	}
	if patch := New(facts, "v1.31.5"); len(patch.Warnings)+len(patch.Blockers) > 0 {
		t.Errorf("got %+v", patch)
	}
}
