// Package catchup keeps an operator that has just started from being busy with all that needs nothing.
package catchup

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// window is how long after a controller's start the objects that it meets count as being from before.
const window = time.Minute

// headStart is how many seconds of one core's share are let through at once, so that a small installation waits for nothing.
const headStart = 5

type (
	workQueue   = workqueue.TypedRateLimitingInterface[reconcile.Request]
	rateLimiter = workqueue.TypedRateLimiter[reconcile.Request]
)

// Queue returns a controller's NewQueue. Of the requests with low priority, which are those of the first list and of
// observers, it promotes the ones whose object is not settled. The others get their first pass at a rate for each core: a lower
// priority alone would not keep the connections that those passes start from taking the processor.
func Queue(perCoreSecond int, settled func(client.ObjectKey) bool) func(string, rateLimiter) workQueue {
	return paced(perCoreSecond*runtime.GOMAXPROCS(0), headStart*perCoreSecond, settled)
}

func paced(perSecond, atOnce int, settled func(client.ObjectKey) bool) func(string, rateLimiter) workQueue {
	return func(name string, backoff rateLimiter) workQueue {
		return &queue{
			PriorityQueue: priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = backoff }),
			settled:       settled,
			pace:          rate.NewLimiter(rate.Limit(perSecond), atOnce),
			end:           time.Now().Add(window),
			turns:         map[reconcile.Request]time.Time{},
		}
	}
}

// Settled returns a function for Queue that asks about an object in the cache. One that is missing is not settled.
func Settled[T any, P interface {
	*T
	client.Object
}](ctx context.Context, cache client.Reader, settled func(P) bool) func(client.ObjectKey) bool {
	return func(key client.ObjectKey) bool {
		object := P(new(T))
		return cache.Get(ctx, key, object, client.UnsafeDisableDeepCopy) == nil && settled(object)
	}
}

type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	settled func(client.ObjectKey) bool
	pace    *rate.Limiter
	end     time.Time

	mu sync.Mutex
	// turns holds the time of the first pass of each object that was met before end.
	turns map[reconcile.Request]time.Time
}

func (q *queue) Add(request reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, request) }

func (q *queue) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		options := options
		canWait := options.Priority != nil && *options.Priority <= handler.LowPriority && q.settled(request.NamespacedName)
		wait := q.untilTurn(request, canWait)
		// Later on, news of what was well is as urgent as any.
		if !canWait || wait <= 0 && time.Now().After(q.end) {
			options.Priority = nil
		}
		options.After = max(options.After, wait)
		q.PriorityQueue.AddWithOpts(options, request)
	}
}

func (q *queue) untilTurn(request reconcile.Request, canWait bool) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	turn, known := q.turns[request]
	switch {
	case !known && now.After(q.end):
		return 0
	case !canWait:
		turn = now
	case !known:
		turn = now.Add(q.pace.ReserveN(now, 1).DelayFrom(now))
	}
	q.turns[request] = turn
	return turn.Sub(now)
}
