package datastore

import (
	"context"
	"maps"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/kubenest-io/kubenest/internal/observe"
)

const (
	calmInterval = 15 * time.Second
	// freshness is the age up to which a View may be acted on.
	freshness = 2 * time.Second
	// reclaimPause is the least time between two rounds of defragmentations under an alarm.
	reclaimPause = 5 * time.Second
)

// Report is a View on which one Order can be given. So no decision is ever made on a view from before the last change.
type Report struct {
	View View
	// Reclaimed tells that another Reclaim would gain nothing, or would follow the last too closely.
	Reclaimed bool
	// Failure is that of the Order that this report follows.
	Failure error

	seen   time.Time
	spent  atomic.Bool
	orders chan job
}

type job struct {
	Order
	done func(error)
}

// Usable tells that r may be acted on. If not, another report is on its way.
func (r *Report) Usable() bool {
	r.Refresh()
	return !r.spent.Load()
}

// Refresh renews r unless it is fresh.
func (r *Report) Refresh() {
	if time.Since(r.seen) > freshness {
		r.Renew()
	}
}

// Renew asks for another report in r's place.
func (r *Report) Renew() { r.Give(Order{}, nil) }

// Give has order carried out in the background, unless r has had one. Then it calls done, and a new report follows.
// An order that a newer report overtakes is dropped.
func (r *Report) Give(order Order, done func(error)) {
	if !r.spent.Swap(true) {
		r.orders <- job{order, done}
	}
}

// Watch is an observe.Session. It reports each change that matters, and carries out the orders.
func (s Servers) Watch(ctx context.Context, publish func(*Report)) error {
	w := watcher{Servers: s, troubledSince: time.Now()}
	var last *Report
	for asked, doubted := true, false; ; {
		start := time.Now()
		next := w.look(ctx)
		if last == nil && time.Since(start) >= lookTimeout {
			// An operator that has just started is busy, and may itself be why the time ran out.
			next = w.look(ctx)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// One bad answer at rest changes no status.
		doubted = !asked && !doubted && last.View.calm() && !next.View.calm()
		if asked || !doubted && !alike(last, next) {
			last = next
			publish(next)
		}
		if doubted {
			// If it was the operator that was slow, asking again at once would only add to that.
			observe.Pause(ctx, observe.Stretch(ctx, time.Second)-time.Second)
		}
		asked = w.rest(ctx, last, next.View.calm())
	}
}

type watcher struct {
	Servers
	troubledSince time.Time
	// failure is that of an order since the last look, and failures counts those in a row.
	failure  error
	failures int

	reclaimedRevision int64
	noReclaimBefore   time.Time
}

func (w *watcher) look(ctx context.Context) *Report {
	view := w.Look(ctx)
	if view.calm() {
		w.troubledSince = time.Time{}
	} else if w.troubledSince.IsZero() {
		w.troubledSince = time.Now()
	}
	reclaimed := view.full() && (view.revision() == w.reclaimedRevision || time.Now().Before(w.noReclaimBefore))
	return &Report{View: view, Reclaimed: reclaimed, Failure: w.failure, seen: time.Now(), orders: make(chan job, 1)}
}

// rest waits for the time of the next look or for the end of an order, and tells whether there was one.
func (w *watcher) rest(ctx context.Context, last *Report, calm bool) bool {
	interval := observe.Stretch(ctx, calmInterval)
	if !calm {
		interval = observe.Retry(ctx, time.Since(w.troubledSince))
	}
	w.failure = nil
	select {
	case <-ctx.Done():
	case <-time.After(interval):
	case next := <-last.orders:
		if next.run != nil {
			w.carryOut(ctx, next, last.View.revision())
		}
		return true
	}
	return false
}

func (w *watcher) carryOut(ctx context.Context, next job, revision int64) {
	start := time.Now()
	if w.failure = next.run(ctx, w.Servers); ctx.Err() != nil {
		return
	}
	if next.done(w.failure); w.failure != nil {
		w.failures++
		observe.Pause(ctx, min(time.Duration(w.failures)*200*time.Millisecond, 30*time.Second))
		return
	}
	w.failures, w.troubledSince = 0, time.Now()
	if next.reclaims {
		// Reads stop while a server defragments, and they are all that a full cluster has.
		w.reclaimedRevision, w.noReclaimBefore = revision, time.Now().Add(max(reclaimPause, 4*time.Since(start)))
	}
}

// alike passes over what every write changes.
func alike(a, b *Report) bool {
	gist := func(answer Answer) Answer {
		answer.Revision, answer.Size, answer.InUse = 0, answer.Size>>20, answer.InUse>>20
		return answer
	}
	return a.Reclaimed == b.Reclaimed && maps.EqualFunc(a.View, b.View, func(x, y Answer) bool { return reflect.DeepEqual(gist(x), gist(y)) })
}
