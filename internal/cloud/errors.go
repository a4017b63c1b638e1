package cloud

import (
	"errors"
	"fmt"
	"time"
)

// RefusedError is a wish that is invalid or not allowed. Trying again soon is of no use.
type RefusedError struct{ Message string }

func (e *RefusedError) Error() string { return e.Message }

// Refuse returns a RefusedError.
func Refuse(format string, args ...any) error {
	return &RefusedError{Message: fmt.Sprintf(format, args...)}
}

// IsRefused tells whether err is or holds a RefusedError.
func IsRefused(err error) bool {
	_, refused := errors.AsType[*RefusedError](err)
	return refused
}

// ThrottledError tells that the cloud wants fewer calls.
type ThrottledError struct {
	Message string
	// RetryAfter is zero if the cloud did not say.
	RetryAfter time.Duration
}

func (e *ThrottledError) Error() string { return e.Message }

// IsThrottled tells whether err is or holds a ThrottledError.
func IsThrottled(err error) bool {
	_, throttled := errors.AsType[*ThrottledError](err)
	return throttled
}
