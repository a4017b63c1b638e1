package azure

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// children are the wanted children of one kind in a resource, such as the rules of a balancer.
type children[T any, V comparable] struct {
	name   func(*T) *string
	view   func(*T) V
	wanted map[string]wantedChild[T]
}

type wantedChild[T any] struct {
	child *T
	by    mark
}

func newChildren[T any, V comparable](name func(*T) *string, view func(*T) V) children[T, V] {
	return children[T, V]{name, view, map[string]wantedChild[T]{}}
}

func (c children[T, V]) want(by mark, wanted ...*T) {
	for _, child := range wanted {
		c.wanted[lower(c.name(child))] = wantedChild[T]{child, by}
	}
}

// merge puts the wanted children among those present, and notes in changed for whom that makes a difference. A child
// that is as wanted stays as it is. One that is not wanted stays too, unless dropFor names a Service to drop it for.
func (c children[T, V]) merge(present []*T, dropFor func(*T) (mark, bool), changed sets.Set[mark]) []*T {
	merged, missing := []*T{}, maps.Clone(c.wanted)
	for _, child := range present {
		name := lower(c.name(child))
		if wanted, found := missing[name]; found {
			delete(missing, name)
			if c.view(wanted.child) != c.view(child) {
				child = wanted.child
				changed.Insert(wanted.by)
			}
		} else if m, drop := dropFor(child); drop {
			changed.Insert(m)
			continue
		}
		merged = append(merged, child)
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		merged = append(merged, missing[name].child)
		changed.Insert(missing[name].by)
	}
	return merged
}
