package globalnode

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// slotLease is how long a machine can keep others waiting.
const slotLease = 2 * time.Minute

// slots limits how many machines move at once. It need not survive a restart: the machines then ask again.
type slots struct {
	limit int
	wake  func(types.NamespacedName)

	mu      sync.Mutex
	taken   map[string]time.Time
	waiting sets.Set[string]
}

func newSlots(limit int, wake func(types.NamespacedName)) *slots {
	return &slots{limit: limit, wake: wake, taken: map[string]time.Time{}, waiting: sets.New[string]()}
}

// take tells whether machine has a slot. If not, it is woken when one is released.
func (s *slots) take(machine string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, has := s.taken[machine]; has {
		return true
	}
	moving := 0
	for _, since := range s.taken {
		if time.Since(since) < slotLease {
			moving++
		}
	}
	if moving >= s.limit {
		s.waiting.Insert(machine)
		return false
	}
	s.taken[machine] = time.Now()
	return true
}

func (s *slots) release(machine string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, has := s.taken[machine]; !has {
		return
	}
	delete(s.taken, machine)
	for _, name := range sets.List(s.waiting) {
		s.wake(types.NamespacedName{Name: name})
	}
	s.waiting.Clear()
}
