package cloudcontract

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// result is what a step ends with.
type result struct {
	state []string
	// moved are the Services whose address has changed.
	moved  []string
	writes int
}

// play takes a step by means of carryOut, and checks that the neighbour was left alone.
func (s *story) play(step step, carryOut func(*story)) result {
	s.t.Helper()
	before := addresses(s.all())
	step.wish(s)
	s.account.sim.Journal().Reset()
	carryOut(s)
	s.account.sim.Faults().Clear()

	writes := s.account.sim.Journal().Writes()
	for _, write := range writes {
		if s.theirs[write.Resource] {
			s.t.Errorf("%s: the neighbour was touched by %v", step.name, write)
		}
	}
	r := result{state: s.describe(), writes: len(writes)}
	for name, address := range addresses(s.all()) {
		if old, had := before[name]; had && old != address {
			r.moved = append(r.moved, name)
		}
	}
	slices.Sort(r.moved)
	return r
}

func (s *story) expectTheStart() {
	s.t.Helper()
	if diff := cmp.Diff(s.start, s.account.sim.Snapshot()); diff != "" {
		s.t.Errorf("the account is not as it was (-before +after):\n%s\nafter %v", diff, s.account.sim.Journal().Writes())
	}
}

// undisturbed returns the result of each step, and the most writes that one takes.
func (v vendor) undisturbed(t *testing.T) (results []result, mostWrites int) {
	t.Helper()
	s := v.begin(t)
	for _, step := range life {
		r := s.play(step, func(s *story) { must(t, s.pass(t.Context())) })
		if r.writes == 0 {
			t.Fatalf("%s: nothing was written", step.name)
		}
		results, mostWrites = append(results, r), max(mostWrites, r.writes)
	}
	s.expectTheStart()
	return results, mostWrites
}

// disturbed plays all steps by means of carryOut, and expects each to end as it does undisturbed.
func (v vendor) disturbed(t *testing.T, want []result, carryOut func(*story)) {
	t.Helper()
	s := v.begin(t)
	for i, step := range life {
		got := s.play(step, carryOut)
		if !slices.Equal(got.state, want[i].state) || !slices.Equal(got.moved, want[i].moved) {
			t.Fatalf("%s ends otherwise (-undisturbed +disturbed):\n%s%s\nafter %v", step.name,
				cmp.Diff(want[i].state, got.state), cmp.Diff(want[i].moved, got.moved), s.account.sim.Journal().Writes())
		}
	}
	s.expectTheStart()
}

// killedAfter runs a pass whose process dies when its nth write has taken effect, and tells whether it came to that.
// The credentials change at that instant, so that nothing more of the dead driver's reaches the account.
func (s *story) killedAfter(n int) (killed bool) {
	s.t.Helper()
	ctx, kill := context.WithCancel(s.account.ctx)
	defer kill()
	var writes atomic.Int64
	next := make(chan cloud.Credentials, 1)
	s.account.sim.Faults().AfterWrite(func(cloudsim.Call) {
		if writes.Add(1) == int64(n) {
			next <- s.account.sim.RotateCredentials()
			kill()
		}
	})
	err := s.pass(ctx)
	s.account.sim.Faults().Clear()
	if writes.Load() < int64(n) {
		must(s.t, err)
		return false
	}
	s.account.credentials = <-next
	return true
}

func failsOnce(kind cloudsim.FaultKind) func(*story, int) bool {
	return func(s *story, n int) bool {
		var writes atomic.Int64
		s.account.sim.Faults().Add(cloudsim.Fault{Kind: kind, Times: 1, Match: func(call cloudsim.Call) bool {
			return call.Write && writes.Add(1) == int64(n)
		}})
		s.settle()
		return writes.Load() >= int64(n)
	}
}

// Each step starts from the undisturbed state, so one run can disturb the nth write of every step.
func TestConvergesWhicheverWriteIsDisturbed(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		want, mostWrites := v.undisturbed(t)
		group := sideBySide(t)
		for name, disturb := range map[string]func(s *story, n int) (happened bool){
			"killed after write": func(s *story, n int) bool {
				killed := s.killedAfter(n)
				if killed {
					s.restart()
					s.settle()
				}
				return killed
			},
			"reply lost to write": failsOnce(cloudsim.LoseReply),
			"failure of write":    failsOnce(cloudsim.Fail),
		} {
			for n := 1; n <= mostWrites; n++ {
				group.run(fmt.Sprint(name, " ", n), func(t *testing.T) {
					happened := false
					v.disturbed(t, want, func(s *story) { happened = disturb(s, n) || happened })
					if !happened {
						t.Errorf("no step had %d writes", n)
					}
				})
			}
		}
		group.Wait()
	})
}

func TestConvergesUnderRandomFaults(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		want, _ := v.undisturbed(t)
		group := sideBySide(t)
		for seed := range uint64(6) {
			group.run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				random, met := rand.New(rand.NewPCG(seed, 0)), map[cloudsim.FaultKind]bool{}
				odds := []struct {
					kind         cloudsim.FaultKind
					oneIn, times int
				}{{cloudsim.Throttle, 8, 3}, {cloudsim.Transient, 12, 1}, {cloudsim.FailAsync, 3, 2}}
				v.disturbed(t, want, func(s *story) {
					for _, fault := range odds {
						s.account.sim.Faults().Add(cloudsim.Fault{Kind: fault.kind, Times: fault.times, Delay: time.Millisecond, Match: func(cloudsim.Call) bool {
							return random.IntN(fault.oneIn) == 0
						}})
					}
					s.settle()
					for _, call := range s.account.sim.Journal().Calls() {
						met[call.Fault] = true
					}
				})
				for _, fault := range odds {
					if !met[fault.kind] {
						t.Errorf("no call met a fault of the kind %s", fault.kind)
					}
				}
			})
		}
		group.Wait()
	})
}

// A tenant is deleted while its controller is at work, and after an admin has taken its allowance away.
func TestPruneAloneClearsAHalfMadeCluster(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		for i, creation := range creations {
			create := func(t *testing.T) *story {
				s := v.begin(t)
				s.nodes = nodesOn(s.account.machines...)
				creation(s)
				s.start = s.account.sim.Snapshot()
				s.restart()
				return s
			}
			whole := create(t)
			must(t, whole.pass(t.Context()))
			writes := len(whole.account.sim.Journal().Writes())
			if writes == 0 {
				t.Fatalf("creation %d wrote nothing", i+1)
			}
			group := sideBySide(t)
			for n := range writes {
				group.run(fmt.Sprintf("creation %d killed after write %d", i+1, n+1), func(t *testing.T) {
					s := create(t)
					if !s.killedAfter(n + 1) {
						t.Fatal("the creation took fewer writes than before")
					}
					s.Allowance = &v1alpha1.CloudAllowance{}
					s.restart()
					must(t, s.removeAll(t.Context()))
					s.expectTheStart()
				})
			}
			group.Wait()
		}
	})
}
