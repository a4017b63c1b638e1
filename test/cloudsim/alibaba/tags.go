package alibaba

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Tags are the values of a resource's tags, by key.
type Tags map[string]string

type tag struct{ TagKey, TagValue string }

func (t Tags) list() []tag {
	return each(slices.Sorted(maps.Keys(t)), func(key string) tag { return tag{key, t[key]} })
}

// match tells whether every tag of the filter is there. One without a value stands for any value.
func (t Tags) match(filter Tags) bool {
	for key, wanted := range filter {
		if value, ok := t[key]; !ok || wanted != "" && value != wanted {
			return false
		}
	}
	return true
}

// tags reads both forms: Tag.N.Key with Tag.N.Value, and the older JSON array Tags.
func (r *request) tags(most int) Tags {
	list := decodeList[tag](r, "Tags")
	for n := 1; r.has(fmt.Sprintf("Tag.%d.Key", n)); n++ {
		list = append(list, tag{r.text(fmt.Sprintf("Tag.%d.Key", n)), r.text(fmt.Sprintf("Tag.%d.Value", n))})
	}
	if len(list) > most {
		r.refuse(invalid("Tag", "a call may have at most %d tags", most))
	}
	tags := Tags{}
	for _, t := range list {
		if _, repeated := tags[t.TagKey]; repeated {
			r.refuse(badRequest("Duplicate.TagKey", "The tag key %s is given twice.", t.TagKey))
		}
		if t.TagKey == "" || !validTagText(t.TagKey, 64) || !validTagText(t.TagValue, 128) {
			r.refuse(invalid("Tag", "a key has 1 to 64 characters and a value up to 128, and neither starts with aliyun or acs: or holds a URL"))
		}
		tags[t.TagKey] = t.TagValue
	}
	return tags
}

func validTagText(text string, most int) bool {
	return utf8.RuneCountInString(text) <= most && !strings.HasPrefix(text, "aliyun") && !strings.HasPrefix(text, "acs:") &&
		!strings.Contains(text, "http://") && !strings.Contains(text, "https://")
}

const tagsPerCall, tagsPerOlderCall = 20, 10

// newTags reads the tags of a resource that is being created.
func (s *Sim) newTags(r *request) Tags {
	tags := r.tags(tagsPerCall)
	s.checkRoomForTags(r, Tags{}, tags)
	return tags
}

func (s *Sim) checkRoomForTags(r *request, present, added Tags) {
	all := maps.Clone(present)
	maps.Copy(all, added)
	if len(all) > len(present) && len(all) > s.quotas.TagsPerResource {
		r.refuse(badRequest("TagCountLimit", "A resource may have at most %d tags.", s.quotas.TagsPerResource))
	}
}

// taggable returns the tags of all the resources of the call's type, by id.
func (s *Sim) taggable(r *request) map[string]Tags {
	all := map[string]Tags{}
	r.require("ResourceType")
	switch r.oneOf("ResourceType", "", "instance", "acl", "certificate", "vservergroup") {
	case "instance":
		for id, balancer := range s.balancers {
			all[id] = balancer.Tags
		}
	case "acl":
		for id, list := range s.accessLists {
			all[id] = list.Tags
		}
	case "certificate":
		for id, certificate := range s.certificates {
			all[id] = certificate.tags
		}
	case "vservergroup":
		for id, group := range s.groups {
			all[id] = group.Tags
		}
	}
	return all
}

func (s *Sim) tagsOfResources(r *request) []Tags {
	all := s.taggable(r)
	r.require("ResourceId.1")
	return each(r.numbered("ResourceId", 20), func(id string) Tags {
		if all[id] == nil {
			r.refuse(notFound("InvalidResourceId.NotFound", "ResourceId", id))
			return Tags{}
		}
		return all[id]
	})
}

func (s *Sim) tagResources(r *request) (reply, *apiError) {
	r.require("Tag.1.Key")
	return s.putTags(r, s.tagsOfResources(r), r.tags(tagsPerCall))
}

func (s *Sim) addTags(r *request) (reply, *apiError) {
	r.require("Tags")
	return s.putTags(r, []Tags{s.balancerOf(r).Tags}, r.tags(tagsPerOlderCall))
}

func (s *Sim) putTags(r *request, resources []Tags, added Tags) (reply, *apiError) {
	for _, tags := range resources {
		s.checkRoomForTags(r, tags, added)
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	for _, tags := range resources {
		maps.Copy(tags, added)
	}
	return reply{}, nil
}

func (s *Sim) untagResources(r *request) (reply, *apiError) {
	resources, keys, all := s.tagsOfResources(r), r.numbered("TagKey", tagsPerCall), r.flag("All", false)
	if err := r.check(); err != nil {
		return nil, err
	}
	for _, tags := range resources {
		maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(keys, key) || all && len(keys) == 0 })
	}
	return reply{}, nil
}

func (s *Sim) removeTags(r *request) (reply, *apiError) {
	r.require("Tags")
	balancer, removed := s.balancerOf(r), r.tags(tagsPerOlderCall)
	if err := r.check(); err != nil {
		return nil, err
	}
	for key, value := range removed {
		if balancer.Tags.match(Tags{key: value}) {
			delete(balancer.Tags, key)
		}
	}
	return reply{}, nil
}

func (s *Sim) listTagResources(r *request) (reply, *apiError) {
	type row struct {
		tag
		ID   string `json:"ResourceId"`
		Type string `json:"ResourceType"`
	}
	ids, filter := r.numbered("ResourceId", 20), r.tags(tagsPerCall)
	if len(ids)+len(filter) == 0 {
		r.refuse(missing("ResourceId.N or Tag.N"))
	}
	var rows []row
	for id, tags := range s.taggable(r) {
		if !among(ids, id) || !tags.match(filter) {
			continue
		}
		for _, t := range tags.list() {
			// A search by tags answers with those tags only.
			if _, asked := filter[t.TagKey]; asked || len(filter) == 0 {
				rows = append(rows, row{t, id, r.text("ResourceType")})
			}
		}
	}
	rows, out := tokenPage(r, rows, 50, func(row row) string { return row.ID + " " + row.TagKey })
	out["TagResources"] = wrapped("TagResource", rows)
	return out, r.check()
}

func (s *Sim) describeTags(r *request) (reply, *apiError) {
	balancers, filter := inOrder(s.balancers), r.tags(tagsPerOlderCall)
	if r.has("LoadBalancerId") {
		balancers = []*Balancer{s.balancerOf(r)}
	}
	var distinct []tag
	counts := map[tag]int{}
	for _, balancer := range balancers {
		for _, t := range balancer.Tags.list() {
			if value, asked := filter[t.TagKey]; len(filter) > 0 && (!asked || value != "" && value != t.TagValue) {
				continue
			}
			if counts[t]++; counts[t] == 1 {
				distinct = append(distinct, t)
			}
		}
	}
	distinct, out := numberedPage(r, distinct, 50, 100)
	out["TagSets"] = wrapped("TagSet", each(distinct, func(t tag) reply {
		return reply{"TagKey": t.TagKey, "TagValue": t.TagValue, "InstanceCount": counts[t]}
	}))
	return out, r.check()
}
