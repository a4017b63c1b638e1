// Package storage keeps files in a directory or in a bucket. Its errors have a backuptask.Failure.
package storage

import (
	"context"
	"io"
	"regexp"
	"time"

	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// Storage holds files by their paths, which have slashes.
type Storage interface {
	// Put stores what write writes. Unless all goes well, a file that is there stays as it was.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	// Open starts to read a file.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// Remove deletes a file, if it is there, and what a crashed Put of it has left.
	Remove(ctx context.Context, name string) error
	// List returns every file, sorted by name.
	List(ctx context.Context) ([]File, error)
}

// File is a stored file.
type File struct {
	Name     string
	Bytes    int64
	Modified time.Time
}

// validName is the API's rule. No part starts with a dot, so a name neither leaves the storage nor is a draft's.
var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$`)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return backuptask.InvalidTask.Errorf("%q is not the name of a backup: it may have letters, digits and _ . - between slashes", name)
	}
	return nil
}
