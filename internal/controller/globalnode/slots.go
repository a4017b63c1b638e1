package globalnode

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// slotLease is how long a machine can keep others waiting.
const slotLease = 2 * time.Minute

// slots limits how many machines move at once. It need not survive a restart: the machines then ask again.
type slots struct {
	limit int
	wake  func(types.NamespacedName)

	mu      sync.Mutex
	taken   map[string]time.Time
	waiting []string
}

func newSlots(limit int, wake func(types.NamespacedName)) *slots {
	return &slots{limit: limit, wake: wake, taken: map[string]time.Time{}}
}

// take tells whether machine has a slot. If not, it is woken in its turn.
func (s *slots) take(machine string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, has := s.taken[machine]; has {
		return true
	}
	if s.full() {
		if !slices.Contains(s.waiting, machine) {
			s.waiting = append(s.waiting, machine)
		}
		return false
	}
	s.taken[machine] = time.Now()
	s.waiting = slices.DeleteFunc(s.waiting, func(other string) bool { return other == machine })
	return true
}

func (s *slots) release(machine string) {
	s.mu.Lock()
	delete(s.taken, machine)
	s.mu.Unlock()
	s.offer()
}

// offer wakes the machine that has waited longest, if there is a slot for it.
func (s *slots) offer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) > 0 && !s.full() {
		s.wake(types.NamespacedName{Name: s.waiting[0]})
		s.waiting = s.waiting[1:]
	}
}

func (s *slots) full() bool {
	moving := 0
	for _, since := range s.taken {
		if time.Since(since) < slotLease {
			moving++
		}
	}
	return moving >= s.limit
}
