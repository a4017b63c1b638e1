package cloudcontract

import (
	"testing"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

func testRest(t *testing.T, a *account) {
	c := a.cluster(t, first, a.machines...)
	services := []cloud.Service{web(ports(webPort, dnsPort)), other(internal, onlyFrom(nobody), localPods(a.machines[0]))}
	route := c.routeTo(0, a.machines[0])
	c.change(services...)
	c.route(route)
	for _, disturb := range []func(){func() {}, func() { c.driver.Forget() }, c.restart} {
		disturb()
		c.rest(services...)
		a.writesNothing(t, func() {
			if !c.has(services[0]) || !c.has(services[1]) || c.has(service("none")) {
				t.Error("the driver cannot tell which Services have a balancer")
			}
			c.prune(services...)
			c.route(route)
		})
	}
	if a.sim != nil {
		a.sim.Journal().Reset()
		c.rest(services...)
		c.route(route)
		if calls := a.sim.Journal().Calls(); len(calls) > 0 {
			t.Errorf("a driver that has seen everything called again: %v", calls)
		}
	}
}

func testTwoClusters(t *testing.T, a *account) {
	for _, leaving := range []int{first, second} {
		stays, leaves := a.cluster(t, second-leaving, a.machines[0]), a.cluster(t, leaving, a.machines[1:]...)
		kept := web(onlyFrom("0.0.0.0/1", "128.0.0.0/1"))
		stays.change(kept)
		for _, takeAway := range []func(cloud.Service){
			func(s cloud.Service) { leaves.change(edited(s, removed)) },
			func(cloud.Service) { leaves.restart(); leaves.prune() },
		} {
			twin := web(onlyFrom(nobody))
			leaves.change(twin)
			if address(t, twin) == address(t, kept) {
				t.Fatalf("both clusters have %s", address(t, kept))
			}
			takeAway(twin)
			leaves.lacks(twin)
			a.serves(t, kept, a.machines[0])
			stays.restart()
			stays.rest(kept)
		}
		stays.prune()
	}
}

func testRemove(t *testing.T, a *account) {
	c, gone, kept := a.cluster(t, first, a.machines...), web(onlyFrom("0.0.0.0/1", "128.0.0.0/1")), other()
	c.lacks(gone)
	c.change(gone, kept)
	a.serves(t, gone, a.machines...)

	// Only the identity may be read, so nothing that a Service says can block its deletion.
	c.restart()
	c.change(service(gone.Name, removed, onlyFrom("no range"), annotated(alibabaPrefix+"scheduler", "?"), annotated(azurePrefix+"load-balancer-internal", "?")))
	c.lacks(gone)
	c.rest(kept)
	a.serves(t, kept, a.machines...)
	// A real cloud may have given the address to a stranger by now.
	if address(t, gone).IsLoopback() {
		a.serves(t, gone)
	}
}

func testPrune(t *testing.T, a *account) {
	c, kept := a.cluster(t, first, a.machines...), web()
	strays := []cloud.Service{other(onlyFrom(nobody)), service("private", internal, toNodePorts, ports(dnsPort))}
	c.change(append(strays, kept)...)

	c.restart()
	c.prune(kept)
	for _, stray := range strays {
		c.lacks(stray)
	}
	c.rest(kept)
	a.serves(t, kept, a.machines...)

	c.prune()
	c.lacks(kept)
}
