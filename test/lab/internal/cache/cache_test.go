//go:build linux

package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestConcurrentCallersShareOneFill(t *testing.T) {
	cache := Cache(t.TempDir())
	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			dir, err := cache.Get(t.Context(), "entry", func(dir string) error {
				fills.Add(1)
				return os.WriteFile(filepath.Join(dir, "file"), nil, 0o644)
			})
			if _, statErr := os.Stat(filepath.Join(dir, "file")); err != nil || statErr != nil {
				t.Error(err, statErr)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("the entry was filled %d times", fills.Load())
	}
}

func TestUnfinishedFillsLeaveNothing(t *testing.T) {
	root := t.TempDir()
	if err := os.Mkdir(filepath.Join(root, ".partial-entry-of-a-killed-run"), 0o755); err != nil {
		t.Fatal(err)
	}
	broken := errors.New("broken")
	_, err := Cache(root).Get(t.Context(), "entry", func(dir string) error {
		return errors.Join(broken, os.WriteFile(filepath.Join(dir, "half"), nil, 0o644))
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v, want the fill's error", err)
	}
	if left, err := filepath.Glob(filepath.Join(root, "*entry*")); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (%v)", left, err)
	}
}

func TestWaitingForALockCanBeCancelled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	unlock, err := Lock(t.Context(), path, func() { t.Error("a free lock made its taker wait") })
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Lock(ctx, path, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestKeyTellsInputsApart(t *testing.T) {
	if Key("k", "a b", "c") == Key("k", "a", "b c") {
		t.Error("different inputs share a key")
	}
}
