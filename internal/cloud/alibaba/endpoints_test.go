package alibaba

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// This looks inside, since only a call to the real cloud would show it from outside.
func TestEndpointsArePrivateUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	for endpoints, want := range map[v1alpha1.AlibabaEndpoints]map[string]string{
		{}: {"slb": "slb-vpc.eu-west-1.aliyuncs.com", "vpc": "vpc-vpc.eu-west-1.aliyuncs.com", "ecs": "ecs-vpc.eu-west-1.aliyuncs.com"},

		{Public: true, ECS: "https://ecs.example:8443/"}: {"slb": "slb.eu-west-1.aliyuncs.com", "vpc": "vpc.eu-west-1.aliyuncs.com", "ecs": "ecs.example:8443"},
	} {
		got, err := hostsOf(&v1alpha1.AlibabaAccount{Region: "eu-west-1", Endpoints: endpoints})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%+v: %v (-want +got):\n%s", endpoints, err, diff)
		}
	}
}
