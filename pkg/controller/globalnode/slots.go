package globalnode

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// slots limits how many machines move at once. It need not survive a restart: the machines then ask again.
type slots struct {
	limit int
	wake  func(types.NamespacedName)

	mu             sync.Mutex
	taken, waiting sets.Set[string]
}

func newSlots(limit int, wake func(types.NamespacedName)) *slots {
	return &slots{limit: limit, wake: wake, taken: sets.New[string](), waiting: sets.New[string]()}
}

// take tells whether machine has a slot. If not, it is woken when one comes free.
func (s *slots) take(machine string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.taken.Has(machine) && s.taken.Len() >= s.limit {
		s.waiting.Insert(machine)
		return false
	}
	s.taken.Insert(machine)
	return true
}

func (s *slots) release(machine string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.taken.Has(machine) {
		return
	}
	s.taken.Delete(machine)
	for _, name := range sets.List(s.waiting) {
		s.wake(types.NamespacedName{Name: name})
	}
	s.waiting.Clear()
}
