package alibaba

import (
	"encoding/base64"
	"maps"
	"math"
	"slices"
	"strings"
)

// reply is the JSON object that answers a call.
type reply map[string]any

// wrapped is a list as most replies hold it: the only field of an object.
func wrapped[T any](name string, items []T) reply { return reply{name: append([]T{}, items...)} }

// numberedPage cuts out the page that PageNumber and PageSize ask for, and starts the reply.
func numberedPage[T any](r *request, items []T, usualSize, maxSize int) ([]T, reply) {
	number, size := r.number("PageNumber", 1, 1, math.MaxInt32), r.number("PageSize", usualSize, 1, maxSize)
	return page(items, number, size), reply{"PageNumber": number, "PageSize": size, "TotalCount": len(items)}
}

func page[T any](items []T, number, size int) []T {
	return items[min((number-1)*size, len(items)):min(number*size, len(items))]
}

const tokenPrefix = "after:"

// tokenPage cuts out the page after NextToken, and starts the reply. The token holds a key and not a position, so
// that a deletion between two pages hides nothing.
func tokenPage[T any](r *request, items []T, size int, key func(T) string) ([]T, reply) {
	out := reply{"TotalCount": len(items)}
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	if token := r.text("NextToken"); token != "" {
		decoded, err := base64.RawURLEncoding.DecodeString(token)
		last, ok := strings.CutPrefix(string(decoded), tokenPrefix)
		if err != nil || !ok {
			r.refuse(invalid("NextToken", "no reply has held it"))
		}
		items = slices.DeleteFunc(items, func(item T) bool { return key(item) <= last })
	}
	if len(items) > size {
		items = items[:size]
		out["NextToken"] = base64.RawURLEncoding.EncodeToString([]byte(tokenPrefix + key(items[size-1])))
	}
	return items, out
}

// inOrder lists resources by id, which is the order of their creation.
func inOrder[T any](resources map[string]T) []T {
	return each(slices.Sorted(maps.Keys(resources)), func(id string) T { return resources[id] })
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func those[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
