package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	kubeversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/internal/airgap"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// imageArchive is Kosmos's name for the file.
const imageArchive = "kosmos-io.tar.gz"

func (a *app) imageCommand() *cobra.Command {
	return group("image", "Carry images to a site that cannot reach their registries", `  # Where the registries can be reached
  kosmosctl image pull

  # At the site
  kosmosctl image push --private-registry registry.example.com/kubenest
  kosmosctl install --private-image-registry registry.example.com/kubenest`,
		a.imagePullCommand(), a.imagePushCommand())
}

// imageSelection says which images are meant.
type imageSelection struct {
	registry, tag        string
	configPath, listPath string
	coreDNS              string
	versions             []string
	tenantsOnly          bool
}

func (s *imageSelection) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.registry, "from-registry", airgap.DefaultRegistry, "Registry of Kubenest's own images.")
	flags.StringVar(&s.tag, "version", version.Tag(), "Tag of Kubenest's own images. Kosmos calls it --kosmos-version.")
	flags.BoolVar(&s.tenantsOnly, "tenants-only", false, "Leave out Kubenest's own images, which a release has in an archive.")
	flags.StringVar(&s.configPath, "config", "", "File with the operator's "+config.Kind+", which says where tenants' images are.")
	flags.StringSliceVar(&s.versions, "kubernetes-version", nil, "Kubernetes version of tenants; may be repeated (default: the configuration's).")
	flags.StringVar(&s.coreDNS, "coredns-version", "", "Tag of the CoreDNS image (default: the configuration's).")
	flags.StringVarP(&s.listPath, "image-list", "l", "", "File with an image on each line, in place of the usual ones.")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "kosmos-version" {
			return "version"
		}
		return pflag.NormalizedName(name)
	})
}

// notWithImageList are the flags that choose among the usual images.
var notWithImageList = map[string]string{"version": ofUsualImages, "tenants-only": ofUsualImages, "kubernetes-version": ofUsualImages, "coredns-version": ofUsualImages}

const ofUsualImages = "has no effect with --image-list; leave one out"

func (s imageSelection) images(flags *pflag.FlagSet) ([]airgap.Image, error) {
	registry, err := parseRegistry("from-registry", s.registry)
	if err != nil {
		return nil, err
	}
	document, err := readConfig(s.configPath)
	if err != nil {
		return nil, fmt.Errorf("--config %s: %w", s.configPath, err)
	}
	settings, err := config.Parse(document)
	if err != nil {
		return nil, err
	}
	var references []string
	if s.listPath == "" {
		references, err = s.usual(registry, settings)
	} else if err = refuseFlags(flags, notWithImageList); err == nil {
		references, err = readImageList(s.listPath)
	}
	if err != nil {
		return nil, err
	}
	return airgap.Place(references, registry, settings.Images.Repository)
}

func (s imageSelection) usual(registry string, settings config.Config) ([]string, error) {
	defaults, versions := settings.Images.Images, []string{settings.KubernetesVersion}
	tag, problems := strings.TrimSpace(s.tag), []error{}
	if !tagPattern.MatchString(tag) {
		problems = append(problems, usagef("--version %q is not an image tag such as v1.2.3", s.tag))
	}
	if coreDNS := strings.TrimSpace(s.coreDNS); tagPattern.MatchString(coreDNS) {
		defaults.CoreDNSVersion = v1alpha1.ImageTag(coreDNS)
	} else if coreDNS != "" {
		problems = append(problems, usagef("--coredns-version %q is not an image tag such as %s", s.coreDNS, defaults.CoreDNSVersion))
	}
	if len(s.versions) > 0 {
		versions = nil
	}
	for _, given := range s.versions {
		parsed, err := kubeversion.ParseSemantic(given)
		if err != nil || parsed.BuildMetadata() != "" {
			return nil, usagef("--kubernetes-version %q is not a version such as %s", given, settings.KubernetesVersion)
		}
		versions = append(versions, "v"+parsed.String())
	}
	references := airgap.OfTenants(defaults, versions...)
	if !s.tenantsOnly {
		references = slices.Concat(airgap.Own(registry, tag), references)
	}
	return references, errors.Join(problems...)
}

func readImageList(path string) ([]string, error) {
	references, err := airgap.ReadList(path)
	if err != nil {
		return nil, fmt.Errorf("--image-list %s: %w", path, err)
	}
	return references, nil
}

func parseRegistry(flag, given string) (string, error) {
	registry := strings.TrimRight(strings.TrimSpace(given), "/")
	// Without a dot or a port, the host would be taken for an account at Docker Hub.
	if host, _, _ := strings.Cut(registry, "/"); !registryPattern.MatchString(registry) || !strings.ContainsAny(host, ".:") {
		return "", usagef("--%s must be a host, with a dot or a port, and a path in lower case, with no scheme or login, such as registry.example.com:5000/kubenest", flag)
	}
	return registry, nil
}

// addKosmosImageFlags accepts the flags with which Kosmos chooses the runtime that carries its images.
func addKosmosImageFlags(flags *pflag.FlagSet) {
	for name, letter := range map[string]string{"containerd-runtime": "c", "containerd-namespace": "n"} {
		flags.StringP(name, letter, "", "")
		_ = flags.MarkDeprecated(name, "no container runtime is used")
	}
}
