package alibaba

import (
	"cmp"
	"maps"
	"slices"
)

// Balancers returns copies of the balancers, oldest first.
func (s *Sim) Balancers() []Balancer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return each(inOrder(s.balancers), (*Balancer).clone)
}

// Balancer returns a copy of one balancer, and whether it exists.
func (s *Sim) Balancer(id string) (Balancer, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if balancer := s.balancers[id]; balancer != nil {
		return balancer.clone(), true
	}
	return Balancer{}, false
}

// Listeners returns copies of a balancer's listeners, by port and protocol.
func (s *Sim) Listeners(balancerID string) []Listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return each(s.listeners[balancerID], func(l *Listener) Listener { return *l })
}

// Groups returns copies of a balancer's server groups, oldest first, with their members by id, address and port.
func (s *Sim) Groups(balancerID string) []Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	return each(s.groupsOf(balancerID), (*Group).clone)
}

// AccessLists returns copies of the access lists, oldest first, with their entries by range.
func (s *Sim) AccessLists() []AccessList {
	s.mu.Lock()
	defer s.mu.Unlock()
	return each(inOrder(s.accessLists), (*AccessList).clone)
}

// Routes returns copies of the custom entries of all tables, oldest first.
func (s *Sim) Routes() []Route {
	s.mu.Lock()
	defer s.mu.Unlock()
	return each(inOrder(s.routes), func(route *Route) Route { return *route })
}

func (b *Balancer) clone() Balancer {
	clone := *b
	clone.Tags = maps.Clone(b.Tags)
	return clone
}

func (g *Group) clone() Group {
	clone := *g
	clone.Tags = maps.Clone(g.Tags)
	clone.Members = slices.SortedFunc(slices.Values(g.Members), func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.ServerID, b.ServerID), a.ServerIP.Compare(b.ServerIP), cmp.Compare(a.Port, b.Port))
	})
	return clone
}

func (l *AccessList) clone() AccessList {
	clone := *l
	clone.Tags = maps.Clone(l.Tags)
	clone.Entries = slices.SortedFunc(slices.Values(l.Entries), func(a, b AccessEntry) int { return a.Range.Compare(b.Range) })
	return clone
}
