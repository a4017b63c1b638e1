package azure_test

import (
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

func (a *account) putPublicBalancer(floating bool, members ...netip.Addr) netip.Addr {
	ip := must(a.putIP("ip", standardIP()))(a.t)
	lb := balancer(publicFrontend("front", "ip"), members...)
	lb.Properties.LoadBalancingRules[0].Properties.EnableFloatingIP = &floating
	must(a.putBalancer(lb))(a.t)
	return netip.MustParseAddr(*ip.Properties.IPAddress)
}

func TestTrafficFollowsOnlyWritesThatSucceeded(t *testing.T) {
	a := newAccount(t)
	one, two, client := a.addServer('a'), a.addServer('b'), a.loopback.NewHost()
	front := a.loopback.NewHost()
	release := a.HoldOperations()
	poller := must(a.network.NewLoadBalancersClient().BeginCreateOrUpdate(a.ctx, group, "lb", balancer(staticFrontend(front), one), nil))(t)
	equal(t, "while in progress", a.ask(client, front), "-")
	release()
	must(finish(poller, nil))(t)
	equal(t, "after success", a.ask(client, front), "a")

	a.Faults().Add(cloudsim.Fault{Kind: cloudsim.FailAsync, Times: 1})
	refused(t, failure(a.putBalancer(balancer(staticFrontend(front), two))), http.StatusOK, "InternalServerError")
	equal(t, "after a failed change", a.ask(client, front), "a")
	succeeds(t, a.deleteBalancer())
	equal(t, "after deletion", a.ask(client, front), "-")
}

func TestPublicTrafficNeedsARuleForItsDestination(t *testing.T) {
	a := newAccount(t)
	server, client := a.addServer('a'), a.loopback.Outsider(1)
	front := a.putPublicBalancer(false, server)
	toFrontend, toMachine := allow("rule", 500, "Internet", front.String(), "18080"), allow("rule", 500, "Internet", server.String(), "18081")
	equal(t, "with no rule", a.ask(client, front), "-")
	equal(t, "with no rule, from the network", a.ask(a.loopback.NewHost(), front), "-")
	succeeds(t, a.putSecurityRules(toFrontend))
	equal(t, "with a rule for the frontend", a.ask(client, front), "-")
	succeeds(t, a.putSecurityRules(toMachine))
	equal(t, "with a rule for the machine", a.ask(client, front), "a")

	a.putPublicBalancer(true, server)
	equal(t, "floating, with a rule for the machine", a.ask(client, front), "-")
	succeeds(t, a.putSecurityRules(toFrontend))
	equal(t, "floating, with a rule for the frontend", a.ask(client, front), "A")
	equal(t, "from the backend, by way of the Internet", a.ask(server, front), "A")
}

func TestSecurityRulesCountByPriority(t *testing.T) {
	a := newAccount(t)
	front, friend, stranger := a.putPublicBalancer(true, a.addServer('a')), a.loopback.Outsider(1), a.loopback.Outsider(2)
	a.DefineServiceTag("Friends", netip.PrefixFrom(friend, 32))
	udp, outbound := allow("udp", 100, "*", "*", "*"), allow("outbound", 100, "*", "*", "*")
	udp.Properties.Protocol = new(armnetwork.SecurityRuleProtocolUDP)
	outbound.Properties.Direction = new(armnetwork.SecurityRuleDirectionOutbound)
	for name, c := range map[string]struct {
		rules []*armnetwork.SecurityRule
		want  string
	}{
		"an allow before a deny": {[]*armnetwork.SecurityRule{deny("rest", 200, "*"), allow("one", 100, friend.String(), "*", "18000-19000")}, "A-"},
		"a deny before an allow": {[]*armnetwork.SecurityRule{allow("rest", 200, "*", "*", "*"), deny("one", 100, friend.String())}, "-A"},
		"a service tag":          {[]*armnetwork.SecurityRule{allow("tag", 100, "friends", "*", "*")}, "A-"},
		"rules for other flows":  {[]*armnetwork.SecurityRule{udp, outbound, allow("port", 200, "*", "*", "80")}, "--"},
	} {
		succeeds(t, a.putSecurityRules(c.rules...))
		equal(t, name, a.ask(friend, front)+a.ask(stranger, front), c.want)
	}
}

func TestAnInternalBalancerServesItsNetworkWithNoHairpin(t *testing.T) {
	a := newAccount(t)
	one, two, client := a.addServer('a'), a.addServer('b'), a.loopback.NewHost()
	front := privateAddress(must(a.putBalancer(internalBalancer(one, two)))(t))
	equal(t, "from the network", a.answers(client, front), "map[a:2 b:2]")
	equal(t, "from a backend", a.answers(one, front), "map[-:2 b:2]")

	succeeds(t, a.putSecurityRules(deny("one", 100, client.String()), allow("rest", 200, "*", "*", "*")))
	equal(t, "from a denied client", a.ask(client, front), "-")
	equal(t, "from outside", a.ask(a.loopback.Outsider(1), front), "-")
}

func TestStoppedAndRemovedMachinesGetNoFlows(t *testing.T) {
	a := newAccount(t)
	front := privateAddress(must(a.putBalancer(internalBalancer(a.addServer('a'), a.addServer('b'), a.addServer('c'))))(t))
	a.StopMachine("a")
	a.RemoveMachine("b")
	equal(t, "answers", a.answers(a.loopback.NewHost(), front), "map[c:4]")
}

func TestSourceAffinityKeepsAClientOnOneBackend(t *testing.T) {
	a := newAccount(t)
	lb := internalBalancer(a.addServer('a'), a.addServer('b'))
	lb.Properties.LoadBalancingRules[0].Properties.LoadDistribution = new(armnetwork.LoadDistributionSourceIP)
	front, client := privateAddress(must(a.putBalancer(lb))(t)), a.loopback.NewHost()
	first := a.ask(client, front)
	equal(t, "the flow failed", first == "-", false)
	equal(t, "answers", a.answers(client, front), "map["+first+":4]")
}

func TestUDPIsForwarded(t *testing.T) {
	a := newAccount(t)
	lb := internalBalancer(a.addServer('a'))
	lb.Properties.LoadBalancingRules[0].Properties.Protocol = new(armnetwork.TransportProtocolUDP)
	front := privateAddress(must(a.putBalancer(lb))(t))
	equal(t, "the answer", exchange(must(a.dial(cloudsim.UDP, a.loopback.NewHost(), front))(t)), "a")
}

func TestIdleFlowsAreEnded(t *testing.T) {
	a := newAccount(t)
	lb := internalBalancer(a.addServer('a'))
	lb.Properties.LoadBalancingRules[0].Properties.IdleTimeoutInMinutes = new(int32(4))
	front := privateAddress(must(a.putBalancer(lb))(t))
	opened := time.Now()
	awaitEnd(t, must(a.dial(cloudsim.TCP, a.loopback.NewHost(), front))(t))
	equal(t, "it ended before the timeout", time.Since(opened) < 4*time.Minute/speedup, false)
}

func TestAnHTTPProbePassesOnlyOn200AndSparesOpenFlows(t *testing.T) {
	a := newAccount(t)
	server, client := a.addServer('a'), a.loopback.NewHost()
	var status atomic.Int32
	status.Store(http.StatusOK)
	health := http.NewServeMux()
	health.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) })
	listener := a.listen(server, 18082)
	go func() { _ = (&http.Server{Handler: health, ReadHeaderTimeout: time.Minute}).Serve(listener) }()

	lb := internalBalancer(server)
	rule, probe := lb.Properties.LoadBalancingRules[0].Properties, lb.Properties.Probes[0].Properties
	rule.Probe, rule.IdleTimeoutInMinutes = childRef("probes/probe"), new(int32(100))
	probe.Protocol, probe.Port, probe.RequestPath = new(armnetwork.ProbeProtocolHTTP), new(int32(18082)), new("/healthz")
	front := privateAddress(must(a.putBalancer(lb))(t))
	a.awaitAnswer(client, front, "a")
	open := must(a.dial(cloudsim.TCP, client, front))(t)
	equal(t, "the open flow", exchange(open), "a")

	status.Store(http.StatusNoContent)
	a.awaitAnswer(client, front, "-")
	equal(t, "the open flow", exchange(open), "a")
}

func TestProbesMustPassTheSecurityGroup(t *testing.T) {
	a := newAccount(t)
	lb, client := internalBalancer(a.addServer('a')), a.loopback.NewHost()
	lb.Properties.LoadBalancingRules[0].Properties.Probe = childRef("probes/probe")
	front := privateAddress(must(a.putBalancer(lb))(t))
	a.awaitAnswer(client, front, "a")

	rules := []*armnetwork.SecurityRule{allow("client", 100, client.String(), "*", "*"), deny("rest", 200, "*")}
	succeeds(t, a.putSecurityRules(rules...))
	equal(t, "with probes denied", a.ask(client, front), "-")
	succeeds(t, a.putSecurityRules(append(rules, allow("probes", 150, "AzureLoadBalancer", "*", "*"))...))
	a.awaitAnswer(client, front, "a")
}
