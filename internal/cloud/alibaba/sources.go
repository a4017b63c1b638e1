package alibaba

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	maxSources     = 300
	sourcesPerCall = 50
)

func (w *wish) parseSources(a *annotations) {
	w.accessListID = strings.ToLower(a.text("acl-id"))
	source, texts := "spec.loadBalancerSourceRanges", splitList(strings.Join(w.service.Spec.LoadBalancerSourceRanges, ","))
	if len(texts) == 0 {
		source = corev1.AnnotationLoadBalancerSourceRangesKey
		texts = splitList(w.service.Annotations[source])
	}
	if len(texts) == 0 {
		return
	}
	ranges := sets.New[netip.Prefix]()
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			a.fail(cloud.Refuse("%s: %.80q is not a range such as 192.0.2.0/24", source, text))
			return
		}
		// Clients of the other family cannot reach the balancer in any case.
		if prefix.Addr().Is6() == (w.attributes.ipVersion == ipv6) {
			ranges.Insert(prefix.Masked())
		}
	}
	if w.attributes.ipVersion == "" {
		// On an IPv6 balancer that is reused these ranges would mean something else.
		w.attributes.ipVersion = ipv4
	}
	sources := sortedRanges(ranges)
	switch {
	case slices.ContainsFunc(sources, func(prefix netip.Prefix) bool { return prefix.Bits() == 0 }):
		return
	case len(sources) == 0:
		a.fail(cloud.Refuse("%s: no range is %s like the load balancer, so nobody would be admitted", source, w.attributes.ipVersion))
	case len(sources) > maxSources:
		a.fail(cloud.Refuse("%s: there are %d ranges, and an access list takes at most %d", source, len(sources), maxSources))
	case a.text("acl-status") != "":
		a.fail(cloud.Refuse("%s: a listener has one access list, so remove either these or %s with acl-id and acl-type", source, a.key("acl-status")))
	}
	w.needListeners(a, source)
	w.sources = sources
}

func sortedRanges(ranges sets.Set[netip.Prefix]) []netip.Prefix {
	return slices.SortedFunc(slices.Values(ranges.UnsortedList()), netip.Prefix.Compare)
}

// entryWrite is one call that adds to an access list, or removes from it.
type entryWrite struct {
	remove bool
	ranges []netip.Prefix
}

// planEntries adds before it removes for as long as there is room. A client that both lists admit is thus never shut
// out, and the list is never empty, which some listeners take for no list at all.
func planEntries(have sets.Set[netip.Prefix], want []netip.Prefix) (writes []entryWrite) {
	wanted := sets.New(want...)
	missing, stale := sortedRanges(wanted.Difference(have)), sortedRanges(have.Difference(wanted))
	for size := len(have); len(missing)+len(stale) > 0; {
		if n := min(len(missing), sourcesPerCall, maxSources-size); n > 0 {
			writes, missing, size = append(writes, entryWrite{ranges: missing[:n]}), missing[n:], size+n
			continue
		}
		n := min(len(stale), sourcesPerCall)
		writes, stale, size = append(writes, entryWrite{remove: true, ranges: stale[:n]}), stale[n:], size-n
	}
	return writes
}

// accessList returns nil until the Service has the list for its sources.
func (j *job) accessList() *accessList {
	name := j.wish.mark(j.wish.attributes.ipVersion)
	return find(j.accessLists, func(list *accessList) bool { return list.name == name })
}

// ports returns the Service's, with its white list on each if it has sources.
func (j *job) ports() []port {
	if len(j.wish.sources) == 0 {
		return j.wish.ports
	}
	guard := settings{parameterACLStatus: on, parameterACLType: "white", parameterACLID: cmp.Or(j.accessList(), &accessList{}).id}
	ports := slices.Clone(j.wish.ports)
	for i := range ports {
		ports[i].settings = maps.Clone(ports[i].settings)
		maps.Copy(ports[i].settings, guard)
	}
	return ports
}

// ensureAccessList fills the Service's own list, before any listener is made to use it.
func (j *job) ensureAccessList(ctx context.Context) (err error) {
	if len(j.wish.sources) == 0 {
		return nil
	}
	list, version := j.accessList(), j.wish.attributes.ipVersion
	if list == nil {
		list = &accessList{name: j.wish.mark(version), entries: sets.New[netip.Prefix]()}
		if list.id, err = j.api.createAccessList(ctx, list.name, version); j.wrote(err) != nil {
			return err
		}
		j.accessLists = append(j.accessLists, list)
	}
	if list.entries == nil {
		if list.entries, err = j.api.accessListEntries(ctx, list.id); err != nil {
			return err
		}
	}
	for _, write := range planEntries(list.entries, j.wish.sources) {
		if err := j.wrote(j.api.writeEntries(ctx, list.id, write)); err != nil {
			return err
		}
	}
	list.entries = sets.New(j.wish.sources...)
	return nil
}

// dropAccessLists deletes the Service's lists but one, which may be nil.
func (j *job) dropAccessLists(ctx context.Context, keep *accessList) error {
	for _, list := range slices.Clone(j.accessLists) {
		if list == keep {
			continue
		}
		if err := j.wrote(j.api.deleteAccessList(ctx, list.id)); err != nil {
			return err
		}
		j.accessLists = without(j.accessLists, list)
	}
	return nil
}

// releaseAccessList gives the list away with a listener that outlives the Service, which so stays as closed as it was.
func (j *job) releaseAccessList(ctx context.Context, id string) error {
	i := slices.IndexFunc(j.accessLists, func(list *accessList) bool { return list.id == id })
	if i < 0 {
		return nil
	}
	list := j.accessLists[i]
	// Names of lists are unique, and the Service may release another one day.
	if err := j.wrote(j.api.renameAccessList(ctx, id, cut(releasedPrefix+id+"/"+strings.TrimPrefix(list.name, markPrefix), maxMark))); err != nil {
		return err
	}
	j.accessLists = without(j.accessLists, list)
	return nil
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(other T) bool { return other == item })
}
