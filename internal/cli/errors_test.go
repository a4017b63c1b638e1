package cli

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

func TestAnInterruptDoesNotHideAFailedCleanUp(t *testing.T) {
	interrupt := fmt.Errorf("wait for the pod: %w", context.Canceled)
	for want, err := range map[string]error{
		"interrupted":                     interrupt,
		"interrupted\nthe Secret is left": fmt.Errorf("restore: %w", errors.Join(interrupt, errors.New("the Secret is left"))),
	} {
		if got := explain(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
