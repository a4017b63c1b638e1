package plan

import (
	"cmp"
	"slices"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// If only the way between the two is cut, each reports the other lost, and nothing changes. So the gateway's report
// comes first, and goes last.
var gatewayProbe, standbyProbe = v1alpha1.LinkProbe{Misses: 3, Answers: 6}, v1alpha1.LinkProbe{Misses: 6, Answers: 1}

// elect changes as little as it can, since a new gateway knows none of the connections that the last one translated.
func (s *site) elect() {
	gateway, standby := s.named(s.status.Gateway), s.named(s.status.Standby)
	switch {
	case !s.fit(gateway) && s.fit(standby) && gateway != nil && s.hasLost(gateway) && !s.hasLost(standby):
		gateway = cmp.Or(s.best(standby), standby)
	case !s.fit(gateway) && s.fit(standby):
		gateway, standby = standby, nil
	case !s.fit(gateway):
		gateway = cmp.Or(s.best(), gateway)
	case s.fit(standby) && s.hasLost(standby) && !s.hasLost(gateway):
		gateway, standby = standby, cmp.Or(s.best(gateway, standby), gateway)
	}
	if !s.fit(standby) || standby == gateway {
		standby = s.best(gateway)
	}
	s.gateway, s.standby = gateway, standby
	if s.status.Gateway != gateway.name() || s.status.Standby != standby.name() {
		s.status.Gateway, s.status.Standby, s.status.Term = gateway.name(), standby.name(), s.status.Term+1
	}
}

func (n *node) name() string {
	if n == nil {
		return ""
	}
	return n.Spec.NodeName
}

// named passes over a node that lacks a family of the cluster.
func (s *site) named(name string) *node {
	if i := slices.IndexFunc(s.nodes, func(n *node) bool { return n.name() == name }); i >= 0 && s.complete(s.nodes[i]) {
		return s.nodes[i]
	}
	return nil
}

func (s *site) complete(n *node) bool {
	return !slices.ContainsFunc(s.families, func(f family) bool { return !n.address[f].IsValid() })
}

func (s *site) fit(n *node) bool { return n != nil && n.Status.GatewayRank > 0 && s.complete(n) }

func (s *site) hasLost(n *node) bool { return n.Report.LostInTerm == s.status.Term }

func (s *site) best(except ...*node) (best *node) {
	for _, n := range s.nodes {
		if s.fit(n) && !slices.Contains(except, n) && (best == nil || n.Status.GatewayRank > best.Status.GatewayRank) {
			best = n
		}
	}
	return best
}
