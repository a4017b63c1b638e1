package azure

import (
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	fieldExisting  = "spec.exposure.loadBalancer.existing"
	internalSuffix = "-internal"
)

// site is a balancer as a place for the cluster's frontends, and knows their names there.
type site struct {
	name, id string
	borrowed bool
	// prefix starts the names of frontends, rules and probes. It is empty in a balancer that is the cluster's alone.
	prefix string
	pool   string
}

func (s scope) ownSite(name string) site {
	return site{name: name, id: s.networkID(s.group(), "loadBalancers", name), pool: s.cluster.ID}
}

func (s scope) borrowedSite(name string) site {
	return site{name: name, id: s.networkID(s.group(), "loadBalancers", name), borrowed: true, prefix: s.stamp, pool: s.stamp + "nodes"}
}

// existing is the name of the balancer to reuse, if there is one.
func (s scope) existing() string { return strings.TrimSpace(valueOf(s.cluster.APIServer).Existing) }

// madeBalancer goes by the name and the tag. If the tag has been removed, the name of the pool stands in for it.
func (s scope) madeBalancer(b *armnetwork.LoadBalancer) bool {
	name := lower(b.Name)
	if name != s.cluster.ID && name != s.cluster.ID+internalSuffix {
		return false
	}
	at, owner := s.ownSite(name), tagsOf(b.Tags).cluster()
	return owner == s.cluster.ID || owner == "" && at.hasPool(b) && len(at.marksIn(b)) > 0
}

func notOurs(title string) error {
	return cloud.Refuse("the %s exists and is not this cluster's; an admin must remove it", title)
}

func layoutOf(b *armnetwork.LoadBalancer) armnetwork.LoadBalancerPropertiesFormat {
	return valueOf(valueOf(b).Properties)
}

func (at site) reference(kind, name string) *armnetwork.SubResource {
	return &armnetwork.SubResource{ID: new(at.id + "/" + kind + "/" + name)}
}

// referenced is the name, in lower case, of the child that a reference leads to.
func referenced(reference *armnetwork.SubResource) string {
	return lastSegment(lower(valueOf(reference).ID))
}

func (at site) markIn(name *string) (mark, bool) { return markAfter(at.prefix, name) }

func (at site) isOf(m mark, name *string) bool {
	found, ours := at.markIn(name)
	return ours && found == m
}

func (at site) marksIn(b *armnetwork.LoadBalancer) sets.Set[mark] {
	marks, layout := sets.New[mark](), layoutOf(b)
	note := func(name *string) {
		if m, ours := at.markIn(name); ours {
			marks.Insert(m)
		}
	}
	for _, frontend := range layout.FrontendIPConfigurations {
		note(frontend.Name)
	}
	for _, rule := range layout.LoadBalancingRules {
		note(rule.Name)
	}
	for _, probe := range layout.Probes {
		note(probe.Name)
	}
	return marks
}

func (at site) poolName(f family) string { return at.pool + f.suffix() }

func (at site) poolIn(b *armnetwork.LoadBalancer, f family) *armnetwork.BackendAddressPool {
	return find(layoutOf(b).BackendAddressPools, func(pool *armnetwork.BackendAddressPool) bool {
		return strings.EqualFold(valueOf(pool.Name), at.poolName(f))
	})
}

func (at site) hasPool(b *armnetwork.LoadBalancer) bool {
	return at.poolIn(b, ipv4) != nil || at.poolIn(b, ipv6) != nil
}

func (at site) hasPartsIn(b *armnetwork.LoadBalancer) bool {
	return at.hasPool(b) || len(at.marksIn(b)) > 0
}

func frontendNamed(b *armnetwork.LoadBalancer, name string) *armnetwork.FrontendIPConfiguration {
	return find(layoutOf(b).FrontendIPConfigurations, func(f *armnetwork.FrontendIPConfiguration) bool {
		return strings.EqualFold(valueOf(f.Name), name)
	})
}
