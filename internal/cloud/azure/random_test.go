package azure_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// randomWish returns the nth Service with a random choice of settings. It may ask for one of the addresses.
func randomWish(random *rand.Rand, s cloud.Service, nth int, addresses []string) cloud.Service {
	s = edited(onPort(s, int32(nth)), func(spec *corev1.ServiceSpec) { spec.Ports[0].NodePort += int32(nth) })
	for _, annotation := range []string{internal, noFloating, denyRest, "pip-tags=a=b"} {
		if random.IntN(3) == 0 {
			s = annotated(s, annotation)
		}
	}
	if random.IntN(2) == 0 {
		s = from(s, fmt.Sprintf("10.%d.0.0/16", random.IntN(2)))
	}
	if random.IntN(4) == 0 {
		s = withFamilies(s, "IPv4", "IPv6")
	}
	if random.IntN(2) == 0 {
		s = pinned(s, addresses[random.IntN(len(addresses))])
	}
	return s
}

func TestAnySequenceOfChangesComesToRestAndLeavesNothing(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
			static := w.usersIP(sim.ResourceGroup, "static")
			c := w.tenant("red", allowAddresses(static))
			nodes := []cloud.Node{c.nodes[0], c.node("red-2")}
			before, plain := c.Snapshot(), services(4)
			served, addresses := map[int]cloud.Service{}, map[int]string{}
			for range 10 {
				known, chosen := []string{static}, random.Perm(len(plain))[:1+random.IntN(3)]
				for i := range plain {
					if address, found := addresses[i]; found {
						known = append(known, address)
					}
				}
				batch := each(chosen, func(i int) cloud.Service {
					if random.IntN(4) == 0 {
						return removed(plain[i])
					}
					return randomWish(random, plain[i], i, known)
				})
				if c.nodes = nodes[random.IntN(2):]; random.IntN(3) == 0 {
					c.restart()
				}
				for at, outcome := range c.balance(t.Context(), batch...) {
					if _, refused := errors.AsType[*cloud.RefusedError](outcome.Err); refused {
						continue
					}
					succeeds(t, outcome.Err)
					i := chosen[at]
					delete(served, i)
					delete(addresses, i)
					if !batch[at].Remove {
						served[i], addresses[i] = batch[at], outcome.Ingress[0].IP
					}
				}
				for i, s := range served {
					equal(t, "writes at rest", c.writesOf(func() { equal(t, "address at rest", c.serve(s), []string{addresses[i]}) }), nil)
				}
			}
			for _, s := range slices.Backward(plain) {
				c.serve(removed(s))
			}
			equal(t, "account", c.Snapshot(), before)
		})
	}
}
