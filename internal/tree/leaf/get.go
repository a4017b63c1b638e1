package leaf

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Get returns nil for an object that does not exist.
func Get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
