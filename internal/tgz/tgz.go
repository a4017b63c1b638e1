// Package tgz writes .tar.gz files that depend only on their files' names and content, and on the date given.
package tgz

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// File is a local file, and its name in the archive.
type File struct {
	Name, Source string
	Executable   bool
}

// Archive is what to write.
type Archive struct {
	Files []File
	Date  time.Time
	// Level is one of gzip's.
	Level int
}

// Write replaces path only once the archive is complete.
func (a Archive) Write(ctx context.Context, path string) error {
	partial := path + ".partial"
	out, err := os.Create(partial)
	if err != nil {
		return err
	}
	defer os.Remove(partial)
	if err := errors.Join(a.stream(ctx, out), out.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return os.Rename(partial, path)
}

func (a Archive) stream(ctx context.Context, out io.Writer) error {
	compressed, err := gzip.NewWriterLevel(out, a.Level)
	if err != nil {
		return err
	}
	entries := tar.NewWriter(compressed)
	for _, file := range a.Files {
		if err := errors.Join(ctx.Err(), file.addTo(entries, a.Date)); err != nil {
			return err
		}
	}
	return errors.Join(entries.Close(), compressed.Close())
}

func (f File) addTo(entries *tar.Writer, date time.Time) error {
	info, err := os.Stat(f.Source)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: f.Name, Size: info.Size(), Mode: 0o644, ModTime: date}
	if f.Executable {
		header.Mode = 0o755
	}
	if err := entries.WriteHeader(header); err != nil {
		return err
	}
	content, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	_, err = io.Copy(entries, content)
	return errors.Join(err, content.Close())
}
