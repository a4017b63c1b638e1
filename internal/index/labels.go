package index

import (
	"context"
	"reflect"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const owner = "owner"

// ownerLabels each name the tenant or the Job that an object belongs to.
var ownerLabels = []string{v1alpha1.LabelVirtualCluster, v1alpha1.LabelServes, batchv1.ControllerUidLabel}

// ByOwnerLabels returns a cache that lists one owner's objects of these kinds without looking at the others in their
// namespace, which may hold every tenant.
func ByOwnerLabels(ctx context.Context, objects cache.Cache, kinds ...client.Object) (cache.Cache, error) {
	narrowed := ownerCache{Cache: objects, kinds: map[reflect.Type]bool{}}
	for _, kind := range kinds {
		narrowed.kinds[reflect.TypeOf(kind).Elem()] = true
		if err := objects.IndexField(ctx, kind, owner, ownersOf); err != nil {
			return nil, err
		}
	}
	return narrowed, nil
}

func ownersOf(object client.Object) (owners []string) {
	for _, label := range ownerLabels {
		if name, found := object.GetLabels()[label]; found {
			owners = append(owners, name)
		}
	}
	return owners
}

type ownerCache struct {
	cache.Cache
	kinds map[reflect.Type]bool
}

func (c ownerCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if scanned, err := c.scan(ctx, options); scanned || err != nil {
		return err
	}
	asked := (&client.ListOptions{}).ApplyOptions(options)
	items, err := meta.GetItemsPtr(list)
	if err != nil {
		return err
	}
	if asked.LabelSelector != nil && asked.FieldSelector == nil && c.kinds[reflect.TypeOf(items).Elem().Elem()] {
		for _, label := range ownerLabels {
			if name, exact := asked.LabelSelector.RequiresExactMatch(label); exact {
				return c.Cache.List(ctx, list, asked, client.MatchingFields{owner: name})
			}
		}
	}
	return c.Cache.List(ctx, list, options...)
}
