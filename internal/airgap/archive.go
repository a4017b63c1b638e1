package airgap

import (
	"compress/gzip"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubenest-io/kubenest/internal/tgz"
)

// The annotations of an image in the layout's index.
const (
	sourceAnnotation = "org.opencontainers.image.ref.name"
	pathAnnotation   = "kosmos.io/path"
)

// Archive is an OCI image layout in a directory of its own, on its way to or from a .tar.gz file.
type Archive struct {
	dir layout.Path
}

// NewArchive returns an empty one, which keeps its files under parent until it is closed.
func NewArchive(parent string) (*Archive, error) {
	dir, err := os.MkdirTemp(parent, ".kubenest-images-")
	if err != nil {
		return nil, err
	}
	a := &Archive{dir: layout.Path(dir)}
	if _, err := layout.Write(dir, empty.Index); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close removes the directory.
func (a *Archive) Close() { _ = os.RemoveAll(string(a.dir)) }

// Add stores an image, or an index with all its images.
func (a *Archive) Add(image Image, content remote.Taggable) error {
	names := layout.WithAnnotations(map[string]string{sourceAnnotation: image.Source, pathAnnotation: image.Path})
	switch content := content.(type) {
	case v1.ImageIndex:
		return a.dir.AppendIndex(content, names)
	case v1.Image:
		return a.dir.AppendImage(content, names)
	}
	return fmt.Errorf("%s is neither an image nor an index", image.Source)
}

// Save writes the file. Equal images, added in the same order, give equal files.
func (a *Archive) Save(ctx context.Context, path string) error {
	// Layers are compressed already.
	file := tgz.Archive{Level: gzip.BestSpeed}
	err := fs.WalkDir(os.DirFS(string(a.dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			file.Files = append(file.Files, tgz.File{Name: name, Source: filepath.Join(string(a.dir), name)})
		}
		return err
	})
	if err != nil {
		return err
	}
	return file.Write(ctx, path)
}

// Stored is an image of an archive. Its Content can be read until that is closed.
type Stored struct {
	Image
	Content remote.Taggable
}

// Images returns what the archive holds.
func (a *Archive) Images() ([]Stored, error) {
	index, err := a.dir.ImageIndex()
	if err != nil {
		return nil, err
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, fmt.Errorf("read its index: %w", err)
	}
	if count := len(listed.Manifests); count == 0 || count > MaxImages {
		return nil, fmt.Errorf("it holds %d images, and must hold 1 to %d", count, MaxImages)
	}
	images := make([]Stored, len(listed.Manifests))
	for i, entry := range listed.Manifests {
		image := &images[i]
		image.Image = Image{Source: entry.Annotations[sourceAnnotation], Path: entry.Annotations[pathAnnotation]}
		switch {
		case !pathPattern.MatchString(image.Path):
			return nil, fmt.Errorf("%w: the image %s has no valid annotation %s", errForeign, entry.Digest, pathAnnotation)
		case entry.MediaType.IsIndex():
			image.Content, err = index.ImageIndex(entry.Digest)
		default:
			image.Content, err = index.Image(entry.Digest)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", image.Path, err)
		}
	}
	return images, nil
}
