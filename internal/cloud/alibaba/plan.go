package alibaba

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// plan is the difference between a balancer and what one Service wants of it, in the order in which it is applied.
type plan struct {
	// attributes has only what changes.
	attributes attributes
	// groups has the group of each port. One with no id is yet to be made, by its first write.
	groups  map[frontend]*group
	members []memberWrite
	// What is released stays for the sake of things that are not ours, and loses our mark.
	releaseListeners, deleteListeners []*listener
	// listens is set if the Service's ports get listeners.
	listens bool
	// retire has the groups of ours that no port needs.
	retire      []*group
	restoreName bool
	warnings    []cloud.Warning
}

// deletes tells whether the plan removes something that others may have come to rely on.
func (p plan) deletes() bool { return len(p.deleteListeners)+len(p.retire) > 0 || p.restoreName }

// takes tells whether the plan writes to something that others may have taken.
func (p plan) takes(w *wish, ports []port, b *balancer) bool {
	return len(p.attributes.tags) > 0 || p.attributes.name != "" || p.listens && len(planListeners(w, ports, p.groups, b.listeners)) > 0
}

// planBalancer is pure, and refuses before anything is written.
func (s scope) planBalancer(w *wish, groups []wantedGroup, b *balancer, atQuota bool) (plan, error) {
	p := plan{listens: w.managesListeners}
	if err := s.planAttributes(&p, w, b); err != nil {
		return plan{}, err
	}
	if err := p.planGroups(w.owner, groups, b, atQuota); err != nil {
		return plan{}, err
	}
	for _, port := range w.ports {
		if err := p.planFrontend(w, port, b); err != nil {
			return plan{}, err
		}
	}
	for _, l := range b.listeners {
		if w.managesListeners && w.owner.owns(l.description) && !slices.ContainsFunc(w.ports, func(port port) bool { return port.clashes(l.frontend) }) {
			p.deleteListeners = append(p.deleteListeners, l)
		}
	}
	return p, nil
}

// planFrontend clears the way for the port's listener.
func (p *plan) planFrontend(w *wish, port port, b *balancer) error {
	l := find(b.listeners, func(l *listener) bool { return l.clashes(port.frontend) })
	switch {
	case l != nil && w.owner.yields(l.description) && (w.managesListeners || port.joins == ""):
		return cloud.Refuse("port %d of the load balancer %s belongs to another Service; choose another port or load balancer", port.number, b.id)
	case !w.managesListeners:
		if g := p.groups[port.frontend]; port.joins == "" && (g.id == "" || !g.inUse(b)) {
			p.warnings = append(p.warnings, cloud.Warning{Reason: reasonPartlyApplied, Message: fmt.Sprintf(
				"No listener leads to port %d; make one for the group %s, or set %sforce-override-listeners to true", port.number, g.name, annotationPrefix)})
		}
	case l == nil:
	case !w.owner.owns(l.description) && !w.overrides:
		return cloud.Refuse("port %d of the load balancer %s has a listener already; delete it, or set %sforce-override-listeners to true", port.number, b.id, annotationPrefix)
	case !l.canBecome(port) || w.reuse != "" && !w.owner.owns(l.description):
		p.deleteListeners = append(p.deleteListeners, l)
	}
	return nil
}

// canBecome tells whether the cloud can change the listener in place.
func (l *listener) canBecome(p port) bool {
	have, want := l.settings[parameterScheduler], p.settings[parameterScheduler]
	return l.protocol == p.protocol && (have == want || !l.settings.hashes() && !p.settings.hashes())
}

func (g *group) inUse(b *balancer) bool {
	return g.inRules || slices.ContainsFunc(b.listeners, func(l *listener) bool { return l.groupID == g.id })
}

// planLeaving takes a Service off a borrowed balancer. A listener stays if it also leads to outside backends.
func planLeaving(o owner, b *balancer) plan {
	var p plan
	by, _ := b.renamed()
	p.restoreName = by == o
	p.planUnwanted(o, b, false)
	for _, l := range b.listeners {
		switch g := b.group(l.groupID); {
		case !o.owns(l.description):
		case g != nil && o.owns(g.name) && g.hasOutsiders(o):
			p.releaseListeners = append(p.releaseListeners, l)
		default:
			p.deleteListeners = append(p.deleteListeners, l)
		}
	}
	return p
}

// listenerWrite makes a listener, or changes it, or only starts it.
type listenerWrite struct {
	// from is nil for one that does not exist.
	from, to *listener
	update   bool
}

// planListeners comes last, when the groups and the access list have their ids.
func planListeners(w *wish, ports []port, groups map[frontend]*group, have []*listener) (writes []listenerWrite) {
	for _, port := range ports {
		to := &listener{frontend: port.frontend, description: w.mark(strconv.Itoa(port.number)), groupID: groups[port.frontend].id, settings: port.settings}
		from := find(have, func(l *listener) bool { return l.frontend == port.frontend })
		update := from != nil && (from.description != to.description || from.groupID != to.groupID || !to.settings.within(from.settings))
		if from == nil || update || from.stopped {
			writes = append(writes, listenerWrite{from, to, update})
		}
	}
	return writes
}
