// Package durable changes files so that a crash or a power cut leaves either the old state or the new.
package durable

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with content, and makes its directory if need be.
func Write(path string, content []byte, mode fs.FileMode) error {
	return Copy(path, bytes.NewReader(content), mode)
}

// Copy is Write for content that is too large to hold in memory.
func Copy(path string, content io.Reader, mode fs.FileMode) error {
	return replace(path, func(draft string) error {
		file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
	})
}

// Symlink replaces the file at path with a link to target.
func Symlink(target, path string) error {
	return replace(path, func(draft string) error { return os.Symlink(target, draft) })
}

// Draft is where the content for path is put together. The name is fixed, so that the next Write or
// Remove of path also removes what a crash left there.
func Draft(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft")
}

func replace(path string, create func(draft string) error) error {
	dir, draft := filepath.Dir(path), Draft(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := create(draft); err != nil {
		_ = os.Remove(draft) // The error to report is the first.
		return err
	}
	return Rename(draft, path)
}

// Rename gives a file another name in its directory.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

// Remove deletes the files at paths. One that does not exist is no error.
func Remove(paths ...string) error {
	var errs []error
	for _, path := range paths {
		for _, file := range []string{Draft(path), path} {
			if err := os.Remove(file); err == nil {
				errs = append(errs, syncDir(filepath.Dir(file)))
			} else if !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

type record[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Save stores data as JSON of the given format version, for the file's owner alone to read.
func Save[T any](path string, version int, data T) error {
	content, err := json.MarshalIndent(record[T]{Version: version, Data: data}, "", "  ")
	if err != nil {
		return err
	}
	return Write(path, append(content, '\n'), 0o600)
}

// Load reads what Save stored, in this format version or an earlier one, which T must then fit too.
func Load[T any](path string, version int) (data T, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return data, err
	}
	var stored record[json.RawMessage]
	if err := json.Unmarshal(content, &stored); err != nil {
		return data, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if stored.Version < 1 || stored.Version > version {
		return data, fmt.Errorf("%s has format version %d and this node-agent reads up to version %d; run the release that wrote it",
			path, stored.Version, version)
	}
	if err := json.Unmarshal(stored.Data, &data); err != nil {
		return data, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return data, nil
}
