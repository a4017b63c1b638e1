package airgap

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Client reads and writes images in registries.
type Client struct {
	// Login replaces the user's Docker credentials.
	Login     authn.Authenticator
	PlainHTTP bool
}

// Pull returns an image, or an index of those of its images that run on platforms. Their layers are read on demand.
// What is named by its digest stays whole, since it would otherwise get another.
func (c Client) Pull(ctx context.Context, reference string, platforms []v1.Platform) (remote.Taggable, error) {
	parsed, err := c.parse(reference)
	if err != nil {
		return nil, err
	}
	found, err := remote.Get(parsed, c.options(ctx)...)
	if err != nil {
		return nil, err
	}
	if !found.MediaType.IsIndex() {
		return single(found, platforms)
	}
	index, err := found.ImageIndex()
	if _, pinned := parsed.(name.Digest); pinned || err != nil {
		return index, err
	}
	return narrow(index, platforms)
}

func single(found *remote.Descriptor, platforms []v1.Platform) (v1.Image, error) {
	image, err := found.Image()
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	if !runsOn(config.Platform(), platforms) {
		return nil, fmt.Errorf("it is for %v, and not for any of %v", config.Platform(), platforms)
	}
	return image, nil
}

func narrow(index v1.ImageIndex, platforms []v1.Platform) (v1.ImageIndex, error) {
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	unwanted := func(image v1.Descriptor) bool { return !runsOn(image.Platform, platforms) }
	switch len(slices.DeleteFunc(slices.Clone(listed.Manifests), unwanted)) {
	case 0:
		return nil, fmt.Errorf("it has no image for any of %v", platforms)
	case len(listed.Manifests):
		return index, nil
	}
	return mutate.RemoveManifests(index, unwanted), nil
}

func runsOn(image *v1.Platform, platforms []v1.Platform) bool {
	return image == nil || slices.ContainsFunc(platforms, image.Satisfies)
}

// Push stores an image or an index. It sends only the blobs that the registry lacks.
func (c Client) Push(ctx context.Context, reference string, content remote.Taggable) error {
	parsed, err := c.parse(reference)
	if err != nil {
		return err
	}
	return remote.Push(parsed, content, c.options(ctx)...)
}

func (c Client) parse(reference string) (name.Reference, error) {
	if c.PlainHTTP {
		return name.ParseReference(reference, name.Insecure)
	}
	return name.ParseReference(reference)
}

func (c Client) options(ctx context.Context) []remote.Option {
	login, transport := remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.DefaultTransport
	if c.Login != nil {
		login = remote.WithAuth(c.Login)
	}
	if !c.PlainHTTP {
		transport = onlyTLS{transport}
	}
	return []remote.Option{remote.WithContext(ctx), login, remote.WithTransport(transport)}
}

// onlyTLS keeps passwords off the wire: unasked, the library falls back to HTTP for every private address.
type onlyTLS struct{ next http.RoundTripper }

func (o onlyTLS) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errors.New("HTTP without TLS needs --plain-http")
	}
	return o.next.RoundTrip(request)
}
