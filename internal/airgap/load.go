package airgap

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
)

// Limits on an archive, once it is unpacked.
const (
	maxBytes      = 64 << 30
	maxIndexBytes = 4 << 20
	maxFiles      = 100_000
)

var (
	blobPattern = regexp.MustCompile(`^blobs/sha256/([0-9a-f]{64})$`)
	// No part of a path starts with a dot, so none leads out of the private registry's repository.
	pathPattern = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)

	errForeign = errors.New("it is not from `kosmosctl image pull` or a release")
)

// Load fills the archive from a file that Save wrote, and checks each blob against its digest.
func (a *Archive) Load(ctx context.Context, file io.Reader) error {
	plain, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("%w: %w", errForeign, err)
	}
	if err := os.MkdirAll(filepath.Join(string(a.dir), "blobs", "sha256"), 0o700); err != nil {
		return err
	}
	entries, room := tar.NewReader(plain), int64(maxBytes)
	for range maxFiles {
		entry, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			// The index has no digest, so only gzip's checksum, at the very end, vouches for it.
			_, err = io.Copy(io.Discard, io.LimitReader(plain, maxIndexBytes))
			return damaged(err)
		case err != nil:
			return damaged(err)
		case ctx.Err() != nil:
			return ctx.Err()
		case entry.Size > room:
			return fmt.Errorf("it holds more than the limit of %d GiB", maxBytes>>30)
		}
		room -= entry.Size
		if err := a.unpack(entry, entries); err != nil {
			return err
		}
	}
	return fmt.Errorf("it holds more than the limit of %d files", maxFiles)
}

func (a *Archive) unpack(entry *tar.Header, content io.Reader) error {
	name := path.Clean(entry.Name)
	blob := blobPattern.FindStringSubmatch(name)
	switch {
	case entry.Typeflag == tar.TypeDir || name == "oci-layout":
		return nil
	case entry.Typeflag != tar.TypeReg || blob == nil && name != "index.json":
		return fmt.Errorf("%w: it holds %.100q", errForeign, name)
	case blob == nil && entry.Size > maxIndexBytes:
		return fmt.Errorf("its index is larger than the limit of %d MiB", maxIndexBytes>>20)
	}
	file, err := os.Create(filepath.Join(string(a.dir), name))
	if err != nil {
		return err
	}
	digest := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, digest), content)
	if err == nil && blob != nil && hex.EncodeToString(digest.Sum(nil)) != blob[1] {
		err = fmt.Errorf("%s does not match its digest", name)
	}
	return errors.Join(damaged(err), file.Close())
}

// damaged blames the archive for all but the failures of local files.
func damaged(err error) error {
	if _, local := errors.AsType[*os.PathError](err); err == nil || local {
		return err
	}
	return fmt.Errorf("it is damaged or cut short; copy it again: %w", err)
}
