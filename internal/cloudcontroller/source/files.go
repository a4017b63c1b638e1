package source

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// Files are polled, which unlike inotify holds however they are replaced: by a rename, a swapped link or a new mount.
const pollPeriod = 500 * time.Millisecond

// File reads the document from a file.
func File(path string) Source {
	return func(ctx context.Context, sink Sink) error {
		return poll(ctx, sink, func() ([]byte, error) { return yamlfile.Read(path) }, func(content []byte) error {
			document, err := parse(path, content)
			if err == nil {
				sink.SetDocument(document)
			}
			return err
		})
	}
}

// Directory reads the credentials from a mounted Secret, or any directory with a file for each key.
func Directory(path string) Source {
	return func(ctx context.Context, sink Sink) error {
		return poll(ctx, sink, func() (cloud.Credentials, error) { return ReadDirectory(path) }, func(credentials cloud.Credentials) error {
			sink.SetCredentials(credentials)
			return nil
		})
	}
}

// ReadDirectory reads such a directory once.
func ReadDirectory(path string) (cloud.Credentials, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("read the credentials: %w", err)
	}
	credentials := cloud.Credentials{}
	for _, entry := range entries {
		// The kubelet keeps its own links and directories under names that start with a dot.
		if strings.HasPrefix(entry.Name(), ".") || entry.IsDir() {
			continue
		}
		if credentials[entry.Name()], err = yamlfile.Read(filepath.Join(path, entry.Name())); err != nil {
			return nil, fmt.Errorf("read the credentials: %w", err)
		}
	}
	return credentials, nil
}

// poll uses what it reads at first, and later each change that two reads in a row agree on: half a file can be a valid
// document, and half a directory a key with another's secret.
func poll[T any](ctx context.Context, sink Sink, read func() (T, error), use func(T) error) error {
	type reading struct {
		content T
		err     error
	}
	var current reading
	if current.content, current.err = read(); current.err != nil {
		return current.err
	}
	if err := use(current.content); err != nil {
		return err
	}
	ticker := time.NewTicker(pollPeriod)
	defer ticker.Stop()
	for used := current; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		previous := current
		current.content, current.err = read()
		if !reflect.DeepEqual(current, previous) || reflect.DeepEqual(current, used) {
			continue
		}
		used = current
		if current.err != nil {
			sink.Reject(current.err)
		} else if err := use(current.content); err != nil {
			sink.Reject(err)
		}
	}
}
