package index

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Scan returns every object of a kind, and none may be changed. A list copies each of them even without a deep
// copy, which for a large pool is megabytes; a cache from ByOwnerLabels hands out its own instead.
func Scan[T client.Object](ctx context.Context, reader client.Reader, kind T, list client.ObjectList) ([]T, error) {
	request := &scanRequest{kind: kind}
	if err := reader.List(ctx, list, client.UnsafeDisableDeepCopy, request); err != nil {
		return nil, err
	}
	objects := make([]T, 0, len(request.stored)+meta.LenList(list))
	for _, object := range request.stored {
		objects = append(objects, object.(T))
	}
	err := meta.EachListItem(list, func(object runtime.Object) error {
		objects = append(objects, object.(T))
		return nil
	})
	return objects, err
}

// scanRequest travels as an option, so that the client still waits for its own writes, and still finds the right host.
type scanRequest struct {
	kind   client.Object
	stored []any
}

func (*scanRequest) ApplyToList(*client.ListOptions) {}

// scan tells whether it has answered a scanRequest among the options.
func (c ownerCache) scan(ctx context.Context, options []client.ListOption) (bool, error) {
	for _, option := range options {
		if request, isScan := option.(*scanRequest); isScan {
			informer, err := c.GetInformer(ctx, request.kind)
			shared, hasStore := informer.(toolscache.SharedInformer)
			if hasStore {
				request.stored = shared.GetStore().List()
			}
			return hasStore, err
		}
	}
	return false, nil
}
