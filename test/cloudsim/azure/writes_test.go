package azure_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestAWriteReplacesTheWholeResource(t *testing.T) {
	a := newAccount(t)
	first := must(a.putBalancer(internalBalancer(a.loopback.NewHost())))(t)
	frontend := first.Properties.FrontendIPConfigurations[0]
	equal(t, "the frontend's id", frontend.ID, childRef("frontendIPConfigurations/front").ID)
	equal(t, "the frontend's rules", frontend.Properties.LoadBalancingRules, []*armnetwork.SubResource{childRef("loadBalancingRules/rule")})

	smaller := internalBalancer()
	smaller.Properties.LoadBalancingRules = nil
	p := must(a.putBalancer(smaller))(t).Properties
	equal(t, "rules", len(p.LoadBalancingRules), 0)
	equal(t, "members", len(p.BackendAddressPools[0].Properties.LoadBalancerBackendAddresses), 0)
	equal(t, "the dynamic address", p.FrontendIPConfigurations[0].Properties.PrivateIPAddress, frontend.Properties.PrivateIPAddress)
}

func TestEtagsGuardOnlyTheWritesThatAskForIt(t *testing.T) {
	a := newAccount(t)
	refused(t, failure(a.with("If-Match", "*").putIP("ip", standardIP())), http.StatusPreconditionFailed, "PreconditionFailed")
	first := must(a.with("If-None-Match", "*").putIP("ip", standardIP()))(t)
	must(a.with("If-Match", *first.Etag).putIP("ip", first))(t)

	err := failure(a.with("If-Match", *first.Etag).putIP("ip", first))
	refused(t, err, http.StatusPreconditionFailed, "PreconditionFailed")
	mentions(t, err, "PreconditionFailedEtagMismatch")
	refused(t, a.with("If-Match", *first.Etag).deleteIP("ip"), http.StatusPreconditionFailed, "PreconditionFailed")
	must(a.putIP("ip", first))(t) // The etag in the body is stale, and counts for nothing.

	refused(t, failure(a.with("If-None-Match", "*").putIP("ip", first)), http.StatusPreconditionFailed, "PreconditionFailed")
	a.SetBehavior(azure.Behavior{IgnoreIfNoneMatch: true})
	must(a.with("If-None-Match", "*").putIP("ip", first))(t)
}

func TestAPoolSharesItsBalancersEtagAndRules(t *testing.T) {
	a := newAccount(t)
	lb := must(a.putBalancer(internalBalancer()))(t)
	pools := a.network.NewLoadBalancerBackendAddressPoolsClient()
	etag := *must(pools.Get(a.ctx, group, "lb", "POOL", nil))(t).Etag
	equal(t, "the pool's etag", etag, *lb.Etag)

	guarded := a.with("If-Match", etag)
	must(finish(pools.BeginCreateOrUpdate(guarded.ctx, group, "lb", "pool", *pool(a.loopback.NewHost()), nil)))(t)
	equal(t, "members", len(a.LoadBalancers()[0].Properties.BackendAddressPools[0].Properties.LoadBalancerBackendAddresses), 1)
	refused(t, failure(guarded.putBalancer(lb)), http.StatusPreconditionFailed, "PreconditionFailed")
	refused(t, failure(pools.BeginCreateOrUpdate(guarded.ctx, group, "lb", "pool", *pool(), nil)), http.StatusPreconditionFailed, "PreconditionFailed")
	refused(t, failure(pools.BeginDelete(a.ctx, group, "lb", "pool", nil)), http.StatusBadRequest, "InvalidResourceReference")

	must(finish(pools.BeginCreateOrUpdate(a.ctx, group, "lb", "spare", *pool(), nil)))(t)
	equal(t, "pools", len(pages(a, pools.NewListPager(group, "lb", nil))[0].Value), 2)
	must(finish(pools.BeginDelete(a.ctx, group, "lb", "spare", nil)))(t)
	refused(t, failure(pools.Get(a.ctx, group, "lb", "spare", nil)), http.StatusNotFound, "NotFound")
}

func TestNamesAndIDsMatchWithoutCase(t *testing.T) {
	a := newAccount(t)
	must(a.putIP("Web", standardIP()))(t)
	again := must(finish(a.network.NewPublicIPAddressesClient().BeginCreateOrUpdate(a.ctx, strings.ToUpper(group), "WEB", standardIP(), nil)))(t)
	equal(t, "the id", *again.ID, azure.NetworkID(group, "publicIPAddresses", "Web"))
	equal(t, "addresses", len(a.PublicIPs()), 1)
	must(a.putBalancer(balancer(publicFrontend("FRONT", "web"))))(t)
}

func TestAnAddressComesOnlyWhenItsOperationSucceeds(t *testing.T) {
	a := newAccount(t)
	release := a.HoldOperations()
	poller := must(a.network.NewPublicIPAddressesClient().BeginCreateOrUpdate(a.ctx, group, "ip", standardIP(), nil))(t)
	pending := must(a.getIP())(t).Properties
	equal(t, "the state", *pending.ProvisioningState, armnetwork.ProvisioningStateUpdating)
	equal(t, "the address", pending.IPAddress, nil)
	refused(t, failure(a.putBalancer(balancer(publicFrontend("front", "ip")))), http.StatusBadRequest, "ReferencedResourceNotProvisioned")

	release()
	done := must(finish(poller, nil))(t).Properties
	equal(t, "the state", *done.ProvisioningState, armnetwork.ProvisioningStateSucceeded)
	equal(t, "it has an address", done.IPAddress != nil, true)
}

func TestALaterWriteCancelsOneInFlight(t *testing.T) {
	a := newAccount(t)
	a.Faults().Add(cloudsim.Fault{Kind: cloudsim.SlowAsync, Delay: time.Hour, Times: 1})
	slow := must(a.network.NewLoadBalancersClient().BeginCreateOrUpdate(a.ctx, group, "lb", internalBalancer(), nil))(t)
	must(a.putBalancer(internalBalancer()))(t)
	err := failure(finish(slow, nil))
	refused(t, err, http.StatusOK, "Canceled")
	mentions(t, err, "CanceledAndSupersededDueToAnotherOperation")
}

func TestWhatIsBeingDeletedCannotBeWritten(t *testing.T) {
	a := newAccount(t)
	must(a.putIP("ip", standardIP()))(t)
	release := a.HoldOperations()
	deletion := must(a.network.NewPublicIPAddressesClient().BeginDelete(a.ctx, group, "ip", nil))(t)
	refused(t, failure(a.putIP("ip", standardIP())), http.StatusConflict, "AnotherOperationInProgress")
	release()
	must(finish(deletion, nil))(t)
	equal(t, "addresses", len(a.PublicIPs()), 0)
}

func TestAFailedResourceStaysUntilItIsWrittenAgain(t *testing.T) {
	a := newAccount(t)
	a.Faults().Add(cloudsim.Fault{Kind: cloudsim.FailAsync, Times: 1})
	refused(t, failure(a.putIP("ip", standardIP())), http.StatusOK, "InternalServerError")
	equal(t, "the state", *must(a.getIP())(t).Properties.ProvisioningState, armnetwork.ProvisioningStateFailed)
	lb := balancer(publicFrontend("front", "ip"))
	refused(t, failure(a.putBalancer(lb)), http.StatusBadRequest, "ReferencedResourceNotProvisioned")

	must(a.putIP("ip", standardIP()))(t)
	must(a.putBalancer(lb))(t)
}

func TestSnapshotIsEqualOnlyWhenTheAccountIsAsItWas(t *testing.T) {
	a := newAccount(t)
	one, two := allow("one", 100, "*", "*", "1"), allow("two", 101, "*", "*", "2")
	succeeds(t, a.putSecurityRules(one, two))
	must(a.putIP("ip", standardIP()))(t)
	before := a.Snapshot()

	must(a.putBalancer(balancer(publicFrontend("front", "ip"))))(t)
	equal(t, "it is equal with a balancer", a.Snapshot() == before, false)
	succeeds(t, a.deleteBalancer())
	succeeds(t, a.putSecurityRules(two, one))
	equal(t, "the snapshot", a.Snapshot(), before)

	must(a.network.NewPublicIPAddressesClient().UpdateTags(a.ctx, group, "ip", armnetwork.TagsObject{Tags: map[string]*string{"etag": new("x")}}, nil))(t)
	equal(t, "it is equal with a tag", a.Snapshot() == before, false)

	succeeds(t, a.deleteIP("ip"))
	must(a.putIP("ip", standardIP()))(t)
	equal(t, "it is equal with an address that was made anew", a.Snapshot() == before, false)
}
