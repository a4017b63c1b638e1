package cloudcontract

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// story is a cluster's life beside a neighbour whose Service has the same name and UID as one of its own.
type story struct {
	*cluster
	services map[string]cloud.Service
	routes   []cloud.Route
	// prunes tells that Services have vanished without a removal.
	prunes bool
	// theirs is what the neighbour has written to, and does not share.
	theirs map[string]bool
	// start is the account with nothing but the neighbour in it.
	start string
}

type step struct {
	name string
	wish func(*story)
}

var life = []step{
	{"create a Service", func(s *story) {
		s.nodes = nodesOn(s.account.machines[:2]...)
		s.put(service("web", ports(tcp(80, 30080)), onlyFrom("203.0.113.0/24")))
	}},
	{"create two at once", func(s *story) {
		s.put(service("dns", internal, ports(udp(53, 30053))))
		s.put(service("shop", toNodePorts, ports(tcp(443, 30443))))
	}},
	{"add routes", func(s *story) {
		s.routes = []cloud.Route{s.routeTo(0, s.account.machines[0]), s.routeTo(1, s.account.machines[1])}
	}},
	{"add a port and move one", func(s *story) { s.edit("web", ports(tcp(80, 30081), udp(81, 30082))) }},
	{"drop a port", func(s *story) { s.edit("web", ports(tcp(80, 30081))) }},
	{"change the ranges", func(s *story) { s.edit("web", onlyFrom("198.51.100.0/24", nobody)) }},
	{"change the policy", func(s *story) { s.edit("web", localPods(s.account.machines[0])) }},
	{"replace a node", func(s *story) {
		s.nodes = nodesOn(s.account.machines[1:]...)
		s.edit("web", localPods(s.account.machines[2]))
		s.routes[0] = s.routeTo(0, s.account.machines[2])
	}},
	{"lift the ranges", func(s *story) { s.edit("web", onlyFrom()) }},
	{"turn internal", func(s *story) {
		if s.account.settings.Azure != nil {
			s.edit("shop", internal)
			return
		}
		// Alibaba Cloud cannot change an address's type, so the Service is made anew under its name.
		successor := service("second shop", internal, ports(tcp(443, 30444)))
		successor.Name = "shop"
		s.services["old shop"], s.services["shop"] = edited(s.services["shop"], removed), successor
	}},
	{"add ranges", func(s *story) { s.edit("dns", onlyFrom(nobody)) }},
	{"remove a Service", func(s *story) { s.edit("web", removed) }},
	{"prune a Service", func(s *story) {
		delete(s.services, "dns")
		s.routes, s.prunes = s.routes[:1], true
	}},
	{"prune everything", func(s *story) {
		clear(s.services)
		s.routes = nil
	}},
}

func (v vendor) begin(t *testing.T) *story {
	t.Helper()
	a := v.simulate(t, cloudsim.Options{NoTraffic: true})
	neighbour := a.cluster(t, second, a.machines[0])
	neighbour.change(service("web", ports(tcp(80, 30080)), onlyFrom("203.0.113.0/24")))
	neighbour.route(neighbour.routeTo(0, a.machines[0]))
	s := &story{cluster: a.cluster(t, first), services: map[string]cloud.Service{}, theirs: map[string]bool{}, start: a.sim.Snapshot()}
	for _, write := range a.sim.Journal().Writes() {
		s.theirs[write.Resource] = write.Resource != "" && !shared.MatchString(write.Resource)
	}
	a.sim.Journal().Reset()
	return s
}

func (s *story) put(service cloud.Service) { s.services[service.Name] = service }

func (s *story) edit(name string, options ...option) {
	s.services[name] = edited(s.services[name], options...)
}

func (s *story) all() []cloud.Service {
	var services []cloud.Service
	for _, name := range slices.Sorted(maps.Keys(s.services)) {
		services = append(services, s.services[name])
	}
	return services
}

// pass is one round of the controller's. It prunes only in the steps that are about pruning, so no other can leave
// its leftovers to that.
func (s *story) pass(ctx context.Context) error {
	_, err := s.balanceOnce(ctx, s.all())
	if s.prunes {
		err = errors.Join(err, s.driver.Prune(ctx, uids(s.all())))
	}
	if err = errors.Join(err, s.routeOnce(ctx, s.routes)); err == nil {
		maps.DeleteFunc(s.services, func(_ string, service cloud.Service) bool { return service.Remove })
	}
	return err
}

// settle repeats passes until one succeeds. A refusal is not retried, since the controller would wait minutes.
func (s *story) settle() {
	s.t.Helper()
	must(s.t, s.account.eventually(s.account.ctx, func(ctx context.Context) error {
		err := s.pass(ctx)
		if _, refused := errors.AsType[*cloud.RefusedError](err); refused {
			s.t.Fatalf("a fault was taken for a bad wish: %v", err)
		}
		return err
	}))
}

var creations = []func(*story){
	func(s *story) {
		s.put(service("web", ports(tcp(80, 30080), udp(53, 30053)), onlyFrom(nobody), annotated(alibabaPrefix+"name", "chosen")))
		s.routes = []cloud.Route{s.routeTo(0, s.account.machines[0])}
	},
	func(s *story) { s.put(service("private", internal, ports(tcp(80, 30080)), onlyFrom(nobody))) },
	// These use what only the allowance admits.
	func(s *story) {
		switch sim := s.account.sim.(type) {
		case *alibaba.Sim:
			lent, err := sim.AddBalancer(alibaba.Balancer{Name: "lent"})
			must(s.t, err)
			s.Allowance.LoadBalancers = []string{lent.ID}
			s.put(service("guest", ports(tcp(80, 30080)), onlyFrom(nobody), annotated(alibabaPrefix+"id", lent.ID), annotated(alibabaPrefix+"force-override-listeners", "true")))
		case *azure.Sim:
			sim.AddResourceGroup("elsewhere")
			_, err := sim.AddPublicIP(azure.ResourceGroup, "lent", armnetwork.PublicIPAddress{})
			must(s.t, err)
			s.Allowance.ResourceGroups, s.Allowance.Addresses = []string{"elsewhere"}, []string{"lent"}
			s.put(service("guest", ports(tcp(80, 30080)), annotated(azurePrefix+"pip-name", "lent")))
			s.put(service("abroad", ports(tcp(80, 30081)), annotated(azurePrefix+"load-balancer-resource-group", "elsewhere")))
		}
	},
}
