package azure

import (
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

// serve answers a call on the collection. names are the segments of the path that follow the type.
func (c *collection[T]) serve(r *request, names []string) reply {
	if len(names) == 0 {
		return page(c.sim, r, c.views(r.scope+"/"))
	}
	id := r.scope + "/providers/" + networkProvider + "/" + c.segment + "/" + names[0]
	if len(names) > 1 {
		serveChild := c.children[key(names[1])]
		if serveChild == nil || len(names) > 3 {
			return unknownPath(r)
		}
		return serveChild(r, id, strings.Join(names[2:], ""))
	}
	rec := c.find(id)
	switch {
	case r.method == http.MethodPut:
		return c.put(r, id, value(rec).etag)
	case rec == nil && r.method == http.MethodDelete:
		return respond(http.StatusNoContent, nil)
	case rec == nil:
		return notFound(id).reply()
	case r.method == http.MethodGet:
		answer := respond(http.StatusOK, c.view(rec))
		answer.Header.Set("ETag", rec.etag)
		return answer
	case r.method == http.MethodPatch:
		return c.patchTags(r, rec)
	case r.method == http.MethodDelete:
		return c.remove(r, rec)
	}
	return unknownMethod(r)
}

func (c *collection[T]) put(r *request, id, etag string) reply {
	next := new(T)
	if err := r.decode(next); err != nil {
		return err.reply()
	}
	if err := c.sim.checkPreconditions(r, etag); err != nil {
		return err.reply()
	}
	rec, err := c.replace(r, id, next)
	if err != nil {
		return err.reply()
	}
	return rec.running.announce(r, writeStatus(etag != ""), c.view(rec))
}

func writeStatus(existed bool) int {
	if existed {
		return http.StatusOK
	}
	return http.StatusCreated
}

// patchTags replaces all tags, with no operation.
func (c *collection[T]) patchTags(r *request, rec *record[T]) reply {
	var patch armnetwork.TagsObject
	if err := r.decode(&patch); err != nil {
		return err.reply()
	}
	if err := c.sim.checkPreconditions(r, rec.etag); err != nil {
		return err.reply()
	}
	if err := checkTags(patch.Tags); err != nil {
		return err.reply()
	}
	*c.outline(rec.shown).tags = patch.Tags
	rec.enter(rec.state)
	return respond(http.StatusOK, c.view(rec))
}

func (c *collection[T]) remove(r *request, rec *record[T]) reply {
	if err := c.sim.checkPreconditions(r, rec.etag); err != nil {
		return err.reply()
	}
	if c.inUse != nil {
		if err := c.inUse(rec.id); err != nil {
			return err.reply()
		}
	}
	rec.enter(armnetwork.ProvisioningStateDeleting)
	rec.running.supersede()
	c.run(r, rec, func() *refusal {
		delete(c.records, key(rec.id))
		return nil
	})
	return rec.running.announce(r, http.StatusAccepted, nil)
}

// child serves a child type that has a path of its own. A write to a child is a write to its parent: they share
// the etag, the validation and the one running operation.
type child[T, C any] struct {
	parent *collection[T]
	list   func(*T) *[]*C
	part   func(*C) part
}

func (c child[T, C]) serve(r *request, parentID, name string) reply {
	rec := c.parent.find(parentID)
	if rec == nil {
		return notFound(parentID).reply()
	}
	list := *c.list(c.parent.view(rec))
	if name == "" {
		return page(c.parent.sim, r, list)
	}
	index := slices.IndexFunc(list, func(item *C) bool { return strings.EqualFold(**c.part(item).name, name) })
	switch {
	case r.method == http.MethodPut:
		return c.put(r, rec, index, name)
	case index < 0 && r.method == http.MethodDelete:
		return respond(http.StatusNoContent, nil)
	case index < 0:
		return refuse(http.StatusNotFound, "NotFound", "Resource %s not found.", r.path).reply()
	case r.method == http.MethodGet:
		return respond(http.StatusOK, list[index])
	case r.method == http.MethodDelete:
		if err := c.edit(r, rec, rec.etag, func(list []*C) []*C { return slices.Delete(list, index, index+1) }); err != nil {
			return err.reply()
		}
		return rec.running.announce(r, http.StatusAccepted, nil)
	}
	return unknownMethod(r)
}

func (c child[T, C]) put(r *request, rec *record[T], index int, name string) reply {
	item := new(C)
	if err := r.decode(item); err != nil {
		return err.reply()
	}
	*c.part(item).name = &name
	etag := rec.etag
	if index < 0 && r.header.Get("If-Match") == "" {
		etag = ""
	}
	err := c.edit(r, rec, etag, func(list []*C) []*C {
		if index < 0 {
			return append(list, item)
		}
		list[index] = item
		return list
	})
	if err != nil {
		return err.reply()
	}
	c.parent.view(rec)
	return rec.running.announce(r, writeStatus(index >= 0), item)
}

func (c child[T, C]) edit(r *request, rec *record[T], etag string, change func([]*C) []*C) *refusal {
	if err := c.parent.sim.checkPreconditions(r, etag); err != nil {
		return err
	}
	next := clone(rec.shown)
	*c.list(next) = change(*c.list(next))
	_, err := c.parent.replace(r, rec.id, next)
	return err
}
