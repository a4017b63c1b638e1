package azure

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"
)

// balancerGoal is what one balancer should become. The parts of Services that it does not name stay as they are.
type balancerGoal struct {
	scope
	site
	// services has no parts for a Service that leaves.
	services map[mark]parts
	// released are the frontends that these Services have used, by name. Each goes once no rule needs it.
	released map[string]mark
	// guarded are private addresses that security rules still name. Were one freed, those rules would meet its next owner.
	guarded sets.Set[netip.Addr]
	members members
	// mayShrink lets the existing pools lose members, and mayGrow gain some as well. mayRetag brings the tags up to date.
	mayShrink, mayGrow, mayRetag bool
}

func (g balancerGoal) plan(r revision[armnetwork.LoadBalancer]) (*armnetwork.LoadBalancer, sets.Set[mark]) {
	frontends := newChildren(func(f *armnetwork.FrontendIPConfiguration) *string { return f.Name }, viewFrontend)
	rules := newChildren(func(r *armnetwork.LoadBalancingRule) *string { return r.Name }, viewRule)
	probes := newChildren(func(p *armnetwork.Probe) *string { return p.Name }, viewProbe)
	want := func(m mark, p parts) {
		frontends.want(m, p.frontends...)
		rules.want(m, p.rules...)
		probes.want(m, p.probes...)
	}
	for m, had := range g.partsIn(r.sound) {
		if r.heldBack.Has(m) && g.names(m) {
			want(m, had)
		}
	}
	for _, m := range slices.Sorted(maps.Keys(g.services)) {
		if !r.heldBack.Has(m) {
			want(m, g.services[m])
		}
	}

	changed, layout := sets.New[mark](), layoutOf(r.current)
	layout.LoadBalancingRules = rules.merge(layout.LoadBalancingRules, func(r *armnetwork.LoadBalancingRule) (mark, bool) { return g.owner(r.Name) }, changed)
	layout.Probes = probes.merge(layout.Probes, func(p *armnetwork.Probe) (mark, bool) { return g.owner(p.Name) }, changed)
	inUse := usedBy(layout)
	layout.FrontendIPConfigurations = frontends.merge(layout.FrontendIPConfigurations, func(f *armnetwork.FrontendIPConfiguration) (mark, bool) {
		m, ours := g.released[lower(f.Name)]
		if !ours {
			m, ours = g.owner(f.Name)
		}
		return m, ours && !inUse.frontends.Has(lower(f.Name)) && !g.guarded.Has(privateAddress(f))
	}, changed)

	if !g.borrowed && len(layout.FrontendIPConfigurations) == 0 {
		if r.current != nil && len(changed) == 0 {
			changed.Insert(upkeep)
		}
		return nil, changed
	}
	layout.BackendAddressPools = g.planPools(r, inUse.pools, changed)
	next := g.shell(r, changed)
	next.Properties = &layout
	return &next, changed
}

func (g balancerGoal) names(m mark) bool {
	_, named := g.services[m]
	return named
}

// owner tells which of the goal's Services a child is named for.
func (g balancerGoal) owner(name *string) (mark, bool) {
	m, ours := g.markIn(name)
	return m, ours && g.names(m)
}

// shell is the balancer without its children.
func (g balancerGoal) shell(r revision[armnetwork.LoadBalancer], changed sets.Set[mark]) armnetwork.LoadBalancer {
	if r.current == nil {
		return armnetwork.LoadBalancer{
			Location: &g.account.Location, ExtendedLocation: g.edgeZone(), Tags: g.retag(nil, nil, true).pointers(),
			SKU: &armnetwork.LoadBalancerSKU{Name: new(armnetwork.LoadBalancerSKUNameStandard)},
		}
	}
	shell, present := *r.current, tagsOf(r.current.Tags)
	if wanted := g.retag(present, nil, true); !g.borrowed && g.mayRetag && !r.heldBack.Has(upkeep) && !wanted.equal(present) {
		shell.Tags = wanted.pointers()
		changed.Insert(upkeep)
	}
	return shell
}

// usage has the names of the frontends and pools that rules of any kind refer to.
type usage struct{ frontends, pools sets.Set[string] }

func usedBy(layout armnetwork.LoadBalancerPropertiesFormat) usage {
	u := usage{sets.New[string](), sets.New[string]()}
	note := func(pool *armnetwork.SubResource, frontends ...*armnetwork.SubResource) {
		u.pools.Insert(referenced(pool))
		for _, frontend := range frontends {
			u.frontends.Insert(referenced(frontend))
		}
	}
	for _, rule := range layout.LoadBalancingRules {
		note(valueOf(rule.Properties).BackendAddressPool, valueOf(rule.Properties).FrontendIPConfiguration)
	}
	for _, rule := range layout.InboundNatRules {
		note(valueOf(rule.Properties).BackendAddressPool, valueOf(rule.Properties).FrontendIPConfiguration)
	}
	for _, rule := range layout.OutboundRules {
		note(valueOf(rule.Properties).BackendAddressPool, valueOf(rule.Properties).FrontendIPConfigurations...)
	}
	return u
}

// sameButForMembers tells that next, as plan has made it, differs from current only in the members of pools.
func sameButForMembers(current, next *armnetwork.LoadBalancer) bool {
	a, b := layoutOf(current), layoutOf(next)
	return current != nil && tagsOf(current.Tags).equal(tagsOf(next.Tags)) &&
		slices.Equal(a.FrontendIPConfigurations, b.FrontendIPConfigurations) &&
		slices.Equal(a.LoadBalancingRules, b.LoadBalancingRules) && slices.Equal(a.Probes, b.Probes) &&
		slices.EqualFunc(a.BackendAddressPools, b.BackendAddressPools, func(a, b *armnetwork.BackendAddressPool) bool { return lower(a.Name) == lower(b.Name) })
}
