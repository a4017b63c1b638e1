package cloudcontract

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudcontract/standin"
)

// A simulated frontend listens on these ports, so they need no root and are unlikely to be in use.
var (
	webPort   = tcp(28080, standin.PortA)
	otherPort = tcp(28443, standin.PortB)
	dnsPort   = udp(28053, standin.PortB)
)

// nobody is a range for documentation, which no client is in.
const nobody = "192.0.2.0/24"

func web(options ...option) cloud.Service {
	return edited(service("web", toNodePorts, ports(webPort)), options...)
}

func other(options ...option) cloud.Service {
	return edited(service("other", toNodePorts, ports(otherPort)), options...)
}

func (a *account) isPrivate(address netip.Addr) bool {
	if a.sim != nil {
		return a.sim.Network().Ranges().IPv4.Subnet.Contains(address)
	}
	// A simulator that is reached as a real account has its frontends on loopback, in the lower half if private.
	return address.IsPrivate() || address.IsLoopback() && address.As4()[2] < 128
}

func (a *account) expectPrivate(t *testing.T, s cloud.Service, want bool) {
	t.Helper()
	if got := a.isPrivate(address(t, s)); got != want {
		t.Errorf("%s has the address %s: private is %t, want %t", s.Name, address(t, s), got, want)
	}
}

func testPublic(t *testing.T, a *account) {
	s := web(ports(webPort, dnsPort))
	a.cluster(t, first, a.machines...).change(s)
	a.expectPrivate(t, s, false)
	a.serves(t, s, a.machines...)
}

func testInternal(t *testing.T, a *account) {
	s := web(internal, ports(webPort, dnsPort))
	a.cluster(t, first, a.machines...).change(s)
	a.expectPrivate(t, s, true)
	a.serves(t, s, a.machines...)
}

func testPolicy(t *testing.T, a *account) {
	c, s := a.cluster(t, first, a.machines...), web()
	for _, hosts := range [][]cloud.Machine{a.machines[:1], a.machines[1:]} {
		s = edited(s, localPods(hosts...))
		a.reportPods(t, hosts...)
		c.balance(s)
		a.serves(t, s, hosts...)
	}
	s = edited(s, clusterPolicy)
	c.change(s)
	a.serves(t, s, a.machines...)
}

func testSourceRanges(t *testing.T, a *account) {
	c := a.cluster(t, first, a.machines...)
	for _, tc := range []struct {
		cloud.Service
		admitting []string
	}{
		// A public balancer may see the client behind a translation, at any address.
		{web(), []string{"0.0.0.0/1", "128.0.0.0/1"}},
		{other(internal), []string{nobody, netip.PrefixFrom(a.client, 32).String()}},
	} {
		s := edited(tc.Service, onlyFrom(tc.admitting...))
		c.change(s)
		a.serves(t, s, a.machines...)

		s = edited(s, onlyFrom(nobody))
		c.change(s)
		a.serves(t, s)

		s = edited(s, onlyFrom())
		c.change(s)
		a.serves(t, s, a.machines...)
	}
}

func testPorts(t *testing.T, a *account) {
	c, s := a.cluster(t, first, a.machines...), web()
	c.change(s)
	before := address(t, s)
	for _, next := range [][]corev1.ServicePort{
		{webPort, otherPort},
		{tcp(webPort.Port, otherPort.NodePort), tcp(otherPort.Port, webPort.NodePort)},
		{tcp(otherPort.Port, webPort.NodePort), udp(webPort.Port, otherPort.NodePort)},
	} {
		s = edited(s, ports(next...))
		c.change(s)
		a.serves(t, s, a.machines...)
	}
	a.reaches(t, s, webPort)
	if after := address(t, s); after != before {
		t.Errorf("the address went from %s to %s", before, after)
	}
}

func testNodes(t *testing.T, a *account) {
	c, s := a.cluster(t, first), web()
	for _, members := range [][]cloud.Machine{a.machines[:1], a.machines, a.machines[1:], nil, a.machines[:1]} {
		c.nodes = nodesOn(members...)
		c.change(s)
		a.serves(t, s, members...)
	}

	c.nodes = nodesOn(a.machines...)
	c.nodes[0].Labels = map[string]string{corev1.LabelNodeExcludeBalancers: ""}
	c.change(s)
	a.serves(t, s, a.machines[1:]...)
}

func testAPIServer(t *testing.T, a *account) {
	c := a.cluster(t, first, a.machines[0])
	c.nodes[0].Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "", "node-role.kubernetes.io/master": ""}
	for _, private := range []bool{false, true} {
		c.APIServer = &cloud.APIServer{Internal: private}
		c.restart()
		s := service("apiserver", ports(webPort, otherPort))
		c.change(s)
		a.expectPrivate(t, s, private)
		a.serves(t, s, a.machines[0])
		c.restart()
		c.rest(s)
		c.prune()
		c.lacks(s)
	}
}
