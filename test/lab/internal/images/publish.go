//go:build linux

package images

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/test/lab/internal/cache"
	"github.com/kubenest-io/kubenest/test/lab/internal/registry"
)

const (
	// layerFormat is part of the cache key. Raise it when the same files should give a different archive.
	layerFormat = "1"
	archiveFile = "layer.tar"
	digestFile  = "digest"
)

// Publish puts images into the registry. Layers are left uncompressed, and served straight from the cache.
func Publish(ctx context.Context, layers cache.Cache, to registry.Client, catalog Catalog) error {
	for reference, spec := range catalog {
		image, err := spec.Build(func(files ociimage.Layer) (v1.Layer, error) {
			layer, err := cachedLayer(ctx, layers, files)
			if err != nil {
				return nil, err
			}
			return layer, to.Lend(layer.digest, layer.path)
		})
		if err != nil {
			return fmt.Errorf("building %s: %w", reference, err)
		}
		if err := to.Push(ctx, reference, image); err != nil {
			return err
		}
	}
	return nil
}

func cachedLayer(ctx context.Context, layers cache.Cache, files ociimage.Layer) (plainLayer, error) {
	listing, err := json.Marshal(files)
	if err != nil {
		return plainLayer{}, err
	}
	inputs := []string{layerFormat, string(listing)}
	for _, file := range files {
		if file.Source != "" {
			info, err := os.Stat(file.Source)
			if err != nil {
				return plainLayer{}, err
			}
			inputs = append(inputs, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
		}
	}
	dir, err := layers.Get(ctx, cache.Key("layer", inputs...), func(dir string) error { return writeLayer(dir, files) })
	if err != nil {
		return plainLayer{}, err
	}
	recorded, err := os.ReadFile(filepath.Join(dir, digestFile))
	if err != nil {
		return plainLayer{}, err
	}
	digest, err := v1.NewHash(string(recorded))
	return plainLayer{path: filepath.Join(dir, archiveFile), digest: digest}, err
}

func writeLayer(dir string, files ociimage.Layer) error {
	archive, err := os.Create(filepath.Join(dir, archiveFile))
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(files.WriteTar(io.MultiWriter(archive, hash)), archive.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, digestFile), fmt.Appendf(nil, "sha256:%x", hash.Sum(nil)), 0o644)
}

// plainLayer is an uncompressed archive whose digest is already known.
type plainLayer struct {
	path   string
	digest v1.Hash
}

func (l plainLayer) Digest() (v1.Hash, error)             { return l.digest, nil }
func (l plainLayer) DiffID() (v1.Hash, error)             { return l.digest, nil }
func (l plainLayer) Compressed() (io.ReadCloser, error)   { return os.Open(l.path) }
func (l plainLayer) Uncompressed() (io.ReadCloser, error) { return os.Open(l.path) }
func (l plainLayer) MediaType() (types.MediaType, error)  { return types.OCIUncompressedLayer, nil }

func (l plainLayer) Size() (int64, error) {
	info, err := os.Stat(l.path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
