package alibaba

import (
	"net/http"
	"slices"
)

// Group is a server group of a balancer.
type Group struct {
	ID, BalancerID, Name string
	Members              []Member
	Tags                 Tags
}

func (s *Sim) groupOf(r *request) *Group {
	id := r.required("VServerGroupId")
	group := s.groups[id]
	if group == nil {
		r.refuse(unknownGroup(id))
		return &Group{}
	}
	return group
}

func unknownGroup(id string) *apiError {
	return refusal(http.StatusNotFound, "InvalidParameter", "The specified VServerGroupId %s does not exist.", id)
}

func (s *Sim) groupsOf(balancerID string) []*Group {
	return those(inOrder(s.groups), func(group *Group) bool { return group.BalancerID == balancerID })
}

func (s *Sim) listenersUsing(group *Group) []*Listener {
	return those(s.listeners[group.BalancerID], func(l *Listener) bool { return l.GroupID == group.ID })
}

func (g *Group) reply() reply {
	return reply{
		"VServerGroupId": g.ID, "VServerGroupName": g.Name, "LoadBalancerId": g.BalancerID,
		"BackendServers": wrapped("BackendServer", g.Members), "Tags": wrapped("Tag", g.Tags.list()),
	}
}

func (s *Sim) createGroup(r *request) (reply, *apiError) {
	group := &Group{BalancerID: s.unlockedBalancerOf(r).ID, Name: r.matching("VServerGroupName", "", labelPattern), Tags: s.newTags(r)}
	members := s.withMembers(r, group, nil, s.readMembers(r, "BackendServers"))
	if err := r.check(); err != nil {
		return nil, err
	}
	group.ID, group.Members = s.newID("rsp"), members
	s.groups[group.ID] = group
	return group.reply(), nil
}

func (s *Sim) deleteGroup(r *request) (reply, *apiError) {
	group := s.groupOf(r)
	s.requireUnlocked(r, group.BalancerID)
	if len(s.listenersUsing(group)) > 0 {
		r.refuse(badRequest("RspoolVipExist", "The server group %s is used by a listener.", group.ID))
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	delete(s.groups, group.ID)
	return reply{}, nil
}

func (s *Sim) describeGroup(r *request) (reply, *apiError) { return s.groupOf(r).reply(), r.check() }

func (s *Sim) describeGroups(r *request) (reply, *apiError) {
	filter, withListeners := r.tags(tagsPerCall), r.flag("IncludeListener", false)
	r.flag("IncludeRule", false)
	groups := those(s.groupsOf(s.balancerOf(r).ID), func(group *Group) bool { return group.Tags.match(filter) })
	return reply{"VServerGroups": wrapped("VServerGroup", each(groups, func(group *Group) reply {
		out := reply{
			"VServerGroupId": group.ID, "VServerGroupName": group.Name, "ServerCount": len(group.Members),
			"Tags": wrapped("Tag", group.Tags.list()),
		}
		if withListeners {
			out["AssociatedObjects"] = reply{"Listeners": wrapped("Listener", each(s.listenersUsing(group), func(l *Listener) reply {
				return reply{"Port": l.Port, "Protocol": l.Protocol}
			}))}
		}
		return out
	}))}, r.check()
}

func (s *Sim) addMembers(r *request) (reply, *apiError) {
	r.require("BackendServers")
	group := s.groupOf(r)
	return s.storeMembers(r, group, s.withMembers(r, group, group.Members, s.readMembers(r, "BackendServers")))
}

func (s *Sim) removeMembers(r *request) (reply, *apiError) {
	r.require("BackendServers")
	group := s.groupOf(r)
	return s.storeMembers(r, group, withoutMembers(group.Members, s.readMembers(r, "BackendServers")))
}

func (s *Sim) replaceMembers(r *request) (reply, *apiError) {
	group := s.groupOf(r)
	kept := withoutMembers(group.Members, s.readMembers(r, "OldBackendServers"))
	return s.storeMembers(r, group, s.withMembers(r, group, kept, s.readMembers(r, "NewBackendServers")))
}

func (s *Sim) setGroup(r *request) (reply, *apiError) {
	group := s.groupOf(r)
	name, members := r.matching("VServerGroupName", group.Name, labelPattern), slices.Clone(group.Members)
	for _, given := range s.readMembers(r, "BackendServers") {
		i := slices.IndexFunc(members, given.names)
		if i < 0 {
			r.refuse(badRequest("InvalidServerId.NotFound", "The server %s is no member of the group on that port.", given.ServerID))
			continue
		}
		given.describe(&members[i])
	}
	if _, err := s.storeMembers(r, group, members); err != nil {
		return nil, err
	}
	group.Name = name
	return group.reply(), nil
}

func (s *Sim) storeMembers(r *request, group *Group, members []Member) (reply, *apiError) {
	s.requireUnlocked(r, group.BalancerID)
	if err := r.check(); err != nil {
		return nil, err
	}
	group.Members = members
	return group.reply(), nil
}
