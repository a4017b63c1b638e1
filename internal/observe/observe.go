// Package observe watches things outside the host's API in the background, so that a reconciler reads the latest
// observation at once and never waits for something that is down.
package observe

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime/debug"
	"strings"
	"sync"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ErrPending means that the first observation is still under way. It says nothing about the thing observed.
var ErrPending = errors.New("not observed yet")

var (
	errEnded    = errors.New("the observation ended early")
	errPanicked = errors.New("the operator met a fault of its own; see its log")
)

// patience is how long attempts must fail before that is reported, so that a blip changes no status.
const patience = 3 * time.Second

// Session observes one thing and calls report with each change, until ctx ends or it returns an error.
type Session[T any] func(ctx context.Context, report func(T)) error

// contained turns a panic into an error. Sessions read what tenants and machines send, and one must not end them all.
func (s Session[T]) contained(ctx context.Context, report func(T)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errPanicked
			log.FromContext(ctx).Error(fmt.Errorf("%v", cause), "An observation panicked", "stack", string(debug.Stack()))
		}
	}()
	return s(ctx, report)
}

// Every returns a Session that reports once check has passed, and repeats it until it fails.
func Every(interval time.Duration, check func(context.Context) error) Session[struct{}] {
	return func(ctx context.Context, report func(struct{})) error {
		err := check(ctx)
		if err == nil {
			report(struct{}{})
		}
		for err == nil && Pause(ctx, Stretch(ctx, interval)) {
			err = check(ctx)
		}
		return err
	}
}

// Set runs one Session after another for each key.
type Set[T any] struct {
	ctx     context.Context
	changed func(types.NamespacedName)

	mu        sync.Mutex
	observers map[types.NamespacedName]*observer[T]
}

type observer[T any] struct {
	identity string
	stop     context.CancelFunc
	value    T
	err      error
}

// NewSet returns a Set that lasts as long as ctx, and calls changed when a key's observation changes.
func NewSet[T any](ctx context.Context, changed func(types.NamespacedName)) *Set[T] {
	s := &Set[T]{changed: changed, observers: map[types.NamespacedName]*observer[T]{}}
	s.ctx = context.WithValue(ctx, sizeKey{}, s.size)
	return s
}

func (s *Set[T]) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.observers)
}

// Ensure returns the latest observation of key. It starts observing if it was not, or if identity, which digests
// all that session depends on, has changed.
func (s *Set[T]) Ensure(key types.NamespacedName, identity string, session Session[T]) (T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.observers[key]
	if current == nil || current.identity != identity {
		if current != nil {
			current.stop()
		}
		ctx, stop := context.WithCancel(s.ctx)
		current = &observer[T]{identity: identity, stop: stop, err: ErrPending}
		s.observers[key] = current
		go s.run(ctx, key, current, session)
	}
	return current.value, current.err
}

// Get returns the latest observation of key, or ErrPending if nobody observes it.
func (s *Set[T]) Get(key types.NamespacedName) (T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.observers[key]; current != nil {
		return current.value, current.err
	}
	var none T
	return none, ErrPending
}

// Stop ends the observation of key.
func (s *Set[T]) Stop(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.observers[key]; current != nil {
		current.stop()
		delete(s.observers, key)
	}
}

// StopNamed ends the observations of the keys with this name, in any namespace.
func (s *Set[T]) StopNamed(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, current := range s.observers {
		if key.Name == name {
			current.stop()
			delete(s.observers, key)
		}
	}
}

func (s *Set[T]) run(ctx context.Context, key types.NamespacedName, o *observer[T], session Session[T]) {
	publish := func(value T, err error) {
		s.mu.Lock()
		o.value, o.err = value, err
		s.mu.Unlock()
		s.changed(key)
	}
	var none T
	var failingSince time.Time
	var reported string
	for {
		working := false
		err := session.contained(ctx, func(value T) {
			working, failingSince, reported = true, time.Time{}, ""
			publish(value, nil)
		})
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = errEnded
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		failing := time.Since(failingSince)
		switch {
		case working:
			// The value may hold a connection that ended with the session.
			publish(none, ErrPending)
		case failing >= patience && gist(err) != reported:
			reported = gist(err)
			publish(none, err)
		}
		// Those that have failed together must not all come back at once.
		if pause := Retry(ctx, failing); !Pause(ctx, pause-rand.N(pause/4)) {
			return
		}
	}
}

// gist leaves out the port numbers and times that make the same failure read differently at every attempt.
// All timeouts are alike, since of two that are equally long either may come first.
func gist(err error) string {
	if late, tells := errors.AsType[net.Error](err); tells && late.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "timeout"
	}
	return strings.Join(strings.FieldsFunc(err.Error(), unicode.IsDigit), "")
}

// Pause waits for d, and tells whether ctx lasted that long.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
