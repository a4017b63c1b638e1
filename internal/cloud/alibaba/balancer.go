package alibaba

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// balancer is what is known of one load balancer. Several Services can share it, so all is guarded by its mutex.
type balancer struct {
	sync.Mutex
	summary
	listeners []*listener
	groups    []*group

	knowsListeners, knowsGroups bool
	// stale is set after a failure, when anything may have happened. gone is set once it is known not to exist.
	stale, gone bool
	// readIn is the number of the pass in which it was last read.
	readIn int
	// unreadable is why the last survey could not read a borrowed balancer.
	unreadable error
}

// madeFor returns the Service of the cluster that the balancer was made for.
func (s *summary) madeFor(cluster string) (key serviceKey, ours bool) {
	return serviceKey(s.tags[tagService]), s.tags[tagCluster] == cluster && s.tags[tagService] != ""
}

// managed tells that some controller made the balancer, and will delete it.
func (s *summary) managed() bool {
	return s.hasTag(tagManaged) || s.hasTag(tagCluster) || s.hasTag(tagService)
}

func (s *summary) hasTag(key string) bool {
	_, has := s.tags[key]
	return has
}

// borrowers returns what each cluster that reuses the balancer uses it for.
func (s *summary) borrowers() map[string]string {
	uses := map[string]string{}
	for key, use := range s.tags {
		if cluster, found := strings.CutPrefix(key, tagBorrower); found {
			uses[cluster] = use
		}
	}
	return uses
}

// renamed returns who has renamed a borrowed balancer, and from what.
func (s *summary) renamed() (by owner, former string) {
	cluster, rest, _ := strings.Cut(s.tags[tagFormerName], "/")
	key, former, _ := strings.Cut(rest, "/")
	return owner{cluster, serviceKey(key)}, former
}

// users returns the cluster's Services that have left a mark on the balancer.
func (b *balancer) users(cluster string) sets.Set[serviceKey] {
	users := sets.New[serviceKey]()
	note := func(o owner, marked bool) {
		if marked && o.cluster == cluster && o.key != "" {
			users.Insert(o.key)
		}
	}
	for _, l := range b.listeners {
		note(ownerOf(l.description))
	}
	for _, g := range b.groups {
		note(ownerOf(g.name))
		for _, m := range g.members {
			note(ownerOf(m.Description))
		}
	}
	by, _ := b.renamed()
	note(by, true)
	return users
}

func (b *balancer) group(id string) *group {
	return find(b.groups, func(g *group) bool { return g.id == id })
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

// complete reads what is not known of the balancer.
func (p *pass) complete(ctx context.Context, b *balancer) error {
	if b.stale {
		b.knowsListeners, b.knowsGroups, b.groups = false, false, nil
		if err := p.readSummary(ctx, b); err != nil {
			return err
		}
		b.stale, b.readIn = false, p.number
	}
	if b.gone {
		return nil
	}
	if !b.knowsListeners {
		listeners, err := p.api.listeners(ctx, b.id)
		if err != nil {
			return err
		}
		b.listeners, b.knowsListeners = listeners[b.id], true
	}
	if !b.knowsGroups {
		return p.readGroups(ctx, b)
	}
	return nil
}

func (p *pass) readSummary(ctx context.Context, b *balancer) error {
	s, exists, err := p.api.balancer(ctx, b.id)
	if err != nil {
		return err
	}
	if b.gone = !exists; exists {
		b.summary = s
	} else {
		b.tags, b.listeners, b.groups = nil, nil, nil
	}
	return nil
}

func (p *pass) readGroups(ctx context.Context, b *balancer) error {
	groups, err := p.api.groups(ctx, b.id)
	if err != nil {
		return err
	}
	for _, g := range groups {
		// A group without a mark can hold members of ours. Another cluster's cannot.
		if o, marked := ownerOf(g.name); marked && o.cluster != p.cluster.ID {
			continue
		}
		if g.members, err = p.api.members(ctx, g.id); unlessGone(err) != nil {
			return err
		}
	}
	b.groups, b.knowsGroups = groups, true
	return nil
}

// reread makes sure that what is known was read in this pass. Whatever deletes or replaces something that others can
// have touched must not go by older knowledge.
func (p *pass) reread(ctx context.Context, b *balancer) error {
	if b.readIn != p.number {
		b.stale = true
	}
	return p.complete(ctx, b)
}
