// Package backlog is a work queue that hands out all that is due at once, and says when to try a failure again.
package backlog

import (
	"context"
	"sync"
	"time"
)

// gather is how long the first key of a batch waits for others.
const gather = 100 * time.Millisecond

// Backlog has one taker. Its zero value is not usable.
type Backlog[Key comparable] struct {
	wake chan struct{}

	mu      sync.Mutex
	entries map[Key]entry
}

type entry struct {
	// due is zero while the key is not queued.
	due, notBefore time.Time
	failures       int
}

// New returns an empty Backlog.
func New[Key comparable]() *Backlog[Key] {
	return &Backlog[Key]{wake: make(chan struct{}, 1), entries: map[Key]entry{}}
}

// Add makes a key due now, or as soon as the cloud allows.
func (b *Backlog[Key]) Add(key Key) {
	b.update(key, func(e *entry) { e.due = time.Now() })
}

// Done records how the work on a key ended, and queues it again if it failed.
func (b *Backlog[Key]) Done(key Key, err error) {
	b.update(key, func(e *entry) {
		if err == nil {
			e.failures, e.notBefore = 0, time.Time{}
			return
		}
		delay, demanded := retryDelay(err, e.failures)
		e.failures++
		e.notBefore = time.Now().Add(demanded)
		if e.due.IsZero() {
			e.due = time.Now().Add(delay)
		}
	})
}

func (b *Backlog[Key]) update(key Key, change func(*entry)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries[key]
	change(&e)
	if e.due.IsZero() {
		delete(b.entries, key)
		return
	}
	if e.due.Before(e.notBefore) {
		e.due = e.notBefore
	}
	b.entries[key] = e
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Take waits for keys to be due, and returns them all. Each needs a call of Done. It returns none once ctx ends.
func (b *Backlog[Key]) Take(ctx context.Context) []Key {
	for ctx.Err() == nil {
		var alarm <-chan time.Time
		if first := b.firstDue(); !first.IsZero() {
			alarm = time.After(time.Until(first))
		}
		select {
		case <-ctx.Done():
		case <-b.wake:
		case <-alarm:
			time.Sleep(gather)
			if keys := b.takeDue(); len(keys) > 0 {
				return keys
			}
		}
	}
	return nil
}

func (b *Backlog[Key]) firstDue() (first time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		if !e.due.IsZero() && (first.IsZero() || e.due.Before(first)) {
			first = e.due
		}
	}
	return first
}

func (b *Backlog[Key]) takeDue() (keys []Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for key, e := range b.entries {
		if !e.due.IsZero() && !e.due.After(now) {
			e.due = time.Time{}
			b.entries[key], keys = e, append(keys, key)
		}
	}
	return keys
}
