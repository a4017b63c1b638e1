package progress

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPlainOutput(t *testing.T) {
	var out strings.Builder
	r := New(&out)
	failure := errors.New("failed")
	err := r.Step("Starting", func() error {
		r.Note("no\nnode")
		r.Note("no node")
		return failure
	})
	if want := "   no node\n ✗ Starting\n"; out.String() != want || !errors.Is(err, failure) {
		t.Errorf("got %q and %v, want %q", out.String(), err, want)
	}
}

func TestSpinnerStaysOnOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		r := &Reporter{out: &out, size: func() (int, int) { return 20, 24 }}
		err := r.Step("Starting", func() error {
			synctest.Wait()
			r.Note("a note that is too long")
			time.Sleep(frameTime * 3 / 2)
			return nil
		})
		want := clearLine + " ⠋ Starting" + clearLine + " ⠙ Starting: a note" + clearLine + " ✓ Starting\n"
		if out.String() != want || err != nil {
			t.Errorf("got %q and %v, want %q", out.String(), err, want)
		}
	})
}
