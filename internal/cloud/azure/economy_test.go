package azure_test

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func tally(actions []string) map[string]int {
	counts := map[string]int{}
	for _, action := range actions {
		counts[action]++
	}
	return counts
}

func TestCallsGrowWithWhatChanges(t *testing.T) {
	c := newWorld(t).tenant("red")
	c.SetBehavior(sim.Behavior{PageSize: 8})
	before, all := c.Snapshot(), slices.Concat(services(20), services(5, internal))
	equal(t, "writes for a batch", tally(c.writesOf(func() { c.serve(all...) })), map[string]int{putIP: 20, putBalancer: 2, putGroup: 1})
	c.rests(all...)
	equal(t, "calls after Forget", tally(each(c.Journal().Calls(), actionOf)),
		map[string]int{"LIST loadBalancers": 1, "LIST publicIPAddresses": 3, "GET networkSecurityGroups": 1})
	keep := sets.New(each(all, func(s cloud.Service) types.UID { return s.UID })...)
	equal(t, "calls to prune nothing", c.callsOf(func() { succeeds(t, c.Prune(t.Context(), keep)) }), nil)

	for _, nodes := range [][]cloud.Node{{c.nodes[0], c.node("red-2")}, c.nodes} {
		c.nodes = nodes
		equal(t, fmt.Sprint("writes for ", len(nodes), " nodes"), c.writesOf(func() { c.serve(all...) }), []string{putPool, putPool})
		equal(t, "calls at rest", c.callsOf(func() { c.serve(all...) }), nil)
	}
	c.RemoveMachine("red-2")

	mixed := []cloud.Service{removed(all[0]), onPort(all[1], 1), from(service("new"), "203.0.113.0/24")}
	equal(t, "writes for a mixed batch", c.writesOf(func() { c.serve(mixed...) }), []string{putIP, putBalancer, putGroup, deleteIP})
	equal(t, "writes to prune all", tally(c.writesOf(func() { succeeds(t, c.Prune(t.Context(), nil)) })),
		map[string]int{deleteIP: 20, deleteBalancer: 2, putGroup: 1})
	equal(t, "account", c.Snapshot(), before)
}

func TestPublicIPsAreMadeInParallel(t *testing.T) {
	c := newWorld(t).tenant("red")
	release, done := c.HoldOperations(), make(chan []cloud.Outcome)
	defer release()
	go func() { done <- c.balance(t.Context(), services(5)...) }()
	c.eventually("five addresses under way", func() bool { return len(c.PublicIPs()) == 5 })
	release()
	for _, outcome := range <-done {
		succeeds(t, outcome.Err)
	}
}
