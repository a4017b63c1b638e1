package backuptask

import (
	"errors"
	"fmt"
)

// Error is an error of a known kind. Its text holds no secret.
type Error struct {
	Failure Failure
	Err     error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an Error of this kind.
func (f Failure) Errorf(format string, args ...any) error {
	return &Error{Failure: f, Err: fmt.Errorf(format, args...)}
}

// FailureOf returns the kind of err, or "" if it has none.
func FailureOf(err error) Failure {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Failure
	}
	return ""
}
