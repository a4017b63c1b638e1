package azure

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// part points at the fields that a resource and a child have in common. The SDK's models share no interface.
type part struct {
	id, name, typ, etag **string
	state               **armnetwork.ProvisioningState
}

// outline is what all kinds of network resources have in common.
type outline struct {
	part
	location, guid **string
	tags           *map[string]*string
	children       []childList
}

type childList struct {
	segment string
	parts   []part
}

// childrenOf also turns an absent list into an empty one, as Azure shows it.
func childrenOf[C any](segment string, list *[]*C, partOf func(*C) part) childList {
	if *list == nil {
		*list = []*C{}
	}
	children := childList{segment: segment}
	for i := range *list {
		children.parts = append(children.parts, partOf(present(&(*list)[i])))
	}
	return children
}

// key is the form in which names and ids are compared.
func key(id string) string { return strings.ToLower(id) }

func lastSegment(id string) string { return id[strings.LastIndex(id, "/")+1:] }

var namePattern = regexp.MustCompile(`^\w([\w.-]{0,78}\w)?$`)

func checkName(name string) *refusal {
	if !namePattern.MatchString(name) {
		return invalid("InvalidResourceName", "Resource name %q is invalid. A name has up to 80 word characters, '.' and '-', "+
			"and begins and ends with a word character.", name)
	}
	return nil
}

// identify checks the names of a resource and its children, and fills in their ids and types.
func (o outline) identify(id, typ string) *refusal {
	if err := checkName(lastSegment(id)); err != nil {
		return err
	}
	*o.id, *o.name, *o.typ = &id, new(lastSegment(id)), &typ
	for _, list := range o.children {
		seen := map[string]bool{}
		for _, child := range list.parts {
			name := value(*child.name)
			if err := checkName(name); err != nil {
				return err
			}
			if seen[key(name)] {
				return invalid("DuplicateResourceName", "Resource %s has two %s named %s.", id, list.segment, name)
			}
			seen[key(name)] = true
			*child.id, *child.typ = new(id+"/"+list.segment+"/"+name), new(typ+"/"+list.segment)
		}
	}
	return nil
}

// stamp gives a resource and its children one etag and one state.
func (o outline) stamp(etag string, state armnetwork.ProvisioningState) {
	*o.etag, *o.state = &etag, &state
	for _, list := range o.children {
		for _, child := range list.parts {
			*child.etag, *child.state = &etag, &state
		}
	}
}

func checkTags(tags map[string]*string) *refusal {
	if len(tags) > 50 {
		return invalid("TooManyTags", "A resource has at most 50 tags, not %d.", len(tags))
	}
	seen := map[string]bool{}
	for name, text := range tags {
		switch {
		case name == "" || len(name) > 512 || strings.ContainsAny(name, `<>%&\?/`):
			return invalid("InvalidTagNameCharacters", `Tag name %q must have 1 to 512 characters and none of <>%%&\?/.`, name)
		case len(value(text)) > 256:
			return invalid("InvalidTagValueLength", "The value of tag %q is longer than 256 characters.", name)
		case seen[key(name)]:
			return invalid("DuplicateTagName", "Tag %q is given twice. Tag names are compared without case.", name)
		}
		seen[key(name)] = true
	}
	return nil
}

// checkPreconditions is given an empty etag for what does not exist.
func (s *Sim) checkPreconditions(r *request, etag string) *refusal {
	match := r.header.Get("If-Match")
	if match != "" && match != etag && (match != "*" || etag == "") {
		err := refuse(http.StatusPreconditionFailed, "PreconditionFailed", "Precondition failed.")
		err.Details = []*refusal{{Code: "PreconditionFailedEtagMismatch", Message: "The etag in If-Match is not that of " + r.path + "."}}
		return err
	}
	if r.header.Get("If-None-Match") == "*" && etag != "" && !s.behavior.IgnoreIfNoneMatch {
		return refuse(http.StatusPreconditionFailed, "PreconditionFailed", "Resource %s already exists.", r.path)
	}
	return nil
}

func subResources(ids []string) []*armnetwork.SubResource {
	var refs []*armnetwork.SubResource
	for _, id := range ids {
		refs = append(refs, &armnetwork.SubResource{ID: &id})
	}
	return refs
}

func referenced(ref *armnetwork.SubResource) string { return value(value(ref).ID) }
