package observe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	key     = types.NamespacedName{Name: "a"}
	errDown = errors.New("down")
)

// inBubble runs test on a simulated clock, with a Set that counts its wake-ups.
func inBubble(t *testing.T, test func(t *testing.T, set *Set[int], wakes *atomic.Int32)) {
	synctest.Test(t, func(t *testing.T) {
		var wakes atomic.Int32
		test(t, NewSet[int](t.Context(), func(types.NamespacedName) { wakes.Add(1) }), &wakes)
	})
}

func start(t *testing.T, set *Set[int], key types.NamespacedName, identity string, session Session[int]) {
	t.Helper()
	if _, err := set.Ensure(key, identity, session); !errors.Is(err, ErrPending) {
		t.Fatalf("a new observation gives %v, want it pending", err)
	}
}

func wantAfter(t *testing.T, set *Set[int], wait time.Duration, value int, want error) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if got, err := set.Get(key); got != value || !errors.Is(err, want) {
		t.Fatalf("got %d, %v; want %d, %v", got, err, value, want)
	}
}

func TestOneSessionRunsForEachIdentity(t *testing.T) {
	inBubble(t, func(t *testing.T, set *Set[int], _ *atomic.Int32) {
		var running atomic.Int32
		steady := func(value int) Session[int] {
			return func(ctx context.Context, report func(int)) error {
				running.Add(1)
				defer running.Add(-1)
				report(value)
				<-ctx.Done()
				report(-1)
				return ctx.Err()
			}
		}
		start(t, set, types.NamespacedName{Name: "hung"}, "", func(ctx context.Context, _ func(int)) error { <-ctx.Done(); return ctx.Err() })
		start(t, set, key, "old", steady(1))
		wantAfter(t, set, 0, 1, nil)
		if got, err := set.Ensure(key, "old", steady(2)); got != 1 || err != nil {
			t.Errorf("the same identity gives %d, %v", got, err)
		}
		start(t, set, key, "new", steady(3))
		wantAfter(t, set, 0, 3, nil)
		set.Stop(key)
		wantAfter(t, set, 0, 0, ErrPending)
		if n := running.Load(); n != 0 {
			t.Errorf("%d sessions still run", n)
		}
	})
}

func TestABlipIsNotReportedAndAnOutageIsOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, set *Set[int], wakes *atomic.Int32) {
		var up atomic.Bool
		var attempts atomic.Int32
		start(t, set, key, "", func(ctx context.Context, report func(int)) error {
			if up.Load() {
				report(1)
			}
			for up.Load() && Pause(ctx, time.Second) {
				continue
			}
			return fmt.Errorf("from port %d: %w", attempts.Add(1), errDown)
		})
		wantAfter(t, set, patience-time.Second, 0, ErrPending)
		wantAfter(t, set, time.Hour, 0, errDown)
		if wakes.Load() != 1 || attempts.Load() > 1000 {
			t.Errorf("an hour's outage cost %d wake-ups and %d attempts", wakes.Load(), attempts.Load())
		}
		up.Store(true)
		wantAfter(t, set, 6*time.Second, 1, nil)
		up.Store(false)
		wantAfter(t, set, 2*time.Second, 0, ErrPending)
		wantAfter(t, set, 2*patience, 0, errDown)
	})
}

func TestASessionThatGivesUpSilentlyIsAFailure(t *testing.T) {
	inBubble(t, func(t *testing.T, set *Set[int], _ *atomic.Int32) {
		start(t, set, key, "", func(context.Context, func(int)) error { return nil })
		wantAfter(t, set, 2*patience, 0, errEnded)
	})
}

func TestAPanicIsOnlyThatKeysFailure(t *testing.T) {
	inBubble(t, func(t *testing.T, set *Set[int], _ *atomic.Int32) {
		start(t, set, key, "", func(context.Context, func(int)) error { panic("bad answer") })
		wantAfter(t, set, 2*patience, 0, errPanicked)
	})
}

func TestWakerQueuesOnceStarted(t *testing.T) {
	requests := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer requests.ShutDown()
	var waker Waker
	waker.Wake(types.NamespacedName{Name: "early"})
	if err := waker.Start(t.Context(), requests); err != nil {
		t.Fatal(err)
	}
	waker.Wake(key)
	if got, _ := requests.Get(); got.NamespacedName != key {
		t.Errorf("got %v, want %v", got, key)
	}
}

func TestTimeoutsThatTakeTurnsAreOneOutage(t *testing.T) {
	inBubble(t, func(t *testing.T, set *Set[int], wakes *atomic.Int32) {
		timeouts, attempts := []error{context.DeadlineExceeded, fmt.Errorf("shake hands: %w", os.ErrDeadlineExceeded)}, 0
		start(t, set, key, "", func(context.Context, func(int)) error {
			attempts++
			return timeouts[attempts%2]
		})
		if time.Sleep(time.Hour); wakes.Load() != 1 {
			t.Errorf("an hour's outage cost %d wake-ups", wakes.Load())
		}
	})
}
