package cloudcontroller

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestTheVendorsVariablesCountOnlyInTheHost(t *testing.T) {
	t.Setenv("SLB_ENDPOINT", " slb.example\n")
	t.Setenv("VPC_ENDPOINT", "https://vpc.example:8443/")
	t.Setenv("ECS_ENDPOINT", "")
	t.Setenv("SERVICE_FORCE_BACKEND_ENI", "True")
	account := v1alpha1.AlibabaAccount{BackendType: "ecs", Endpoints: v1alpha1.AlibabaEndpoints{SLB: "https://other.example", ECS: "https://ecs.example"}}
	config := cloud.Config{Settings: v1alpha1.CloudSettings{Alibaba: account.DeepCopy()}}
	host, err := withEnvironment(config)
	must(t, err)
	want := v1alpha1.AlibabaAccount{BackendType: "eni", Endpoints: v1alpha1.AlibabaEndpoints{SLB: "https://slb.example", VPC: "https://vpc.example:8443", ECS: "https://ecs.example"}}
	if diff := cmp.Diff(want, *host.Settings.Alibaba); diff != "" {
		t.Errorf("in the host (-want +got):\n%s", diff)
	}
	config.Cluster.Allowance = &v1alpha1.CloudAllowance{}
	tenant, err := withEnvironment(config)
	must(t, err)
	if diff := cmp.Diff(account, *tenant.Settings.Alibaba); diff != "" {
		t.Errorf("in a tenant (-want +got):\n%s", diff)
	}
}

func TestABadVariableIsRefusedByName(t *testing.T) {
	for name, value := range map[string]string{"ECS_ENDPOINT": "http://me:hidden@ecs.example", "SERVICE_FORCE_BACKEND_ENI": "maybe"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			_, err := withEnvironment(cloud.Config{Settings: v1alpha1.CloudSettings{Alibaba: &v1alpha1.AlibabaAccount{}}})
			if err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hidden") {
				t.Errorf("got %v", err)
			}
		})
	}
}
