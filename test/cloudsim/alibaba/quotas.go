package alibaba

// Quotas are the account's limits. Lowering one takes nothing away.
type Quotas struct {
	Balancers            int
	ListenersPerBalancer int
	// BackendsPerBalancer counts the members of all the balancer's groups.
	BackendsPerBalancer int
	BackendsPerCall     int
	// AttachmentsPerServer counts the memberships of one instance in all the account's groups.
	AttachmentsPerServer int
	TagsPerResource      int
	AccessLists          int
	EntriesPerAccessList int
	EntriesPerCall       int
	RoutesPerTable       int
}

func defaultQuotas() Quotas {
	return Quotas{
		Balancers: 30, ListenersPerBalancer: 50, BackendsPerBalancer: 200, BackendsPerCall: 20, AttachmentsPerServer: 50,
		TagsPerResource: 20, AccessLists: 50, EntriesPerAccessList: 300, EntriesPerCall: 50, RoutesPerTable: 200,
	}
}

// SetQuotas changes limits, which start as the cloud's defaults.
func (s *Sim) SetQuotas(change func(*Quotas)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.quotas)
}
