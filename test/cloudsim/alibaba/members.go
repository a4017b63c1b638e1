package alibaba

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
)

const ecs, eni = "ecs", "eni"

// Member is a backend in a Group.
type Member struct {
	// ServerID is that of an instance for the Type ecs, and of a network interface for eni.
	ServerID string `json:"ServerId"`
	Type     string
	// ServerIP is set for a network interface, and for an instance if the client gave it.
	ServerIP     netip.Addr `json:"ServerIp,omitzero"`
	Port, Weight int
	Description  string `json:",omitempty"`
}

// givenMember is a member as a call describes it. Its numbers may be quoted.
type givenMember struct {
	ServerID     string `json:"ServerId"`
	Type         string
	ServerIP     netip.Addr `json:"ServerIp"`
	Port, Weight json.Number
	Description  string
}

func (g givenMember) port() int {
	port, _ := strconv.Atoi(g.Port.String())
	return port
}

func (g givenMember) names(m Member) bool {
	return g.ServerID == m.ServerID && g.port() == m.Port && (m.Type == ecs || !g.ServerIP.IsValid() || g.ServerIP == m.ServerIP)
}

// describe gives a member the weight and description, which are all that can change.
func (g givenMember) describe(m *Member) {
	if weight, err := strconv.Atoi(g.Weight.String()); err == nil {
		m.Weight = weight
	}
	m.Description = cmp.Or(g.Description, m.Description)
}

func (g givenMember) validate() *apiError {
	weight, err := strconv.Atoi(cmp.Or(g.Weight.String(), "100"))
	switch {
	case g.ServerID == "" || g.port() < 1 || g.port() > 65535 || !slices.Contains([]string{"", ecs, eni}, g.Type):
		return badRequest("BackendServersMalformed", "A backend server needs a ServerId, a Port from 1 to 65535 and the Type ecs or eni.")
	case err != nil || weight < 0 || weight > 100:
		return badRequest("InvalidWeight.Malformed", "The weight of %s must be from 0 to 100.", g.ServerID)
	case g.Description != "" && !labelPattern.MatchString(g.Description):
		return invalid("Description", "it must match %s", labelPattern)
	}
	return nil
}

func (s *Sim) readMembers(r *request, name string) []givenMember {
	var given []givenMember
	if text := r.text(name); text != "" && json.Unmarshal([]byte(text), &given) != nil {
		r.refuse(badRequest("BackendServersMalformed", "The specified parameter %s is no JSON array of backend servers.", name))
	}
	if len(given) > s.quotas.BackendsPerCall {
		r.refuse(badRequest("TooManyBackendServers", "A call may name at most %d backend servers.", s.quotas.BackendsPerCall))
	}
	for _, member := range given {
		r.refuse(member.validate())
	}
	return given
}

func withoutMembers(members []Member, removed []givenMember) []Member {
	return those(members, func(m Member) bool {
		return !slices.ContainsFunc(removed, func(given givenMember) bool { return given.names(m) })
	})
}

// withMembers returns what the group would hold with the kept and the added. One that is there already stays as it is.
func (s *Sim) withMembers(r *request, group *Group, kept []Member, added []givenMember) []Member {
	members := slices.Clone(kept)
	for _, given := range added {
		member, err := s.newMember(given)
		r.refuse(err)
		given.ServerIP = member.ServerIP
		if !slices.ContainsFunc(members, given.names) {
			members = append(members, member)
		}
	}
	if len(members) > len(kept) {
		r.refuse(s.checkRoomForMembers(group, members, members[len(kept):]))
	}
	return members
}

func (s *Sim) newMember(given givenMember) (Member, *apiError) {
	member := Member{ServerID: given.ServerID, Type: cmp.Or(given.Type, ecs), ServerIP: given.ServerIP, Port: given.port(), Weight: 100}
	given.describe(&member)
	card := s.interfaceOf(member)
	switch {
	case card == nil:
		return member, badRequest("InvalidServerId.NotFound", "The specified ServerId %s of type %s does not exist.", member.ServerID, member.Type)
	case !card.up():
		return member, badRequest("ObtainIpFail", "The backend server %s is not running.", member.ServerID)
	case member.ServerIP.IsValid() && !slices.Contains(card.addresses, member.ServerIP):
		return member, badRequest("ObtainIpFail", "The backend server %s does not have the address %s.", member.ServerID, member.ServerIP)
	case member.Type == eni && !member.ServerIP.IsValid():
		member.ServerIP = card.primaryAddress()
	}
	return member, nil
}

// interfaceOf returns nil for a member whose server is gone.
func (s *Sim) interfaceOf(m Member) *networkInterface {
	if m.Type == eni {
		return s.interfaces[m.ServerID]
	}
	if machine := s.instances[m.ServerID]; machine != nil {
		return machine.interfaces[0]
	}
	return nil
}

func (s *Sim) checkRoomForMembers(group *Group, members, added []Member) *apiError {
	backends, attachments := 0, map[string]int{}
	count := func(balancerID string, members []Member) {
		if balancerID == group.BalancerID {
			backends += len(members)
		}
		for _, member := range members {
			attachments[member.ServerID]++
		}
	}
	count(group.BalancerID, members)
	for _, other := range s.groups {
		if other != group {
			count(other.BalancerID, other.Members)
		}
	}
	if backends > s.quotas.BackendsPerBalancer {
		return badRequest("TooManyBackendServers", "A load balancer may have at most %d backend servers.", s.quotas.BackendsPerBalancer)
	}
	for _, member := range added {
		if member.Type == ecs && attachments[member.ServerID] > s.quotas.AttachmentsPerServer {
			return badRequest("TooManyBackendServers", "The server %s may be attached at most %d times.", member.ServerID, s.quotas.AttachmentsPerServer)
		}
	}
	return nil
}
