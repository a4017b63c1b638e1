// Package registry is the lab's image registry, which stands in for every other one.
// An image is stored under its full name: registry.k8s.io/pause is the repository "registry.k8s.io/pause".
package registry

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Handler serves pulls and pushes. Blobs are kept in dir, manifests in memory.
func Handler(dir string) http.Handler {
	disk := registry.NewDiskBlobHandler(dir)
	store := registry.New(
		registry.WithBlobHandler(blobs{dir: dir, BlobHandler: disk, BlobPutHandler: disk.(registry.BlobPutHandler)}),
		registry.Logger(log.New(io.Discard, "", 0)),
	)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// containerd tells a mirror in "ns" which registry it meant.
		if origin := r.URL.Query().Get("ns"); origin != "" {
			r = r.Clone(r.Context())
			r.URL.Path = "/v2/" + originPrefix(origin) + strings.TrimPrefix(r.URL.Path, "/v2")
		}
		store.ServeHTTP(w, r)
	})
}

// originPrefix spells a registry's host and port as part of a repository name.
func originPrefix(origin string) string {
	if origin == name.DefaultRegistry {
		return "docker.io"
	}
	return strings.ReplaceAll(strings.ToLower(origin), ":", "_")
}

// blobs is the library's disk store, without its hashing of the whole blob on every request.
type blobs struct {
	registry.BlobHandler
	registry.BlobPutHandler
	dir string
}

func (b blobs) Stat(_ context.Context, _ string, digest v1.Hash) (int64, error) {
	info, err := os.Stat(blobPath(b.dir, digest))
	if os.IsNotExist(err) {
		return 0, registry.ErrNotFound
	}
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func blobPath(dir string, digest v1.Hash) string {
	return filepath.Join(dir, digest.Algorithm, digest.Hex)
}
