package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Client reads and writes images by the names that pods use for them.
type Client struct {
	Address   string
	Transport http.RoundTripper
	// BlobDir is the directory that the registry's Handler was given.
	BlobDir string
}

// Push stores an image.
func (c Client) Push(ctx context.Context, reference string, image v1.Image) error {
	stored, err := c.locate(reference)
	if err != nil {
		return err
	}
	if err := remote.Write(stored, image, remote.WithContext(ctx), remote.WithTransport(c.Transport)); err != nil {
		return fmt.Errorf("pushing %s: %w", reference, err)
	}
	return nil
}

// Pull returns a stored image. Its layers are read on demand.
func (c Client) Pull(ctx context.Context, reference string) (v1.Image, error) {
	stored, err := c.locate(reference)
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(stored, remote.WithContext(ctx), remote.WithTransport(c.Transport))
	if err != nil {
		return nil, fmt.Errorf("reading %s from the lab's registry: %w", reference, err)
	}
	return image, nil
}

// Lend lets the registry serve a local file as a blob, which spares Push the upload.
func (c Client) Lend(digest v1.Hash, file string) error {
	path := blobPath(c.BlobDir, digest)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Symlink(file, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (c Client) locate(reference string) (name.Reference, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	origin := parsed.Context()
	repository, err := name.NewRepository(c.Address+"/"+originPrefix(origin.RegistryStr())+"/"+origin.RepositoryStr(), name.Insecure)
	if err != nil {
		return nil, err
	}
	if _, byDigest := parsed.(name.Digest); byDigest {
		return repository.Digest(parsed.Identifier()), nil
	}
	return repository.Tag(parsed.Identifier()), nil
}
