package azure_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

const (
	group   = azure.ResourceGroup
	speedup = 200
)

// account is a simulator with the SDK's clients for it. They do not retry, so that every refusal shows.
type account struct {
	*azure.Sim
	t          *testing.T
	ctx        context.Context
	loopback   *cloudsim.Loopback
	credential azcore.TokenCredential
	options    *arm.ClientOptions
	network    *armnetwork.ClientFactory
}

func newAccount(t *testing.T) *account {
	t.Helper()
	t.Parallel()
	sim := azure.Start(t, cloudsim.Options{Speedup: speedup})
	a := &account{Sim: sim, t: t, ctx: t.Context(), loopback: sim.Network().(*cloudsim.Loopback)}
	endpoints := sim.Settings().Azure.Endpoints
	a.options = &arm.ClientOptions{DisableRPRegistration: true, ClientOptions: policy.ClientOptions{
		Transport: sim.HTTPClient(), Retry: policy.RetryOptions{MaxRetries: -1},
		Cloud: cloud.Configuration{
			ActiveDirectoryAuthorityHost: string(endpoints.Login),
			Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
				cloud.ResourceManager: {Endpoint: string(endpoints.ResourceManager), Audience: string(endpoints.ResourceManager)},
			},
		},
	}}
	a.logIn(sim.Credentials())
	return a
}

func (a *account) logIn(secret map[string][]byte) {
	a.credential = must(azidentity.NewClientSecretCredential(string(secret["tenantID"]), string(secret["clientID"]), string(secret["clientSecret"]),
		&azidentity.ClientSecretCredentialOptions{ClientOptions: a.options.ClientOptions, DisableInstanceDiscovery: true}))(a.t)
	a.network = must(armnetwork.NewClientFactory(azure.SubscriptionID, a.credential, a.options))(a.t)
}

// with returns the account with a header on every call.
func (a *account) with(name, value string) *account {
	b := *a
	b.ctx = policy.WithHTTPHeader(a.ctx, http.Header{name: {value}})
	return &b
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		succeeds(t, err)
		return v
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// refused returns the reply's header, after checking its status and code.
func refused(t *testing.T, err error, status int, code string) http.Header {
	t.Helper()
	reply, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok || reply.StatusCode != status || reply.ErrorCode != code {
		t.Fatalf("want %d %s, got %v", status, code, err)
	}
	return reply.RawResponse.Header
}

func mentions(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want an error with %q, got %v", text, err)
	}
}

func finish[T any](poller *runtime.Poller[T], err error) (T, error) {
	if err != nil {
		return *new(T), err
	}
	return poller.PollUntilDone(context.Background(), nil)
}

func failure[T any](_ T, err error) error { return err }

func pages[T any](a *account, pager *runtime.Pager[T]) []T {
	a.t.Helper()
	var all []T
	for pager.More() {
		all = append(all, must(pager.NextPage(a.ctx))(a.t))
	}
	return all
}

func (a *account) putIP(name string, ip armnetwork.PublicIPAddress) (armnetwork.PublicIPAddress, error) {
	reply, err := finish(a.network.NewPublicIPAddressesClient().BeginCreateOrUpdate(a.ctx, group, name, ip, nil))
	return reply.PublicIPAddress, err
}

func (a *account) getIP() (armnetwork.PublicIPAddress, error) {
	reply, err := a.network.NewPublicIPAddressesClient().Get(a.ctx, group, "ip", nil)
	return reply.PublicIPAddress, err
}

func (a *account) deleteIP(name string) error {
	return failure(finish(a.network.NewPublicIPAddressesClient().BeginDelete(a.ctx, group, name, nil)))
}

func (a *account) putBalancer(lb armnetwork.LoadBalancer) (armnetwork.LoadBalancer, error) {
	reply, err := finish(a.network.NewLoadBalancersClient().BeginCreateOrUpdate(a.ctx, group, "lb", lb, nil))
	return reply.LoadBalancer, err
}

func (a *account) deleteBalancer() error {
	return failure(finish(a.network.NewLoadBalancersClient().BeginDelete(a.ctx, group, "lb", nil)))
}

func (a *account) putSecurityRules(rules ...*armnetwork.SecurityRule) error {
	return failure(finish(a.network.NewSecurityGroupsClient().BeginCreateOrUpdate(a.ctx, group, azure.SecurityGroup, armnetwork.SecurityGroup{
		Location: new(azure.Location), Properties: &armnetwork.SecurityGroupPropertiesFormat{SecurityRules: rules},
	}, nil)))
}
