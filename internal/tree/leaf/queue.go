package leaf

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Gathered handles each event with the requests for the object as it was and as it is, after a delay. A thousand
// events for one request then cost a few passes.
func Gathered(delay time.Duration, requests func(client.Object) []reconcile.Request) handler.EventHandler {
	add := func(queue Queue, objects ...client.Object) {
		for _, object := range objects {
			for _, request := range requests(object) {
				queue.AddAfter(request, delay)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, queue Queue) { add(queue, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue Queue) { add(queue, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue Queue) { add(queue, e.Object) },
	}
}

// Backoff tries a failed request again at least twice a minute: no event tells that a member's admin has mended its cause.
func Backoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 30*time.Second)
}
