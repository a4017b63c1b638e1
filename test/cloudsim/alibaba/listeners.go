package alibaba

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const stopped, starting, running, stopping = "stopped", "starting", "running", "stopping"

// Listener is one port of a balancer.
type Listener struct {
	ListenerBase
	ListenerConfig
}

// ListenerBase holds what listeners of every protocol have.
type ListenerBase struct {
	BalancerID       string `json:"LoadBalancerId"`
	Port             int    `json:"ListenerPort"`
	Protocol         string `json:"ListenerProtocol"`
	Status           string
	Description      string `json:",omitempty"`
	GroupID          string `json:"VServerGroupId,omitempty"`
	BackendPort      int    `json:"BackendServerPort,omitempty"`
	Bandwidth        int
	Scheduler        string
	AccessListStatus string `json:"AclStatus"`
	AccessListID     string `json:"AclId,omitempty"`
	AccessListType   string `json:"AclType,omitempty"`

	tags Tags
}

func (l *Listener) layer4() bool { return l.Protocol == tcp || l.Protocol == udp }

func (l *Listener) transport() cloudsim.Protocol {
	if l.Protocol == udp {
		return cloudsim.UDP
	}
	return cloudsim.TCP
}

func (r *request) protocol() string {
	return r.oneOf("ListenerProtocol", "", tcp, udp, httpProtocol, httpsProtocol)
}

// listenerOf finds the listener on the call's port. The protocol may be empty if only one has that port.
func (s *Sim) listenerOf(r *request, balancer *Balancer, protocol string) *Listener {
	r.require("ListenerPort")
	port := r.port("ListenerPort", 0)
	found := those(s.listeners[balancer.ID], func(l *Listener) bool { return l.Port == port && (protocol == "" || l.Protocol == protocol) })
	switch len(found) {
	case 1:
		return found[0]
	case 0:
		r.refuse(refusal(http.StatusNotFound, "ListenerNotFound", "The load balancer has no such listener on port %d.", port))
	default:
		r.refuse(missing("ListenerProtocol"))
	}
	return &Listener{}
}

func createListener(protocol string, required ...string) action {
	return func(s *Sim, r *request) (reply, *apiError) {
		balancer := s.unlockedBalancerOf(r)
		r.require("ListenerPort")
		r.require(required...)
		l := &Listener{ListenerBase: ListenerBase{
			BalancerID: balancer.ID, Port: r.port("ListenerPort", 0), Protocol: protocol, Status: stopped,
			GroupID: r.text("VServerGroupId"), BackendPort: r.port("BackendServerPort", 0), tags: s.newTags(r),
		}}
		l.readSettings(r, true)
		s.readDestination(r, l)
		s.checkReferences(r, l, balancer)
		others := s.listeners[balancer.ID]
		if slices.ContainsFunc(others, func(other *Listener) bool { return other.Port == l.Port && other.transport() == l.transport() }) {
			r.refuse(badRequest("ListenerAlreadyExists", "The load balancer already has a listener on port %d.", l.Port))
		}
		if len(others) >= s.quotas.ListenersPerBalancer {
			r.refuse(badRequest("ListenerNumberOverLimit", "A load balancer may have at most %d listeners.", s.quotas.ListenersPerBalancer))
		}
		if err := r.check(); err != nil {
			return nil, err
		}
		s.listeners[balancer.ID] = append(others, l)
		slices.SortFunc(s.listeners[balancer.ID], func(a, b *Listener) int { return cmp.Compare(a.key(), b.key()) })
		return reply{}, nil
	}
}

// readDestination requires that a new listener either has backends or redirects to an HTTPS listener.
func (s *Sim) readDestination(r *request, l *Listener) {
	if l.Protocol == httpProtocol {
		l.ListenerForward = r.onOff("ListenerForward", off)
	}
	if l.ListenerForward == on {
		l.ForwardPort = r.port("ForwardPort", 0)
		if !slices.ContainsFunc(s.listeners[l.BalancerID], func(to *Listener) bool { return to.Port == l.ForwardPort && to.Protocol == httpsProtocol }) {
			r.refuse(invalid("ForwardPort", "it must be the port of an HTTPS listener"))
		}
		return
	}
	if !l.layer4() {
		r.require("HealthCheck")
	}
	if l.GroupID == "" && l.BackendPort == 0 {
		r.refuse(missing("VServerGroupId or BackendServerPort"))
	}
}

func (s *Sim) checkReferences(r *request, l *Listener, balancer *Balancer) {
	switch group := s.groups[l.GroupID]; {
	case l.GroupID == "":
	case group == nil:
		r.refuse(unknownGroup(l.GroupID))
	case group.BalancerID != balancer.ID:
		r.refuse(badRequest("VipNotMatchRspool", "The server group %s belongs to another load balancer.", group.ID))
	}
	switch list := s.accessLists[l.AccessListID]; {
	case l.AccessListStatus != on:
	case l.AccessListID == "" || l.AccessListType == "":
		r.refuse(missing("AclId or AclType"))
	case list == nil:
		r.refuse(unknownAccessList(l.AccessListID))
	case list.IPVersion != balancer.IPVersion:
		r.refuse(invalid("AclId", "the list must have the load balancer's IP version"))
	}
	if l.Protocol == httpsProtocol && s.certificates[l.CertificateID] == nil {
		r.refuse(badRequest("InvalidParameter.ServerCertificateId", "The server certificate %s does not exist.", l.CertificateID))
	}
}

func setListener(protocol string) action {
	return func(s *Sim, r *request) (reply, *apiError) {
		balancer := s.unlockedBalancerOf(r)
		stored := s.listenerOf(r, balancer, protocol)
		changed := *stored
		changed.readSettings(r, false)
		changed.GroupID = cmp.Or(r.text("VServerGroupId"), changed.GroupID)
		if r.onOff("VServerGroup", on) == off {
			changed.GroupID = ""
		}
		s.checkReferences(r, &changed, balancer)
		if stored.Status == stopping {
			r.refuse(stored.statusRefusal())
		}
		if err := r.check(); err != nil {
			return nil, err
		}
		*stored = changed
		return reply{}, nil
	}
}

func (l *Listener) statusRefusal() *apiError {
	if l.Status == stopping {
		return refusal(http.StatusConflict, "ServiceIsStopping", "The listener on port %d is stopping.", l.Port)
	}
	return badRequest("OperationFailed.ListenerStatusNotSupport", "The listener on port %d is %s.", l.Port, l.Status)
}

// moveListener makes the action that starts or stops a listener.
func moveListener(from, through, to string) action {
	return func(s *Sim, r *request) (reply, *apiError) {
		l := s.listenerOf(r, s.unlockedBalancerOf(r), r.protocol())
		if l.Status != from {
			r.refuse(l.statusRefusal())
		}
		if err := r.check(); err != nil {
			return nil, err
		}
		l.Status = through
		s.later(r, func(failed bool) {
			if l.Status = to; failed {
				l.Status = from
			}
		})
		return reply{}, nil
	}
}

func (s *Sim) deleteListener(r *request) (reply, *apiError) {
	l := s.listenerOf(r, s.unlockedBalancerOf(r), r.protocol())
	if l.Status != stopped && l.Status != running {
		r.refuse(l.statusRefusal())
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	s.listeners[l.BalancerID] = those(s.listeners[l.BalancerID], func(other *Listener) bool { return other != l })
	return reply{}, nil
}
