package await_test

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
)

// watchOnly hands each watch that is opened to the test.
type watchOnly struct {
	client.WithWatch
	opened chan *watch.RaceFreeFakeWatcher
}

func (c watchOnly) Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
	watcher := watch.NewRaceFreeFake()
	c.opened <- watcher
	return watcher, nil
}

func TestWaitOutlastsARestartAndDoesNotPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := watchOnly{opened: make(chan *watch.RaceFreeFakeWatcher, 1)}
		type host struct {
			looks int
			state await.State
			err   error
		}
		shared := make(chan host, 1)
		shared <- host{}
		change := func(edit func(*host)) host {
			h := <-shared
			edit(&h)
			shared <- h
			return h
		}
		result := make(chan error, 1)
		go func() {
			result <- await.Wait{
				Sources: []await.Source{{List: &corev1.PodList{}}},
				Look: func(context.Context) (await.State, error) {
					h := change(func(h *host) { h.looks++ })
					return h.state, h.err
				},
			}.Run(t.Context(), c)
		}()

		first := <-c.opened
		time.Sleep(time.Hour)
		if h := change(func(*host) {}); h.looks > 2 {
			t.Errorf("looked %d times while nothing changed", h.looks)
		}

		change(func(h *host) { h.err = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED} })
		first.Stop()
		second := <-c.opened
		time.Sleep(time.Minute)
		change(func(h *host) { h.err = nil })
		time.Sleep(time.Minute)
		if len(result) > 0 {
			t.Fatalf("the wait ended early: %v", <-result)
		}

		change(func(h *host) { h.state.Done = true })
		second.Modify(&corev1.Pod{})
		if err := <-result; err != nil {
			t.Error(err)
		}
	})
}

func TestTimeoutSaysWhatWasAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := await.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := await.Wait{
			For:  "the pod",
			Look: func(context.Context) (await.State, error) { return await.State{Obstacle: "no node fits"}, nil },
		}.Run(ctx, nil)
		if !errors.Is(err, await.ErrTimeout) || err.Error() != "timed out after 1m0s while waiting for the pod: no node fits" {
			t.Errorf("got %v", err)
		}
	})
}
