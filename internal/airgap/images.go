// Package airgap carries images to a site that cannot reach their registries: which ones, the archive that holds them, and
// the way into and out of it.
package airgap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/kubenest-io/kubenest/internal/ociimage"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// DefaultRegistry is where the chart looks for Kubenest's own images.
	DefaultRegistry = "ghcr.io/kubenest-io"
	// MaxImages is the most that a list or an archive may hold.
	MaxImages = 1000
)

// Image is one to carry.
type Image struct {
	// Source is the reference that it is known by outside.
	Source string
	// Path is what follows the private registry in its reference inside.
	Path string
}

// Own returns the references of Kubenest's own images.
func Own(registry, tag string) []string {
	var references []string
	for _, program := range ociimage.Programs() {
		references = append(references, registry+"/"+program+":"+tag)
	}
	return references
}

// OfTenants returns the references of all that tenants of these Kubernetes versions run.
func OfTenants(defaults v1alpha1.Images, versions ...string) []string {
	var references []string
	for _, version := range versions {
		references = append(references, tenant.DefaultImages(version, defaults).All()...)
	}
	slices.Sort(references)
	return slices.Compact(references)
}

// PathOf returns a reference without the longest of repositories that holds it, or else without its host.
func PathOf(reference string, repositories ...string) string {
	path := reference
	if host, rest, found := strings.Cut(reference, "/"); found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		path = rest
	}
	for _, repository := range repositories {
		if rest, found := strings.CutPrefix(reference, repository+"/"); found && len(rest) < len(path) {
			path = rest
		}
	}
	return path
}

// Place gives each reference its path by PathOf. It refuses two that would overwrite each other.
func Place(references []string, repositories ...string) ([]Image, error) {
	var images []Image
	for _, reference := range references {
		image := Image{Source: reference, Path: PathOf(reference, repositories...)}
		switch i := slices.IndexFunc(images, func(other Image) bool { return other.Path == image.Path }); {
		case i < 0:
			images = append(images, image)
		case images[i] != image:
			return nil, fmt.Errorf("%s and %s would both be %s in the private registry; keep one", images[i].Source, reference, image.Path)
		}
	}
	return images, nil
}

// ReadList returns the references in a file that has one a line. Blank lines and comments after # are passed over.
func ReadList(path string) ([]string, error) {
	content, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	if len(content) > yamlfile.MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", yamlfile.MaxBytes>>10)
	}
	var references []string
	for i, line := range strings.Split(textfile.Decode(content), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if _, err := name.ParseReference(line); err != nil {
			return nil, fmt.Errorf("line %d: %.200q is not an image such as registry.k8s.io/pause:3.10", i+1, line)
		}
		references = append(references, line)
	}
	if len(references) == 0 || len(references) > MaxImages {
		return nil, fmt.Errorf("it names %d images, and must name 1 to %d", len(references), MaxImages)
	}
	return references, nil
}
