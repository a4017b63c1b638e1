package cloudcontract

import (
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

var contract = []struct {
	name string
	test func(*testing.T, *account)
}{
	{"Check accepts only the right credentials and network", testCheck},
	{"instances are found by address and by provider id", testInstances},
	{"a public Service answers TCP and UDP", testPublic},
	{"an internal Service answers TCP and UDP", testInternal},
	{"the policy decides which nodes get traffic", testPolicy},
	{"source ranges shut others out", testSourceRanges},
	{"ports come, go and move", testPorts},
	{"nodes come and go", testNodes},
	{"nothing changes at rest", testRest},
	{"clusters with the same Service name and UID keep apart", testTwoClusters},
	{"an API server's balancer leads to exactly its nodes", testAPIServer},
	{"routes follow the nodes", testRoutes},
	{"Remove takes one Service away", testRemove},
	{"Prune takes away what is not kept", testPrune},
}

func TestContract(t *testing.T) {
	if requested != (request{}) {
		testRealAccount(t, requested)
		return
	}
	eachVendor(t, func(t *testing.T, v vendor) {
		group := sideBySide(t)
		for _, clause := range contract {
			group.run(clause.name, func(t *testing.T) {
				a := v.simulate(t, cloudsim.Options{})
				a.serveMachines(t)
				a.endsAsItIs(t)
				clause.test(t, a)
			})
		}
		group.Wait()
	})
}

// endsAsItIs compares the account when the clusters that are made from now on have been removed.
func (a *account) endsAsItIs(t *testing.T) {
	before := a.sim.Snapshot()
	t.Cleanup(func() {
		if diff := cmp.Diff(before, a.sim.Snapshot()); diff != "" {
			t.Errorf("the account is not as it was (-before +after):\n%s", diff)
		}
	})
}

func eachVendor(t *testing.T, test func(*testing.T, vendor)) {
	t.Parallel()
	group := sideBySide(t)
	for _, v := range vendors {
		group.run(v.name, func(t *testing.T) { test(t, v) })
	}
	group.Wait()
}

// subtests mostly wait, so more of them run at once than t.Parallel would allow on a few cores.
type subtests struct {
	sync.WaitGroup
	t     *testing.T
	slots chan struct{}
}

func sideBySide(t *testing.T) *subtests { return &subtests{t: t, slots: make(chan struct{}, 12)} }

func (s *subtests) run(name string, test func(*testing.T)) {
	s.slots <- struct{}{}
	s.Go(func() {
		defer func() { <-s.slots }()
		s.t.Run(name, test)
	})
}
