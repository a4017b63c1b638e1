package azure_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func only(address netip.Addr) string { return netip.PrefixFrom(address, address.BitLen()).String() }

func TestSourceRangesAndServiceTags(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	friend, partner, stranger := c.loopback.Outsider(1), c.loopback.Outsider(2), c.loopback.Outsider(3)
	c.DefineServiceTag("Partners", netip.MustParsePrefix(only(partner)))
	succeeds(t, c.AddSecurityRule("ssh", armnetwork.SecurityRulePropertiesFormat{
		Priority: new(int32(501)), Access: new(armnetwork.SecurityRuleAccessAllow), Direction: new(armnetwork.SecurityRuleDirectionInbound),
		Protocol: new(armnetwork.SecurityRuleProtocolTCP), SourceAddressPrefix: new("*"), SourcePortRange: new("*"),
		DestinationAddressPrefix: new("*"), DestinationPortRange: new("22"),
	}))
	before, web := c.Snapshot(), service("web")
	address := c.serve(web)[0]
	c.reaches(stranger, address, servicePort, "red-1:18080")

	web = from(annotated(web, "allowed-service-tags=Partners"), " "+only(friend))
	c.serve(web)
	equal(t, "rules", c.securityRules(), []string{
		"500 Allow Tcp Partners > " + address + " 18080", "501 Allow Tcp * > * 22", "502 Allow Tcp " + only(friend) + " > " + address + " 18080",
	})
	c.reaches(friend, address, servicePort, "red-1:18080")
	c.reaches(partner, address, servicePort, "red-1:18080")
	c.blocks(stranger, address)
	c.rests(web)

	c.serve(from(web))
	c.blocks(friend, address)
	c.serve(removed(web))
	equal(t, "account", c.Snapshot(), before)
}

func TestRangesOfEachFamilyGetRulesOfTheirOwn(t *testing.T) {
	c := newWorld(t).tenant(strings.Repeat("c", 36))
	const long = "2001:db8:aaaa:bbbb:cccc:dddd:eeee:ff"
	web := from(withFamilies(service("web"), "IPv4", "IPv6"), "203.0.113.9/24", long+"01/128", long+"02/128")
	ingress := c.try(web).Ingress
	equal(t, "rules", c.securityRules(), []string{
		"500 Allow Tcp 203.0.113.0/24 > " + ingress[0].IP + " 18080",
		"501 Allow Tcp " + long + "01/128 > " + ingress[1].IP + " 18080", "502 Allow Tcp " + long + "02/128 > " + ingress[1].IP + " 18080",
	})
	c.rests(web)
	c.serve(from(web, "203.0.113.0/24"))
	equal(t, "rules with no IPv6 range", len(c.SecurityRules()), 1)
}

func TestTheVirtualNetworkIsShutOutOnRequest(t *testing.T) {
	for answer, annotations := range map[string][]string{"red-1:18080": {internal}, "red-1:30080": {internal, noFloating}} {
		t.Run(answer, func(t *testing.T) {
			c := newWorld(t).tenant("red").listening()
			friend, neighbour := c.loopback.NewHost(), c.loopback.NewHost()
			web := from(service("web", annotations...), only(friend))
			outcome := c.try(web)
			address := outcome.Ingress[0].IP
			equal(t, "warnings", reasons(outcome), []string{"OpenToVirtualNetwork"})
			c.reaches(neighbour, address, servicePort, answer)

			web = annotated(web, denyRest)
			c.serve(web)
			c.reaches(friend, address, servicePort, answer)
			c.blocks(neighbour, address)

			// The new rule must get ahead of the denial.
			web = from(web, only(friend), only(neighbour))
			c.serve(web)
			c.reaches(neighbour, address, servicePort, answer)
			c.blocks(c.loopback.NewHost(), address)
			c.rests(web)
		})
	}
}

// undenied lists where rules of the balancers lead, if no denial covers it.
func (w *world) undenied() (open []string) {
	for _, b := range w.LoadBalancers() {
		for _, rule := range b.Properties.LoadBalancingRules {
			destinations := []string{*b.Properties.FrontendIPConfigurations[0].Properties.PrivateIPAddress}
			if !*rule.Properties.EnableFloatingIP {
				destinations = w.poolMembers()
			}
			for _, destination := range destinations {
				if !slices.ContainsFunc(w.securityRules(), func(text string) bool {
					fields := strings.Fields(text)
					return fields[1] == "Deny" && slices.Contains(strings.Split(fields[5], ","), destination) && fields[6] == fmt.Sprint(*rule.Properties.BackendPort)
				}) && *b.Properties.ProvisioningState != armnetwork.ProvisioningStateDeleting {
					open = append(open, destination)
				}
			}
		}
	}
	return open
}

func TestAClosedPortIsNeverOpenInBetween(t *testing.T) {
	c := newWorld(t).tenant("red")
	others := []cloud.Node{c.node("red-2"), c.node("red-3")}
	before := c.Snapshot()
	var checks atomic.Int32
	c.Faults().AfterWrite(func(call cloudsim.Call) {
		checks.Add(1)
		equal(t, "open after "+call.Action, c.undenied(), nil)
	})
	web := from(service("web", internal, denyRest), "10.0.0.0/8")
	c.serve(web)
	c.serve(onPort(web, 1))
	c.serve(annotated(web, noFloating))
	c.nodes = others
	c.serve(annotated(web, noFloating))
	equal(t, "members", len(c.poolMembers()), 2)
	c.serve(web)
	// The address stays reserved for as long as a security rule names it.
	equal(t, "writes", c.writesOf(func() { c.serve(removed(web)) }), []string{putBalancer, putGroup, deleteBalancer})
	equal(t, "account", c.Snapshot(), before)
	equal(t, "checked", checks.Load() > 10, true)
}

func TestARestrictedServiceInheritsNoOpening(t *testing.T) {
	w := newWorld(t)
	address := w.usersIP(sim.ResourceGroup, "static")
	c := w.tenant("red", host).listening()
	open, closed := pinned(service("open"), address), from(pinned(service("closed"), address), "203.0.113.0/24")
	c.answers(c.serve(open)...)
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Match: cloudsim.Actions(putGroup)})
	fails(t, c.balance(t.Context(), removed(open), closed)[1].Err, "security_groups_create_or_update")
	equal(t, "rules of the balancer", len(c.layout().LoadBalancingRules), 0)
	c.Faults().Clear()
	c.serve(removed(open), closed)
	equal(t, "security rules", c.securityRules(), []string{"500 Allow Tcp 203.0.113.0/24 > " + address + " 18080"})
	equal(t, "rules of the balancer", len(c.layout().LoadBalancingRules), 1)
}

func TestATenantCannotFillTheSecurityGroup(t *testing.T) {
	c := newWorld(t).tenant("red")
	ranges := hostRanges(100)
	first, second := from(service("first"), ranges...), from(service("second"), ranges...)
	c.serve(first, second)
	c.refuses(service("third"), "201 security rules, one for each port and source, and the limit is 200")
	c.serve(removed(second))
	for i := range 7 {
		c.nodes = append(c.nodes, c.node(fmt.Sprint("more-", i)))
	}
	c.serve(first)
	c.refuses(annotated(second, noFloating), "900 destinations, and the limit is 800")
	c.refuses(edited(service("ssh", noFloating), func(spec *corev1.ServiceSpec) { spec.Ports[0].NodePort = 22 }), "must be 1024 or higher")
}

func hostRanges(count int) (ranges []string) {
	for i := range count {
		ranges = append(ranges, fmt.Sprintf("203.0.113.%d/32", i))
	}
	return ranges
}

func TestRulesThatARejectedServiceKeepsStillCount(t *testing.T) {
	c := newWorld(t).tenant("red")
	first, second := service("first"), service("second")
	c.serve(from(first, hostRanges(100)...), from(second, hostRanges(100)...))
	outcomes := c.balance(t.Context(), annotated(first, "allowed-service-tags=NoSuchTag"), from(service("third"), hostRanges(99)...))
	fails(t, outcomes[0].Err, "SecurityRuleInvalidAddressPrefix")
	fails(t, outcomes[1].Err, "the limit is 200")
	equal(t, "security rules", len(c.SecurityRules()), 200)
}

func TestNewNodesTakeNoTenantPastItsShare(t *testing.T) {
	c := newWorld(t).tenant("red")
	wide, plain := from(service("wide", noFloating), hostRanges(100)...), service("plain")
	c.serve(wide, plain)
	for i := range 8 {
		c.nodes = append(c.nodes, c.node(fmt.Sprint("more-", i)))
	}
	outcomes := c.balance(t.Context(), wide, plain)
	fails(t, outcomes[0].Err, "901 destinations, and the limit is 800")
	succeeds(t, outcomes[1].Err)
	equal(t, "members", len(c.poolMembers()), 9)
	equal(t, "rules that name a new node", strings.Count(fmt.Sprint(c.securityRules()), ","), 0)
}
