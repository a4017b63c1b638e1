package azure

import (
	"cmp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	defaultMaxRules = 250
	// A security group holds so much, and a tenant may fill a fifth of it.
	maxSecurityRules        = 1000
	maxSecurityDestinations = 4000
	tenantsPerGroup         = 5
)

// ledger books what the Services of a batch take, so that one that does not fit is refused before anything is written.
type ledger struct {
	scope
	members members
	leaving sets.Set[mark]
	sites   map[*balancer]*siteBook

	securityRules, destinations share
}

type siteBook struct {
	// frontends are those that the batch has chosen, by name in lower case.
	frontends map[string]*armnetwork.FrontendIPConfiguration
	ports     map[frontendPort]mark
	rules     share
}

type frontendPort struct {
	frontend, protocol string
	port               int32
}

// share is how much each Service has of something that is limited.
type share map[mark]int

// exceeds returns the total that amount would lead to, and whether it is too much. What a Service has, it may keep.
func (s share) exceeds(m mark, amount, limit int) (int, bool) {
	total := amount - s[m]
	for _, has := range s {
		total += has
	}
	return total, total > limit && amount > s[m]
}

func newLedger(s scope, members members, leaving sets.Set[mark], group *armnetwork.SecurityGroup) *ledger {
	l := &ledger{scope: s, members: members, leaving: leaving, sites: map[*balancer]*siteBook{}, securityRules: share{}, destinations: share{}}
	for m, rules := range s.rulesByMark(group) {
		if !leaving.Has(m) {
			l.securityRules[m], l.destinations[m] = len(rules), countDestinations(s.retarget(rules, members.remainingOf))
		}
	}
	return l
}

func (l *ledger) bookOf(at *balancer) *siteBook {
	if l.sites[at] == nil {
		book := &siteBook{frontends: map[string]*armnetwork.FrontendIPConfiguration{}, ports: map[frontendPort]mark{}, rules: share{}}
		for _, rule := range layoutOf(at.value).LoadBalancingRules {
			if m, _ := at.markIn(rule.Name); !l.leaving.Has(m) {
				view := viewRule(rule)
				book.ports[frontendPort{view.frontend, view.protocol, view.port}] = m
				book.rules[m]++
			}
		}
		l.sites[at] = book
	}
	return l.sites[at]
}

// frontendLike returns a frontend of the cluster's that matches, be it chosen in this batch or present already.
func (l *ledger) frontendLike(at *balancer, match func(*armnetwork.FrontendIPConfiguration) bool) *armnetwork.FrontendIPConfiguration {
	chosen := l.bookOf(at).frontends
	for _, frontend := range chosen {
		if match(frontend) {
			return frontend
		}
	}
	return find(layoutOf(at.value).FrontendIPConfigurations, func(f *armnetwork.FrontendIPConfiguration) bool {
		_, ours := at.markIn(f.Name)
		return ours && chosen[lower(f.Name)] == nil && match(f)
	})
}

// freeName names a new frontend for its Service. If others still use the one of that name, target tells the two apart.
func (l *ledger) freeName(j *job, f family, target string) *string {
	name, book := j.at.childName(j.mark, j.wish.subnet, f.suffix()), l.bookOf(j.at)
	taken := book.frontends[strings.ToLower(name)] != nil
	for port, user := range book.ports {
		taken = taken || user != j.mark && strings.EqualFold(port.frontend, name)
	}
	if taken {
		name = j.at.childName(j.mark, j.wish.subnet, "-"+digest(strings.ToLower(target))[:8]+f.suffix())
	}
	return &name
}

func (l *ledger) book(j *job) error {
	book := l.bookOf(j.at)
	var ports []frontendPort
	var securityRules, destinations int
	for _, front := range j.fronts {
		for _, p := range j.wish.ports {
			port := frontendPort{lower(front.frontend.Name), lower(&p.protocol), p.number}
			if user, taken := book.ports[port]; taken && user != j.mark {
				return cloud.Refuse("port %d/%s of this address is used by another Service; choose another port or address", p.number, strings.ToUpper(port.protocol))
			}
			ports = append(ports, port)
		}
		openings, each := len(j.wish.openings(front.family)), len(l.members.destinations(front.family))
		if j.wish.floating {
			each = 1 + len(j.wish.additionalOf(front.family))
		}
		securityRules, destinations = securityRules+openings, destinations+openings*each
	}
	if err := l.checkLimits(j, len(ports), securityRules, destinations); err != nil {
		return err
	}
	book.rules[j.mark] = len(ports)
	// In the shared group nothing is free before it has been given up: a Service that Azure rejects keeps what it had.
	l.securityRules[j.mark], l.destinations[j.mark] = max(l.securityRules[j.mark], securityRules), max(l.destinations[j.mark], destinations)
	for _, port := range ports {
		book.ports[port] = j.mark
	}
	for _, front := range j.fronts {
		book.frontends[lower(front.frontend.Name)] = front.frontend
	}
	return nil
}

func (l *ledger) checkLimits(j *job, rules, securityRules, destinations int) error {
	maxRules := int(cmp.Or(l.account.MaxRules, defaultMaxRules))
	if total, over := l.bookOf(j.at).rules.exceeds(j.mark, rules, maxRules); over {
		return cloud.Refuse("the load balancer %s would have %d rules, and the limit is %d; use fewer ports, or have an admin raise azure.maxRules", j.at.name, total, maxRules)
	}
	ruleLimit, destinationLimit := l.securityLimits()
	if total, over := l.securityRules.exceeds(j.mark, securityRules, ruleLimit); over {
		return cloud.Refuse("the cluster would have %d security rules, one for each port and source, and the limit is %d; use fewer ports or wider ranges", total, ruleLimit)
	}
	if total, over := l.destinations.exceeds(j.mark, destinations, destinationLimit); over {
		return cloud.Refuse("the cluster's security rules would have %d destinations, and the limit is %d; use floating IP, or fewer ports and sources", total, destinationLimit)
	}
	return nil
}

// securityLimits are the cluster's share of the security group.
func (s scope) securityLimits() (rules, destinations int) {
	if s.cluster.Allowance == nil {
		return maxSecurityRules, maxSecurityDestinations
	}
	return maxSecurityRules / tenantsPerGroup, maxSecurityDestinations / tenantsPerGroup
}
