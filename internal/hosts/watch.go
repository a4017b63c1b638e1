package hosts

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Object returns the latest that is known of the object, and nil if the member itself has come or gone.
func (e Event) Object() client.Object {
	if e.New != nil {
		return e.New
	}
	return e.Old
}

// Source has a controller reconcile what concerned returns for each Event.
func (s *Set) Source(concerned func(context.Context, Event) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		s.Subscribe(func(event Event) {
			for _, request := range concerned(ctx, event) {
				queue.Add(request)
			}
		})
		return nil
	})
}
