package cloudconfig

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	// These are the CloudAccount's rules in short, for a file that no API server has checked.
	resourceName = regexp.MustCompile(`^\w[-\w.()]*$`)
	endpoint     = regexp.MustCompile(`^(https://[^/@?#\s]+/?)?$`)
)

// Validate names all that is wrong with a Document.
func (d Document) Validate() error {
	return errors.Join(validateAccount(d.Account), ValidateCluster(d.Cluster, d.Routes), validateMachines(d.Machines))
}

// ValidateCluster is the part of Validate that needs no account.
func ValidateCluster(cluster cloud.Cluster, routes bool) error {
	problems := []error{cluster.CheckID("cluster.id")}
	for i, cidr := range cluster.PodCIDRs {
		if !cidr.IsValid() {
			problems = append(problems, fmt.Errorf("cluster.podCIDRs[%d] is empty", i))
		} else if cidr != cidr.Masked() {
			problems = append(problems, fmt.Errorf("cluster.podCIDRs[%d]: %s is not the start of a range; write %s", i, cidr, cidr.Masked()))
		}
	}
	if routes && len(cluster.PodCIDRs) == 0 {
		problems = append(problems, errors.New("routes need cluster.podCIDRs"))
	}
	if allowance := cluster.Allowance; allowance != nil && allowance.MaxServices != nil && *allowance.MaxServices < 0 {
		problems = append(problems, errors.New("cluster.allowance.maxServices must not be negative"))
	}
	return errors.Join(problems...)
}

func validateAccount(account v1alpha1.CloudSettings) error {
	var problems []error
	name := func(key, value string) {
		if value == "" {
			problems = append(problems, fmt.Errorf("account.%s is missing", key))
		} else if !resourceName.MatchString(value) {
			problems = append(problems, fmt.Errorf("account.%s %q may have only letters, digits and -_.()", key, value))
		}
	}
	url := func(key string, value v1alpha1.CloudEndpoint) {
		// The value is not quoted, since a URL can hold a password.
		if !endpoint.MatchString(string(value)) {
			problems = append(problems, fmt.Errorf("account.%s must be an https URL with no path", key))
		}
	}
	switch alibaba, azure := account.Alibaba, account.Azure; {
	case (alibaba == nil) == (azure == nil):
		return errors.New("set either account.alibaba or account.azure")
	case alibaba != nil:
		name("alibaba.region", alibaba.Region)
		name("alibaba.vpcID", string(alibaba.VPCID))
		name("alibaba.vSwitchID", string(alibaba.VSwitchID))
		url("alibaba.endpoints.slb", alibaba.Endpoints.SLB)
		url("alibaba.endpoints.vpc", alibaba.Endpoints.VPC)
		url("alibaba.endpoints.ecs", alibaba.Endpoints.ECS)
		if !slices.Contains([]string{"", "ecs", "eni"}, alibaba.BackendType) {
			problems = append(problems, fmt.Errorf("account.alibaba.backendType %q must be ecs or eni", alibaba.BackendType))
		}
	default:
		name("azure.subscriptionID", azure.SubscriptionID)
		name("azure.location", azure.Location)
		name("azure.resourceGroup", string(azure.ResourceGroup))
		name("azure.virtualNetwork.name", string(azure.VirtualNetwork.Name))
		name("azure.subnet", string(azure.Subnet))
		name("azure.securityGroup.name", string(azure.SecurityGroup.Name))
		url("azure.endpoints.resourceManager", azure.Endpoints.ResourceManager)
		url("azure.endpoints.login", azure.Endpoints.Login)
	}
	if account.RateLimit.CallsPerSecond < 0 || account.RateLimit.Burst < 0 {
		problems = append(problems, errors.New("account.rateLimit must not be negative"))
	}
	return errors.Join(problems...)
}

func validateMachines(machines []cloud.Machine) error {
	var problems []error
	seen := sets.New[string]()
	for i, machine := range machines {
		switch addresses := machine.Addresses; {
		case len(validation.IsDNS1123Subdomain(machine.Name)) > 0:
			problems = append(problems, fmt.Errorf("machines[%d].name %q must be a Node's name: lower-case letters, digits, hyphens and dots", i, machine.Name))
		case seen.Has(machine.Name):
			problems = append(problems, fmt.Errorf("machines[%d]: %s is listed twice", i, machine.Name))
		case len(addresses) > 2 || len(addresses) == 2 && addresses[0].Is4() == addresses[1].Is4():
			problems = append(problems, fmt.Errorf("machines[%d].addresses may have one IPv4 and one IPv6 address", i))
		}
		seen.Insert(machine.Name)
	}
	return errors.Join(problems...)
}
