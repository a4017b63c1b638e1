//go:build linux

// Package cache keeps directories that are slow to make. An entry is whole or absent, and never changes.
package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Cache is a directory of entries, safe to share between processes.
type Cache string

// Key names an entry after everything that decides its content.
func Key(prefix string, inputs ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return fmt.Sprintf("%s-%x", prefix, sum[:8])
}

// Get returns the entry's directory. If there is none, fill is first given an empty directory that becomes it.
func (c Cache) Get(ctx context.Context, key string, fill func(dir string) error) (string, error) {
	entry := filepath.Join(string(c), key)
	if _, err := os.Stat(entry); !errors.Is(err, fs.ErrNotExist) {
		return entry, err
	}
	unlock, err := Lock(ctx, filepath.Join(string(c), ".locks", key), func() {})
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(entry); !errors.Is(err, fs.ErrNotExist) {
		return entry, err
	}

	prefix := ".partial-" + key + "-"
	if err := c.removeAbandoned(prefix); err != nil {
		return "", err
	}
	partial, err := os.MkdirTemp(string(c), prefix)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := os.Chmod(partial, 0o755); err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		return "", err
	}
	return entry, os.Rename(partial, entry)
}

func (c Cache) removeAbandoned(prefix string) error {
	entries, err := os.ReadDir(string(c))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(string(c), entry.Name())))
		}
	}
	return err
}

// Lock takes an exclusive lock that ends with the process at the latest. It calls onWait once if it has to wait.
func Lock(ctx context.Context, path string, onWait func()) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { file.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			file.Close()
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
		if first {
			onWait()
		}
		select {
		case <-ctx.Done():
			file.Close()
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}
