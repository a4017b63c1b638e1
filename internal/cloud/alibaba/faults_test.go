package alibaba_test

import (
	"context"
	"fmt"
	"regexp"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// story is a Service's life, with a step that changes nearly all of it.
type story struct {
	*cluster
	service cloud.Service
	before  string
}

func newStory(t *testing.T, reused bool) *story {
	s := &story{cluster: newWorld(t).host("blue", 2)}
	id, _ := s.lend()
	if s.service = newService("web", "name=web"); reused {
		s.service = reusing(id, "web", "name=web")
	}
	s.before = s.Snapshot()
	return s
}

// steps returns the Service as it is at each, with a UID that the cloud has not seen.
func (s *story) steps() []cloud.Service {
	first := cloud.Service{Service: s.service.DeepCopy()}
	first.UID, first.Spec.LoadBalancerSourceRanges = newService("").UID, ranges(0, 1)
	second := cloud.Service{Service: first.DeepCopy()}
	second.Spec.LoadBalancerSourceRanges = ranges(1, 1)
	onPort(second, 1)
	addPort(second, corev1.ProtocolUDP, webPort, nodePort+1)
	return []cloud.Service{first, second, removal(second)}
}

var chosenByChance = regexp.MustCompile(`(lb|rsp|acl)-[a-z0-9]+|127\.[.0-9]+|a[0-9a-f]{31}|[0-9a-f]{12}|starting|running`)

// shape is the account without its ids and addresses.
func (s *story) shape() string { return chosenByChance.ReplaceAllString(s.Snapshot(), "_") }

// disturbed tells the story once for each write of the step. disturb gets the number of that write, and does the step.
func (s *story) disturbed(step int, disturb func(write int, service cloud.Service) (ended bool)) {
	var want string
	var writes int
	for i, service := range s.steps() {
		s.Journal().Reset()
		if s.sync(service); i == step {
			want, writes = s.shape(), len(s.Journal().Writes())
		}
	}
	if writes == 0 {
		s.t.Fatal("the step has no write to disturb")
	}
	for write := 1; write <= writes; write++ {
		steps := s.steps()
		for _, service := range steps[:step] {
			s.sync(service)
		}
		if ended := disturb(write, steps[step]); !ended {
			equal(s.t, s.shape(), want)
			s.sync(steps[2])
		}
		if equal(s.t, s.Snapshot(), s.before); s.t.Failed() {
			s.t.Fatalf("after write %d of %d", write, writes)
		}
	}
}

func (s *story) killAfter(write int, service cloud.Service) {
	ctx, kill := context.WithCancel(s.t.Context())
	defer kill()
	var writes atomic.Int32
	s.Faults().AfterWrite(func(cloudsim.Call) {
		if int(writes.Add(1)) == write {
			kill()
		}
	})
	s.try(ctx, service)
	s.Faults().Clear()
	equal(s.t, ctx.Err(), context.Canceled)
	s.restart()
}

func forEachStep(t *testing.T, test func(s *story, write int, service cloud.Service) (ended bool)) {
	t.Parallel()
	for _, reused := range []bool{false, true} {
		for step, name := range []string{"creation", "change", "removal"} {
			t.Run(fmt.Sprintf("%s reused=%v", name, reused), func(t *testing.T) {
				s := newStory(t, reused)
				s.disturbed(step, func(write int, service cloud.Service) bool { return test(s, write, service) })
			})
		}
	}
}

func TestKilledAfterAnyWriteItConverges(t *testing.T) {
	forEachStep(t, func(s *story, write int, service cloud.Service) bool {
		s.killAfter(write, service)
		s.sync(service)
		return false
	})
}

func TestKilledAfterAnyWriteItLeaksNothing(t *testing.T) {
	forEachStep(t, func(s *story, write int, service cloud.Service) bool {
		s.killAfter(write, service)
		equal(s.t, s.Prune(s.t.Context(), nil), nil)
		return true
	})
}

func TestWithAnyReplyLostItConverges(t *testing.T) {
	forEachStep(t, func(s *story, write int, service cloud.Service) bool {
		writes := 0
		s.Faults().Add(cloudsim.Fault{Kind: cloudsim.LoseReply, Times: 1, Match: func(call cloudsim.Call) bool {
			if call.Write {
				writes++
			}
			return writes == write
		}})
		s.try(s.t.Context(), service)
		s.sync(service)
		return false
	})
}

func TestFailingServiceHoldsUpNoOtherAndIsRepaired(t *testing.T) {
	c, services := newWorld(t).host("blue", 1), []cloud.Service{newService("a"), newService("b")}
	c.sync(services...)
	group := c.groupOf(services[0]).ID
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.Fail, Times: 1, Code: "Forbidden", Match: func(call cloudsim.Call) bool { return call.Resource == group }})
	c.addNode("new")
	outcomes := c.try(t.Context(), services...)
	fails(t, outcomes[0].Err, "AddVServerGroupBackendServers: Forbidden")
	equal(t, []any{len(outcomes[0].Ingress), outcomes[1].Err}, []any{1, nil})
	c.sync(services...)
	equal(t, c.weights(services[0]), map[string]int{"blue0": 100, "new": 100})
}

func TestListenerThatFailsToStartIsReportedAndStartedAgain(t *testing.T) {
	c, service := newWorld(t).host("blue", 1), newService("web")
	c.Faults().Add(cloudsim.Fault{Kind: cloudsim.FailAsync, Times: 1, Match: cloudsim.Actions("StartLoadBalancerListener")})
	outcome := c.try(t.Context(), service)[0]
	fails(t, outcome.Err, "did not start")
	equal(t, len(outcome.Ingress), 0)
	c.sync(service)
	equal(t, c.Listeners(c.groupOf(service).BalancerID)[0].Status, "running")
}
