// Package notice records events, and leaves out those that would say nothing new.
package notice

import (
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

const (
	// Events last an hour, and a failure should be visible for as long as it lasts.
	repeatFailureAfter = 30 * time.Minute
	maxMessageBytes    = 1024
)

// Object is what an event is about.
type Object interface {
	metav1.Object
	runtime.Object
}

// Board remembers what has been said of each object.
type Board struct {
	recorder record.EventRecorder

	mu   sync.Mutex
	said map[types.UID]said
}

type said struct {
	failure  cloud.Warning
	failedAt time.Time
	warnings []cloud.Warning
}

// NewBoard returns a Board that has said nothing.
func NewBoard(recorder record.EventRecorder) *Board {
	return &Board{recorder: recorder, said: map[types.UID]said{}}
}

// Tell records that something was done.
func (b *Board) Tell(object Object, reason, message string) {
	b.recorder.Event(object, corev1.EventTypeNormal, reason, shorten(message))
}

// Fail records a failure, unless it is the one that was last recorded.
func (b *Board) Fail(object Object, reason string, err error) {
	b.update(object.GetUID(), func(s *said) {
		if failure := (cloud.Warning{Reason: reason, Message: err.Error()}); failure != s.failure || time.Since(s.failedAt) >= repeatFailureAfter {
			s.failure, s.failedAt = failure, time.Now()
			b.warn(object, failure)
		}
	})
}

// Recover ends an object's failure, and tells whether it had one.
func (b *Board) Recover(uid types.UID) (failed bool) {
	b.update(uid, func(s *said) { failed, s.failure = s.failure.Reason != "", cloud.Warning{} })
	return failed
}

// Warn takes all the warnings that hold for an object, and records the new ones.
func (b *Board) Warn(object Object, warnings []cloud.Warning) {
	b.update(object.GetUID(), func(s *said) {
		for _, warning := range warnings {
			if !slices.Contains(s.warnings, warning) {
				b.warn(object, warning)
			}
		}
		s.warnings = warnings
	})
}

// Forget drops what was said of an object.
func (b *Board) Forget(uid types.UID) {
	b.update(uid, func(s *said) { *s = said{} })
}

func (b *Board) update(uid types.UID, change func(*said)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.said[uid]
	change(&s)
	if s.failure.Reason == "" && len(s.warnings) == 0 {
		delete(b.said, uid)
	} else {
		b.said[uid] = s
	}
}

func (b *Board) warn(object Object, warning cloud.Warning) {
	b.recorder.Event(object, corev1.EventTypeWarning, warning.Reason, shorten(warning.Message))
}

func shorten(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes-len("...")], "") + "..."
}
