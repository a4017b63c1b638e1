package observe

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Waker is a controller's source of events from outside the host's API. Unlike a channel it never blocks.
type Waker struct {
	// Deferrable gives the events low priority, for a queue of package catchup to judge.
	Deferrable bool

	queue atomic.Pointer[queue]
}

// Start implements source.Source.
func (w *Waker) Start(_ context.Context, q queue) error {
	w.queue.Store(&q)
	return nil
}

// Wake has key reconciled. Before the controller starts it does nothing, since starting reconciles every key.
func (w *Waker) Wake(key types.NamespacedName) {
	q := w.queue.Load()
	if q == nil {
		return
	}
	request := reconcile.Request{NamespacedName: key}
	if ordered, ok := (*q).(priorityqueue.PriorityQueue[reconcile.Request]); ok && w.Deferrable {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, request)
		return
	}
	(*q).Add(request)
}
