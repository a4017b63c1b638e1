package apply

import (
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// wholeMaps are fields whose meaning changes when a key is added, and that server-side apply replaces whole.
var wholeMaps = []string{"selector", "nodeSelector"}

// sharedLists are fields to which others may add items of their own, which no apply would remove.
var sharedLists = []string{"finalizers", "ownerReferences", "containers", "env", "volumes", "volumeMounts"}

// satisfies tells whether live has every value that desired sets. What else it has are defaults and others' fields.
func satisfies(live client.Object, desired runtime.ApplyConfiguration) (bool, error) {
	var have, want map[string]any
	if err := convert(live, &have); err != nil {
		return false, err
	}
	if err := convert(desired, &want); err != nil {
		return false, err
	}
	typed := reflect.New(reflect.TypeOf(live).Elem()).Interface()
	var stored map[string]any
	if err := errors.Join(convert(desired, typed), convert(typed, &stored)); err != nil {
		return false, err
	}
	// Typed objects are read without these.
	delete(want, "apiVersion")
	delete(want, "kind")
	return contains("", have, asStored(want, stored)), nil
}

// asStored gives want's values the form that they have in a typed object, which leaves out most that are false,
// zero or empty.
func asStored(want, stored any) any {
	switch want := want.(type) {
	case map[string]any:
		if stored, ok := stored.(map[string]any); ok {
			for key, value := range want {
				want[key] = asStored(value, stored[key])
			}
			return want
		}
	case []any:
		if stored, ok := stored.([]any); ok && len(stored) == len(want) {
			for i, item := range want {
				want[i] = asStored(item, stored[i])
			}
			return want
		}
	}
	return stored
}

func contains(field string, have, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		have, ok := have.(map[string]any)
		if !ok || slices.Contains(wholeMaps, field) && len(have) != len(want) {
			return false
		}
		for key, value := range want {
			if !contains(key, have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		if slices.Contains(sharedLists, field) {
			return !slices.ContainsFunc(want, func(item any) bool {
				return !slices.ContainsFunc(have, func(other any) bool { return contains("", other, item) })
			})
		}
		return slices.EqualFunc(have, want, func(have, want any) bool { return contains("", have, want) })
	default:
		return reflect.DeepEqual(have, want)
	}
}
