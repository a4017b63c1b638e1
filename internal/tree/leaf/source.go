package leaf

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// InRoot is a source of the root's events for a controller of the member. The root's informers outlive that
// controller, and source.Kind alone would leave a handler on them after every outage.
func (l *Leaf) InRoot(kind client.Object, handle handler.EventHandler, filters ...predicate.Predicate) source.Source {
	return source.Kind(borrowedCache{l.Root.GetCache()}, kind, handle, filters...)
}

type borrowedCache struct{ cache.Cache }

func (c borrowedCache) GetInformer(ctx context.Context, kind client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, kind, options...)
	return borrowedInformer{Informer: informer, atEnd: func(release func()) { context.AfterFunc(ctx, release) }}, err
}

type borrowedInformer struct {
	cache.Informer
	atEnd func(func())
}

func (i borrowedInformer) AddEventHandlerWithOptions(handle toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	registration, err := i.Informer.AddEventHandlerWithOptions(handle, options)
	if err == nil {
		i.atEnd(func() { _ = i.RemoveEventHandler(registration) }) // It fails only for another informer's.
	}
	return registration, err
}
