package azure_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	azcloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/utils/ptr"

	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// The methods here look at the subscription, and edit it as a person would.

func (w *world) sdk() *armnetwork.ClientFactory {
	options := policy.ClientOptions{Transport: w.HTTPClient(), Cloud: azcloud.Configuration{
		ActiveDirectoryAuthorityHost: w.URL(),
		Services:                     map[azcloud.ServiceName]azcloud.ServiceConfiguration{azcloud.ResourceManager: {Endpoint: w.URL(), Audience: w.URL()}},
	}}
	token := must(azidentity.NewClientSecretCredential(sim.TenantID, sim.ClientID, string(w.Credentials()["clientSecret"]),
		&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true}))(w.t)
	return must(armnetwork.NewClientFactory(sim.SubscriptionID, token, &arm.ClientOptions{ClientOptions: options, DisableRPRegistration: true}))(w.t)
}

func finish[T any](poller *runtime.Poller[T], err error) func(*world) error {
	return func(w *world) error {
		if err == nil {
			_, err = poller.PollUntilDone(w.t.Context(), nil)
		}
		return err
	}
}

func (w *world) editBalancer(edit func(*armnetwork.LoadBalancer)) {
	w.t.Helper()
	b := w.LoadBalancers()[0]
	edit(b)
	succeeds(w.t, finish(w.sdk().NewLoadBalancersClient().BeginCreateOrUpdate(w.t.Context(), sim.ResourceGroup, *b.Name, *b, nil))(w))
}

func (w *world) editPublicIP(edit func(*armnetwork.PublicIPAddress)) error {
	ip := w.PublicIPs()[0]
	edit(ip)
	return finish(w.sdk().NewPublicIPAddressesClient().BeginCreateOrUpdate(w.t.Context(), sim.ResourceGroup, *ip.Name, *ip, nil))(w)
}

func (w *world) editSecurityRules(edit func([]*armnetwork.SecurityRule) []*armnetwork.SecurityRule) {
	w.t.Helper()
	group := armnetwork.SecurityGroup{Location: new(sim.Location), Properties: &armnetwork.SecurityGroupPropertiesFormat{SecurityRules: edit(w.SecurityRules())}}
	succeeds(w.t, finish(w.sdk().NewSecurityGroupsClient().BeginCreateOrUpdate(w.t.Context(), sim.ResourceGroup, sim.SecurityGroup, group, nil))(w))
}

// usersIP returns the address of a public IP that somebody has made by hand.
func (w *world) usersIP(group, name string) string {
	w.t.Helper()
	return *must(w.AddPublicIP(group, name, armnetwork.PublicIPAddress{Tags: map[string]*string{"owner": new("ops")}}))(w.t).Properties.IPAddress
}

func (w *world) balancerNames() []string {
	return each(w.LoadBalancers(), func(b *armnetwork.LoadBalancer) string { return *b.Name })
}

func (w *world) layout() *armnetwork.LoadBalancerPropertiesFormat {
	w.t.Helper()
	if names := w.balancerNames(); len(names) != 1 {
		w.t.Fatalf("got the balancers %v, want one", names)
	}
	return w.LoadBalancers()[0].Properties
}

func (w *world) poolMembers() []string {
	return each(w.layout().BackendAddressPools[0].Properties.LoadBalancerBackendAddresses,
		func(a *armnetwork.LoadBalancerBackendAddress) string { return *a.Properties.IPAddress })
}

// securityRules are worded like "500 Allow Tcp Internet > 192.0.2.1 80", by priority.
func (w *world) securityRules() []string {
	return slices.Sorted(slices.Values(each(w.SecurityRules(), func(rule *armnetwork.SecurityRule) string {
		p := rule.Properties
		to := ptr.Deref(p.DestinationAddressPrefix, strings.Join(texts(p.DestinationAddressPrefixes), ","))
		return fmt.Sprint(*p.Priority, " ", *p.Access, " ", *p.Protocol, " ", *p.SourceAddressPrefix, " > ", to, " ", *p.DestinationPortRange)
	})))
}

func texts(pointers []*string) []string { return each(pointers, func(p *string) string { return *p }) }

func plainTags(tags map[string]*string, without ...string) map[string]string {
	plain := map[string]string{}
	for key, value := range tags {
		plain[key] = *value
	}
	maps.DeleteFunc(plain, func(key, _ string) bool {
		return slices.ContainsFunc(without, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return plain
}
