package cloudcontroller

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// withEnvironment applies the variables that Alibaba Cloud's own controller reads. They count only in the host, where
// this one takes its place: a tenant's controller has to agree with the operator, which goes by the account alone.
func withEnvironment(config cloud.Config) (cloud.Config, error) {
	if config.Settings.Alibaba == nil || config.Cluster.Allowance != nil {
		return config, nil
	}
	account := config.Settings.Alibaba.DeepCopy()
	for name, endpoint := range map[string]*v1alpha1.CloudEndpoint{
		"SLB_ENDPOINT": &account.Endpoints.SLB, "VPC_ENDPOINT": &account.Endpoints.VPC, "ECS_ENDPOINT": &account.Endpoints.ECS,
	} {
		host := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(os.Getenv(name)), "https://"), "/")
		if strings.ContainsAny(host, "/@?# ") {
			// The value is not quoted, since a URL can hold a password.
			return config, fmt.Errorf("%s must be a host name, or an https URL with no path", name)
		}
		if host != "" {
			*endpoint = v1alpha1.CloudEndpoint("https://" + host)
		}
	}
	const forceENI = "SERVICE_FORCE_BACKEND_ENI"
	if value := strings.TrimSpace(os.Getenv(forceENI)); value != "" {
		forced, err := strconv.ParseBool(value)
		if err != nil {
			return config, fmt.Errorf("%s %q must be true or false", forceENI, value)
		}
		if account.BackendType = "ecs"; forced {
			account.BackendType = "eni"
		}
	}
	config.Settings.Alibaba = account
	return config, nil
}
