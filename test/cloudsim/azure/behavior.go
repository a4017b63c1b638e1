package azure

// Behavior chooses among the ways in which Azure may behave. The zero value is the public cloud in a region with zones.
type Behavior struct {
	// AzureStack takes only the API versions of Azure Stack Hub, and has no zones.
	AzureStack bool
	// NoZones makes the region one without availability zones.
	NoZones bool
	// IgnoreIfNoneMatch lets a write with "If-None-Match: *" replace what exists. Azure does not say that it refuses one.
	IgnoreIfNoneMatch bool
	// RetryAfterAsDate words the wait of a throttled call as a date.
	RetryAfterAsDate bool
	// PageSize is how many items a page of a list has, 50 by default.
	PageSize int
}

// SetBehavior replaces the behavior.
func (s *Sim) SetBehavior(behavior Behavior) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behavior = behavior
}

func (s *Sim) zones() []string {
	if s.behavior.AzureStack || s.behavior.NoZones {
		return nil
	}
	return []string{"1", "2", "3"}
}

// Quotas are the subscription's limits.
type Quotas struct {
	// Frontends and Rules are for each balancer.
	Frontends, Rules int
	PublicIPs        int
	// SecurityRules and SecurityAddresses are for each security group. Sources and destinations count apart.
	SecurityRules, SecurityAddresses int
	// Routes is for each table.
	Routes int
}

var defaultQuotas = Quotas{Frontends: 600, Rules: 1500, PublicIPs: 1000, SecurityRules: 1000, SecurityAddresses: 4000, Routes: 400}

// SetQuotas changes quotas. What is over a lowered one stays, and may be rewritten as long as it does not grow.
func (s *Sim) SetQuotas(change func(*Quotas)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.quotas)
}

func checkQuota(code, what string, count, before, limit int) *refusal {
	if count > limit && count > before {
		return invalid(code, "Cannot have more than %d %s.", limit, what)
	}
	return nil
}
