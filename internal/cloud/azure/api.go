package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	azcloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	azureStack = "AzureStackCloud"
	// The versions of Azure Stack Hub's 2020-09-01-hybrid profile.
	stackNetworkVersion = "2018-11-01"
	stackComputeVersion = "2020-06-01"

	retryDelay = 200 * time.Millisecond
)

// api hands out the SDK's clients for the present credentials.
type api struct {
	account     v1alpha1.AzureAccount
	endpoints   azcloud.Configuration
	credentials func() cloud.Credentials
	login       *pacedClient
	manager     *managerClient
	meter       meter

	mutex   sync.Mutex
	current *clients
}

type principal struct{ tenant, client, secret string }

type clients struct {
	principal principal

	balancers      *armnetwork.LoadBalancersClient
	pools          *armnetwork.LoadBalancerBackendAddressPoolsClient
	publicIPs      *armnetwork.PublicIPAddressesClient
	securityGroups *armnetwork.SecurityGroupsClient
	routeTables    *armnetwork.RouteTablesClient
	subnets        *armnetwork.SubnetsClient
	interfaces     *armnetwork.InterfacesClient
	machines       *armcompute.VirtualMachinesClient
	scaleSets      *armcompute.VirtualMachineScaleSetsClient
	setMachines    *armcompute.VirtualMachineScaleSetVMsClient
	providers      *armresources.ProvidersClient
}

func newAPI(config cloud.Config) (*api, error) {
	account := *config.Settings.Azure
	endpoints, err := endpointsOf(account)
	if err != nil {
		return nil, err
	}
	meter := newMeter(account, config.Cluster)
	paced, err := newPacedClient(config.Settings, meter)
	if err != nil {
		return nil, err
	}
	return &api{
		account: account, endpoints: endpoints, credentials: config.Credentials,
		login: paced, manager: &managerClient{next: paced, meter: meter}, meter: meter,
	}, nil
}

func endpointsOf(account v1alpha1.AzureAccount) (azcloud.Configuration, error) {
	var known azcloud.Configuration
	switch account.Cloud {
	case "", "AzurePublicCloud":
		known = azcloud.AzurePublic
	case "AzureChinaCloud":
		known = azcloud.AzureChina
	case "AzureUSGovernmentCloud":
		known = azcloud.AzureGovernment
	case azureStack:
	default:
		return known, fmt.Errorf("azure.cloud %q is none of AzurePublicCloud, AzureChinaCloud, AzureUSGovernmentCloud and AzureStackCloud", account.Cloud)
	}
	given, manager := account.Endpoints, known.Services[azcloud.ResourceManager]
	login := cmp.Or(string(given.Login), known.ActiveDirectoryAuthorityHost)
	manager.Endpoint = strings.TrimSuffix(cmp.Or(string(given.ResourceManager), manager.Endpoint), "/")
	manager.Audience = cmp.Or(given.Audience, manager.Audience, manager.Endpoint)
	if login == "" || manager.Endpoint == "" {
		return known, errors.New("AzureStackCloud needs azure.endpoints.resourceManager and azure.endpoints.login")
	}
	return azcloud.Configuration{
		ActiveDirectoryAuthorityHost: login,
		Services:                     map[azcloud.ServiceName]azcloud.ServiceConfiguration{azcloud.ResourceManager: manager},
	}, nil
}

// clients are made anew when the credentials change, because each holds on to its token.
func (a *api) clients() (*clients, error) {
	credentials := a.credentials()
	if err := credentials.Require("tenantID", "clientID", "clientSecret"); err != nil {
		return nil, err
	}
	now := principal{credentials.Get("tenantID"), credentials.Get("clientID"), credentials.Get("clientSecret")}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.current == nil || now != a.current.principal {
		made, err := a.newClients(now)
		if err != nil {
			return nil, err
		}
		a.current = made
	}
	return a.current, nil
}

func (a *api) newClients(who principal) (*clients, error) {
	options := policy.ClientOptions{
		Cloud: a.endpoints, Transport: a.login,
		Retry: policy.RetryOptions{RetryDelay: retryDelay, ShouldRetry: worthRepeating},
	}
	token, err := azidentity.NewClientSecretCredential(who.tenant, who.client, who.secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	if err != nil {
		return nil, fmt.Errorf("the credentials cannot be used: %w", err)
	}
	options.Transport = a.manager
	plain := clientMaker{a.account.SubscriptionID, token, arm.ClientOptions{ClientOptions: options, DisableRPRegistration: true}, &err}
	network, compute := plain, plain
	if a.account.Cloud == azureStack {
		network.options.APIVersion, compute.options.APIVersion = stackNetworkVersion, stackComputeVersion
	}
	made := &clients{
		principal:      who,
		balancers:      makeClient(network, armnetwork.NewLoadBalancersClient),
		pools:          makeClient(network, armnetwork.NewLoadBalancerBackendAddressPoolsClient),
		publicIPs:      makeClient(network, armnetwork.NewPublicIPAddressesClient),
		securityGroups: makeClient(network, armnetwork.NewSecurityGroupsClient),
		routeTables:    makeClient(network, armnetwork.NewRouteTablesClient),
		subnets:        makeClient(network, armnetwork.NewSubnetsClient),
		interfaces:     makeClient(network, armnetwork.NewInterfacesClient),
		machines:       makeClient(compute, armcompute.NewVirtualMachinesClient),
		scaleSets:      makeClient(compute, armcompute.NewVirtualMachineScaleSetsClient),
		setMachines:    makeClient(compute, armcompute.NewVirtualMachineScaleSetVMsClient),
		providers:      makeClient(plain, armresources.NewProvidersClient),
	}
	return made, err
}

type clientMaker struct {
	subscription string
	token        azcore.TokenCredential
	options      arm.ClientOptions
	firstError   *error
}

func makeClient[C any](m clientMaker, construct func(string, azcore.TokenCredential, *arm.ClientOptions) (*C, error)) *C {
	client, err := construct(m.subscription, m.token, &m.options)
	*m.firstError = cmp.Or(*m.firstError, err)
	return client
}

// worthRepeating is the SDK's own rule, except that throttling is left to the caller.
func worthRepeating(response *http.Response, err error) bool {
	if err != nil {
		return !cloud.IsThrottled(err) && !errors.Is(err, context.Canceled)
	}
	switch response.StatusCode {
	case http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}
