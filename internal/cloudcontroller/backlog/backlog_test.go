package backlog

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// wait returns how long the next batch took to become due.
func wait(t *testing.T, b *Backlog[string]) time.Duration {
	start := time.Now()
	b.Take(t.Context())
	return time.Since(start) - gather
}

func TestKeysThatComeTogetherLeaveTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New[string]()
		b.Add("a")
		time.AfterFunc(gather/2, func() { b.Add("b"); b.Add("a") })
		if got := slices.Sorted(slices.Values(b.Take(t.Context()))); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("got %q", got)
		}
		b.Add("a")
		b.Done("a", nil)
		b.Done("b", nil)
		if got := b.Take(t.Context()); !slices.Equal(got, []string{"a"}) {
			t.Errorf("after a change during the work got %q", got)
		}
		if b.Done("a", nil); len(b.entries) > 0 {
			t.Errorf("it still holds %v", b.entries)
		}
	})
}

func TestTheErrorSaysWhenToRetry(t *testing.T) {
	for want, err := range map[string]error{
		"[5s 5s 5s]":             errors.New("broken"),
		"[5s 7.5s 11.25s]":       fmt.Errorf("wrapped: %w", &cloud.ThrottledError{}),
		"[9s 9s 11.25s]":         &cloud.ThrottledError{RetryAfter: 9 * time.Second},
		"[5m0s 5m0s 5m0s]":       cloud.Refuse("no"),
		"[1h0m0s 1h0m0s 1h0m0s]": &cloud.ThrottledError{RetryAfter: 999 * time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := New[string]()
			var got []time.Duration
			for range 3 {
				b.Done("a", err)
				got = append(got, wait(t, b))
			}
			if fmt.Sprint(got) != want {
				t.Errorf("%#v: waited %v, want %s", err, got, want)
			}
		})
	}
	if delay, _ := retryDelay(&cloud.ThrottledError{}, 1e6); delay != longestDelay {
		t.Errorf("after endless throttling the delay is %s", delay)
	}
}

func TestAChangeShortensAnyWaitButTheClouds(t *testing.T) {
	for want, err := range map[time.Duration]error{0: cloud.Refuse("no"), time.Minute: &cloud.ThrottledError{RetryAfter: time.Minute}} {
		synctest.Test(t, func(t *testing.T) {
			b := New[string]()
			b.Done("a", err)
			b.Add("a")
			if got := wait(t, b); got != want {
				t.Errorf("%#v: waited %s, want %s", err, got, want)
			}
		})
	}
}
