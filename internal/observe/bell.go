package observe

import (
	"context"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Bell wakes a loop that looks at everything in each pass. Rings during a pass bring one more.
type Bell chan struct{}

// NewBell returns one that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns at a ring or after d, and tells whether ctx has lasted.
func (b Bell) Wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-b:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// RingFor rings for each object of a kind that comes or goes, and for each update that matters, until ctx ends.
// Without matters, all do. It returns once the cache has that kind.
func (b Bell) RingFor(ctx context.Context, objects cache.Cache, kind client.Object, matters func(before, after client.Object) bool) error {
	if !objects.WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	informer, err := objects.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { b.Ring() }, DeleteFunc: func(any) { b.Ring() },
		UpdateFunc: func(before, after any) {
			if matters == nil || matters(before.(client.Object), after.(client.Object)) {
				b.Ring()
			}
		},
	})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(registration) }) // It fails only for another informer's.
	}
	return err
}
