package azure_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestCallsNeedATokenOfThePresentCredentials(t *testing.T) {
	a := newAccount(t)
	must(a.putIP("ip", standardIP()))(t)
	equal(t, "logins", a.Logins(), 1)

	stranger := must(armnetwork.NewPublicIPAddressesClient(azure.SubscriptionID, &fake.TokenCredential{}, a.options))(t)
	refused(t, failure(stranger.Get(a.ctx, group, "ip", nil)), http.StatusUnauthorized, "InvalidAuthenticationToken")

	old, fresh := a.Credentials(), a.RotateCredentials()
	refused(t, failure(a.getIP()), http.StatusUnauthorized, "InvalidAuthenticationToken")
	a.logIn(old)
	mentions(t, failure(a.getIP()), "AADSTS7000215")
	a.logIn(fresh)
	must(a.getIP())(t)
}

func TestLoginChecksTenantClientAndAudience(t *testing.T) {
	a := newAccount(t)
	mentions(t, failure(a.credential.GetToken(a.ctx, policy.TokenRequestOptions{Scopes: []string{"api://other/.default"}})), "AADSTS500011")
	for field, code := range map[string]string{"tenantID": "AADSTS90002", "clientID": "AADSTS700016"} {
		secret := a.Credentials()
		secret[field] = []byte(azure.SubscriptionID)
		a.logIn(secret)
		mentions(t, failure(a.getIP()), code)
	}
}

func TestUnknownScopesAndTypesAreRefused(t *testing.T) {
	a := newAccount(t)
	elsewhere := must(armnetwork.NewPublicIPAddressesClient(azure.TenantID, a.credential, a.options))(t)
	refused(t, failure(elsewhere.Get(a.ctx, group, "ip", nil)), http.StatusNotFound, "SubscriptionNotFound")
	refused(t, failure(a.network.NewPublicIPAddressesClient().Get(a.ctx, "other", "ip", nil)), http.StatusNotFound, "ResourceGroupNotFound")
	refused(t, failure(a.getIP()), http.StatusNotFound, "ResourceNotFound")
	refused(t, failure(a.network.NewNatGatewaysClient().Get(a.ctx, group, "nat", nil)), http.StatusNotFound, "InvalidResourceType")
	refused(t, failure(a.network.NewInterfacesClient().BeginDelete(a.ctx, group, "nic", nil)), http.StatusMethodNotAllowed, "MethodNotAllowed")
	refused(t, failure(a.putIP("a/b", standardIP())), http.StatusBadRequest, "InvalidResourceName")
	succeeds(t, a.deleteIP("absent"))
}

func TestAzureStackTakesOnlyOlderAPIVersions(t *testing.T) {
	a := newAccount(t)
	options := *a.options
	options.APIVersion = "2018-11-01"
	older := must(armnetwork.NewSecurityGroupsClient(azure.SubscriptionID, a.credential, &options))(t)
	refused(t, failure(older.Get(a.ctx, group, azure.SecurityGroup, nil)), http.StatusBadRequest, "InvalidApiVersionParameter")

	a.SetBehavior(azure.Behavior{AzureStack: true})
	must(older.Get(a.ctx, group, azure.SecurityGroup, nil))(t)
	refused(t, failure(a.getIP()), http.StatusBadRequest, "NoRegisteredProviderFound")
	equal(t, "versions", a.APIVersions(), []string{"2018-11-01", "2025-03-01"})
	equal(t, "cloud", a.Settings().Azure.Cloud, "AzureStackCloud")
}

func TestListsArePagedAndScoped(t *testing.T) {
	a := newAccount(t)
	a.SetBehavior(azure.Behavior{PageSize: 2})
	for _, name := range []string{"a", "b", "c"} {
		must(a.AddPublicIP(group, name, armnetwork.PublicIPAddress{}))(t)
	}
	must(a.AddPublicIP(group+"2", "d", armnetwork.PublicIPAddress{}))(t)
	names := func(ips []*armnetwork.PublicIPAddress) (text string) {
		for _, ip := range ips {
			text += *ip.Name
		}
		return text
	}
	var inGroup, all []string
	for _, page := range pages(a, a.network.NewPublicIPAddressesClient().NewListPager(group, nil)) {
		inGroup = append(inGroup, names(page.Value))
	}
	for _, page := range pages(a, a.network.NewPublicIPAddressesClient().NewListAllPager(nil)) {
		all = append(all, names(page.Value))
	}
	equal(t, "the group's pages", inGroup, []string{"ab", "c"})
	equal(t, "the subscription's pages", all, []string{"ab", "cd"})
}

func TestJournalNamesCalls(t *testing.T) {
	a := newAccount(t)
	must(a.with("User-Agent", "tester/1").putIP("ip", standardIP()))(t)
	pages(a, a.network.NewLoadBalancersClient().NewListPager(group, nil))
	calls, writes := a.Journal().Calls(), a.Journal().Writes()
	equal(t, "writes", len(writes), 1)
	equal(t, "the write", writes[0].String(), "PUT publicIPAddresses "+azure.NetworkID(group, "publicIPAddresses", "ip")+" 201")
	equal(t, "the poll", calls[1].Action, "GET operations")
	equal(t, "the list", calls[len(calls)-1].Action, "LIST loadBalancers")
	equal(t, "the user agent", writes[0].UserAgent, "tester/1")
}

func TestFaultsAreWordedAsResourceManagerWould(t *testing.T) {
	a := newAccount(t)
	put := func(fault cloudsim.Fault) error {
		fault.Times = 1
		a.Faults().Add(fault)
		return failure(a.putIP("ip", standardIP()))
	}
	throttle := cloudsim.Fault{Kind: cloudsim.Throttle, Delay: 7 * time.Second}
	header := refused(t, put(throttle), http.StatusTooManyRequests, "TooManyRequests")
	equal(t, "Retry-After", header.Get("Retry-After"), "7")

	a.SetBehavior(azure.Behavior{RetryAfterAsDate: true})
	earliest := time.Now().Add(throttle.Delay)
	header = refused(t, put(throttle), http.StatusTooManyRequests, "TooManyRequests")
	equal(t, "the date is too early", must(http.ParseTime(header.Get("Retry-After")))(t).Before(earliest), false)

	refused(t, put(cloudsim.Fault{Kind: cloudsim.Transient}), http.StatusServiceUnavailable, "ServiceUnavailable")
	refused(t, put(cloudsim.Fault{Kind: cloudsim.Fail, Status: http.StatusForbidden, Code: "AuthorizationFailed"}), http.StatusForbidden, "AuthorizationFailed")
	equal(t, "addresses after refusals", len(a.PublicIPs()), 0)

	mentions(t, put(cloudsim.Fault{Kind: cloudsim.LoseReply}), "EOF")
	equal(t, "addresses after a lost reply", len(a.PublicIPs()), 1)
}
