package alibaba

import (
	"math"
	"net/netip"
	"slices"
)

// AccessList is a list of client ranges, which a listener admits or shuts out.
type AccessList struct {
	ID              string `json:"AclId"`
	Name            string `json:"AclName"`
	IPVersion       string `json:"AddressIPVersion"`
	ResourceGroupID string `json:"ResourceGroupId"`
	Entries         []AccessEntry
	Tags            Tags
}

// AccessEntry is one range of an AccessList.
type AccessEntry struct {
	Range   netip.Prefix `json:"AclEntryIP"`
	Comment string       `json:"AclEntryComment"`
}

func (l *AccessList) reply() reply {
	return reply{
		"AclId": l.ID, "AclName": l.Name, "AddressIPVersion": l.IPVersion, "ResourceGroupId": l.ResourceGroupID,
		"Tags": wrapped("Tag", l.Tags.list()),
	}
}

func (s *Sim) accessListOf(r *request) *AccessList {
	id := r.required("AclId")
	list := s.accessLists[id]
	if list == nil {
		r.refuse(unknownAccessList(id))
		return &AccessList{}
	}
	return list
}

func unknownAccessList(id string) *apiError {
	return badRequest("AclNotExist", "The access control list %s does not exist.", id)
}

func (s *Sim) listenersGuardedBy(list *AccessList) []*Listener {
	return those(slices.Concat(inOrder(s.listeners)...), func(l *Listener) bool { return l.AccessListStatus == on && l.AccessListID == list.ID })
}

func (s *Sim) createAccessList(r *request) (reply, *apiError) {
	r.require("AclName")
	list := &AccessList{
		Name: r.matching("AclName", "", labelPattern), IPVersion: r.oneOf("AddressIPVersion", ipv4, ipv4, ipv6),
		ResourceGroupID: s.resourceGroupOf(r), Tags: s.newTags(r),
	}
	s.checkAccessListName(r, list, list.Name)
	if len(s.accessLists) >= s.quotas.AccessLists {
		r.refuse(badRequest("AclOverLimit", "A region may have at most %d access control lists.", s.quotas.AccessLists))
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	list.ID = s.newID("acl")
	s.accessLists[list.ID] = list
	return reply{"AclId": list.ID}, nil
}

func (s *Sim) checkAccessListName(r *request, list *AccessList, name string) {
	if slices.ContainsFunc(inOrder(s.accessLists), func(other *AccessList) bool { return other != list && other.Name == name }) {
		r.refuse(badRequest("AclNameExist", "An access control list named %s exists in the region.", name))
	}
}

func (s *Sim) renameAccessList(r *request) (reply, *apiError) {
	r.require("AclName")
	list, name := s.accessListOf(r), r.matching("AclName", "", labelPattern)
	s.checkAccessListName(r, list, name)
	if err := r.check(); err != nil {
		return nil, err
	}
	list.Name = name
	return reply{"AclId": list.ID}, nil
}

func (s *Sim) deleteAccessList(r *request) (reply, *apiError) {
	list := s.accessListOf(r)
	if len(s.listenersGuardedBy(list)) > 0 {
		r.refuse(badRequest("AclInUsed", "The access control list %s is used by a listener.", list.ID))
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	delete(s.accessLists, list.ID)
	return reply{}, nil
}

func (s *Sim) describeAccessLists(r *request) (reply, *apiError) {
	r.accept("AclName", "AddressIPVersion", "ResourceGroupId")
	filter := r.tags(tagsPerCall)
	lists, out := numberedPage(r, those(inOrder(s.accessLists), func(l *AccessList) bool {
		return r.admits("AclName", l.Name) && r.admits("AddressIPVersion", l.IPVersion) &&
			r.admits("ResourceGroupId", l.ResourceGroupID) && l.Tags.match(filter)
	}), 10, 50)
	out["Acls"], out["Count"] = wrapped("Acl", each(lists, (*AccessList).reply)), len(lists)
	return out, r.check()
}

func (s *Sim) describeAccessList(r *request) (reply, *apiError) {
	r.accept("AclEntryComment")
	list := s.accessListOf(r)
	entries := those(list.Entries, func(entry AccessEntry) bool { return r.admits("AclEntryComment", entry.Comment) })
	out := list.reply()
	out["TotalAclEntry"] = len(entries)
	if r.has("Page") || r.has("PageSize") {
		entries = page(entries, r.number("Page", 1, 1, math.MaxInt32), r.number("PageSize", 10, 1, 50))
	}
	out["AclEntrys"] = wrapped("AclEntry", entries)
	out["RelatedListeners"] = wrapped("RelatedListener", each(s.listenersGuardedBy(list), func(l *Listener) reply {
		return reply{"LoadBalancerId": l.BalancerID, "ListenerPort": l.Port, "Protocol": l.Protocol, "AclType": l.AccessListType}
	}))
	return out, r.check()
}

func (s *Sim) readEntries(r *request, list *AccessList) []AccessEntry {
	type givenEntry struct{ Entry, Comment string }
	r.require("AclEntrys")
	given := decodeList[givenEntry](r, "AclEntrys")
	if len(given) > s.quotas.EntriesPerCall {
		r.refuse(invalid("AclEntrys", "a call may have at most %d entries", s.quotas.EntriesPerCall))
	}
	return each(given, func(g givenEntry) AccessEntry {
		prefix, err := netip.ParsePrefix(g.Entry)
		if err != nil || prefix != prefix.Masked() || versionOf(prefix.Addr()) != list.IPVersion {
			r.refuse(invalid("AclEntrys", "%q is no %s CIDR block", g.Entry, list.IPVersion))
		}
		return AccessEntry{Range: prefix, Comment: g.Comment}
	})
}

func (e AccessEntry) sameRange(other AccessEntry) bool { return e.Range == other.Range }

func (s *Sim) addAccessEntries(r *request) (reply, *apiError) {
	list := s.accessListOf(r)
	entries := slices.Clone(list.Entries)
	for _, entry := range s.readEntries(r, list) {
		if !slices.ContainsFunc(entries, entry.sameRange) {
			entries = append(entries, entry)
		}
	}
	if len(entries) > s.quotas.EntriesPerAccessList {
		r.refuse(badRequest("AclEntryOverLimit", "An access control list may have at most %d entries.", s.quotas.EntriesPerAccessList))
	}
	return s.storeEntries(r, list, entries)
}

func (s *Sim) removeAccessEntries(r *request) (reply, *apiError) {
	list := s.accessListOf(r)
	removed := s.readEntries(r, list)
	return s.storeEntries(r, list, those(list.Entries, func(entry AccessEntry) bool { return !slices.ContainsFunc(removed, entry.sameRange) }))
}

func (s *Sim) storeEntries(r *request, list *AccessList, entries []AccessEntry) (reply, *apiError) {
	if err := r.check(); err != nil {
		return nil, err
	}
	list.Entries = entries
	return reply{}, nil
}
