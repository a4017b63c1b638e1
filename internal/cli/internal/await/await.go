// Package await waits for objects to reach a state, looking again whenever a watch reports a change.
package await

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// retryDelay is the pause after the host has failed to answer.
const retryDelay = time.Second

// ErrTimeout is wrapped by the error of a wait that ran out of time.
var ErrTimeout = errors.New("timed out")

// Source selects objects whose changes matter to a wait.
type Source struct {
	List    client.ObjectList
	Options []client.ListOption
	// In is the cluster that holds them, if that is not the one that the wait runs on.
	In client.WithWatch
}

// Named selects one object of the kind that list holds.
func Named(list client.ObjectList, key client.ObjectKey) Source {
	return Source{List: list, Options: []client.ListOption{client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name}}}
}

// State is what one look has found.
type State struct {
	Done bool
	// Obstacle says what stands in the way, if that is known.
	Obstacle string
	// LookAgain, if positive, asks for another look after so long even if nothing changes.
	LookAgain time.Duration
}

// Wait describes what to wait for.
type Wait struct {
	// For completes "waiting for".
	For     string
	Sources []Source
	// Look reads the present state. An error ends the wait, unless it is one that passes.
	Look func(context.Context) (State, error)
	// Notify, if set, is told the Obstacle after each look.
	Notify func(obstacle string)
}

// WithTimeout returns a context whose end a Wait reports as ErrTimeout.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %s", ErrTimeout, timeout))
}

// Run blocks until the state is reached or ctx ends. It outlasts a restart of the host's API server.
func (w Wait) Run(ctx context.Context, c client.WithWatch) error {
	watchCtx, stop := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stop()
	changed := make(chan struct{}, 1)
	for _, source := range w.Sources {
		watchers.Go(func() { source.watch(watchCtx, cmp.Or(source.In, c), changed) })
	}

	var obstacle string
	for {
		state, err := w.Look(ctx)
		switch {
		case err == nil && state.Done:
			return nil
		case ctx.Err() != nil:
			return w.ended(ctx, obstacle)
		case passes(err):
			state = State{Obstacle: "the host does not answer: " + err.Error(), LookAgain: retryDelay}
		case err != nil:
			return err
		}
		obstacle = state.Obstacle
		if w.Notify != nil {
			w.Notify(obstacle)
		}
		var again <-chan time.Time
		if state.LookAgain > 0 {
			again = time.After(state.LookAgain)
		}
		select {
		case <-ctx.Done():
			return w.ended(ctx, obstacle)
		case <-changed:
		case <-again:
		}
	}
}

func (w Wait) ended(ctx context.Context, obstacle string) error {
	cause := context.Cause(ctx)
	if !errors.Is(cause, ErrTimeout) {
		cause = errors.New("interrupted")
	}
	if obstacle != "" {
		obstacle = ": " + obstacle
	}
	return fmt.Errorf("%w while waiting for %s%s", cause, w.For, obstacle)
}

// watch signals once each watch is open, so that no change falls between a look and the watch, and on every
// event. A user who may read but not watch thus gets a look every retryDelay.
func (s Source) watch(ctx context.Context, c client.WithWatch, changed chan<- struct{}) {
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for {
		watcher, err := c.Watch(ctx, s.List, s.Options...)
		signal()
		if err == nil {
			release := context.AfterFunc(ctx, watcher.Stop)
			for range watcher.ResultChan() {
				signal()
			}
			release()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryDelay):
		}
	}
}

func passes(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || utilnet.IsProbableEOF(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}
