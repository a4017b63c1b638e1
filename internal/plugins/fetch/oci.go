package fetch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
)

const (
	titleAnnotation = "org.opencontainers.image.title"
	provenanceType  = "application/vnd.cncf.helm.chart.provenance.v1.prov"
)

func (c Client) getArtifact(ctx context.Context, transport http.RoundTripper, source *url.URL) ([]files.File, error) {
	options := []name.Option{name.StrictValidation}
	if slices.Contains(c.Policy.PlainHTTPRegistries, source.Host) {
		options = append(options, name.Insecure)
	}
	reference, err := name.ParseReference(source.Host+source.Path, options...)
	if err != nil {
		return nil, fmt.Errorf("expected oci://registry/repository with a :tag or an @sha256:digest: %w", err)
	}
	login := authn.Anonymous
	if config, found := c.Logins[strings.ToLower(reference.Context().RegistryStr())]; found {
		login = authn.FromConfig(config)
	}
	artifact, err := remote.Image(reference, remote.WithContext(ctx), remote.WithTransport(transport), remote.WithAuth(login))
	if err != nil {
		return nil, err
	}
	manifest, err := artifact.Manifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Layers) > files.MaxFiles {
		return nil, fmt.Errorf("it has more than the limit of %d layers", files.MaxFiles)
	}
	var layers []files.File
	room := MaxBytes
	for _, layer := range manifest.Layers {
		if layer.MediaType == provenanceType {
			continue
		}
		data, err := readLayer(artifact, layer.Digest)
		if err != nil {
			return nil, err
		}
		if room -= len(data); room < 0 {
			return nil, errTooLarge
		}
		layers = append(layers, files.File{Name: cmp.Or(layer.Annotations[titleAnnotation], layer.Digest.String()), Data: data})
	}
	return layers, nil
}

// readLayer fails if the content has another digest.
func readLayer(artifact v1.Image, digest v1.Hash) ([]byte, error) {
	layer, err := artifact.LayerByDigest(digest)
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
