package azure_test

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func addressOf(node cloud.Node) string { return node.Addresses[0].String() }

// destinations are those of all the security rules.
func (w *world) destinations() (all []string) {
	for _, rule := range w.securityRules() {
		all = append(all, strings.Split(strings.Fields(rule)[5], ",")...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func TestRulesAtNodePortsFollowTheNodesEvenOfAnInvalidService(t *testing.T) {
	c := newWorld(t).tenant("red")
	web := service("web", noFloating)
	c.serve(web)
	c.nodes = []cloud.Node{c.node("red-2")}
	fails(t, c.try(annotated(web, "load-balancer-internal=maybe")).Err, "maybe")
	moved := c.nodes[0].Addresses[0].String()
	equal(t, "rules", c.securityRules(), []string{"500 Allow Tcp Internet > " + moved + " 30080"})
	equal(t, "members", c.poolMembers(), []string{moved})
	c.nodes = nil
	c.serve()
	equal(t, "rules with no node", c.securityRules(), []string{"500 Allow Tcp Internet > 192.0.2.0 30080"})
}

func TestADenialOfAnInvalidServiceOutlastsItsLastNode(t *testing.T) {
	c := newWorld(t).tenant("red")
	web := from(service("web", internal, noFloating, denyRest), "10.0.0.0/8")
	c.serve(web)
	for _, nodes := range [][]cloud.Node{nil, {c.node("red-2")}} {
		c.nodes = nodes
		fails(t, c.restart().try(annotated(web, "load-balancer-internal=maybe")).Err, "maybe")
	}
	equal(t, "members", c.poolMembers(), []string{addressOf(c.nodes[0])})
	equal(t, "open", c.undenied(), nil)
}

func TestANodeLeavesThePoolThoughAnotherCannotJoin(t *testing.T) {
	w := newWorld(t)
	kept, unwelcome := w.node("kept"), w.node("unwelcome")
	c := w.tenant("red", w.intercept(func(r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			r.Body = io.NopCloser(bytes.NewReader(spoil(body, `"`+addressOf(unwelcome)+`"`)))
		}
	}))
	web := service("web")
	c.nodes = append(c.nodes, kept)
	c.serve(web)
	c.nodes = []cloud.Node{kept, unwelcome}
	fails(t, c.try(web).Err, "backend_address_pools_create_or_update")
	equal(t, "members", c.poolMembers(), []string{addressOf(kept)})
}

// spoil makes Azure reject a request that has the quoted address.
func spoil(body []byte, quoted string) []byte {
	return bytes.ReplaceAll(body, []byte(quoted), []byte(`"`+strings.Repeat("x", len(quoted)-2)+`"`))
}

func TestANodeLeavesRulesThatCannotGrow(t *testing.T) {
	c := newWorld(t).tenant("red")
	kept := c.node("kept")
	c.nodes = append(c.nodes, kept)
	closed, plain := from(service("closed", internal, noFloating, denyRest), "10.0.0.0/8"), service("plain", internal)
	c.serve(closed, plain)
	c.SetQuotas(func(q *sim.Quotas) { q.SecurityAddresses = 6 })
	c.nodes = []cloud.Node{kept, c.node("new-1"), c.node("new-2")}
	outcomes := c.balance(t.Context(), closed, plain)
	fails(t, outcomes[0].Err, "SecurityRuleAddressesLimitReached")
	fails(t, outcomes[1].Err, "Service default/closed")
	equal(t, "the other Service's addresses", len(outcomes[1].Ingress), 1)
	equal(t, "destinations", c.destinations(), []string{addressOf(kept)})
	equal(t, "members", c.poolMembers(), []string{addressOf(kept)})

	c.SetQuotas(func(q *sim.Quotas) { q.SecurityAddresses = 9 })
	c.serve(closed, plain)
	equal(t, "members with room", len(c.poolMembers()), 3)
}

func TestEvictionOnlyRemovesAndTellsOfEachFailure(t *testing.T) {
	for _, failing := range []string{putPool, putGroup, putRoutes} {
		t.Run(failing, func(t *testing.T) {
			c := newWorld(t).tenant("red", pods("10.1.0.0/16"))
			gone, kept := c.nodes[0], c.node("kept")
			c.nodes = append(c.nodes, kept)
			c.serve(service("web", noFloating))
			c.route(to(gone, "10.1.1.0/24"), to(kept, "10.1.2.0/24"))
			lent := []cloud.Machine{kept.Machine, c.node("new").Machine}
			c.restart()
			c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Transient, Match: cloudsim.Actions(failing)})
			fails(t, c.Evict(t.Context(), lent), "_create_or_update")
			c.Faults().Clear()
			equal(t, "writes left to do", c.writesOf(func() { succeeds(t, c.Evict(t.Context(), lent)) }), []string{failing})
			equal(t, "members", c.poolMembers(), []string{addressOf(kept)})
			equal(t, "destinations", c.destinations(), []string{addressOf(kept)})
			c.hasRoutes(to(kept, "10.1.2.0/24"))
			equal(t, "calls at rest", c.callsOf(func() { succeeds(t, c.Evict(t.Context(), lent)) }), nil)
		})
	}
}
