package installer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/airgap"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// recordAnnotation is on the operator's ConfigMap, so that one write stores both.
	recordAnnotation = "kosmos.io/install-options"
	recordVersion    = 1
)

// Options are what the user asks of an installation. A nil field keeps what the last one was given.
type Options struct {
	Namespace  string
	Tag        string
	SkipChecks []string
	// KeepTag makes Tag count only for a first installation, so that adding a module upgrades nothing.
	KeepTag bool
	// Modules and Settings are added to those of the last installation.
	Modules  []chart.Module
	Settings []chart.Setting

	Registry    *string
	PullSecrets *[]string
	// Config is a KubeNestConfiguration as JSON.
	Config json.RawMessage
	// LinkOptions, if set, edits those of the root's Cluster.
	LinkOptions func(*v1alpha1.ClusterLinkOptions)
}

// record is what an installation leaves for the next.
type record struct {
	Version     int      `json:"version"`
	Registry    string   `json:"registry,omitempty"`
	PullSecrets []string `json:"imagePullSecrets,omitempty"`
	// RegistryForTenants tells that images.repository came from Registry and not from the user's file.
	RegistryForTenants bool          `json:"registryForTenants,omitempty"`
	Modules            chart.Modules `json:"modules,omitempty"`
}

// settings are Options laid over those of the last installation.
type settings struct {
	record
	config json.RawMessage
}

// lastSettings reads the live configuration and not a copy of it, so that edits made by hand survive too.
func lastSettings(ctx context.Context, c client.Reader, namespace string) (settings, error) {
	var stored corev1.ConfigMap
	key := client.ObjectKey{Namespace: namespace, Name: chart.ConfigMap}
	if err := c.Get(ctx, key, &stored); err != nil {
		return settings{}, client.IgnoreNotFound(err)
	}
	last := settings{config: []byte(stored.Data[chart.ConfigKey])}
	if text, found := stored.Annotations[recordAnnotation]; found {
		if err := json.Unmarshal([]byte(text), &last.record); err != nil || last.Version != recordVersion {
			return settings{}, fmt.Errorf("this kosmosctl cannot read the annotation %s of the ConfigMap %s: it is damaged, or its format %d is not %d\n"+
				"Use the kosmosctl that installed Kubenest or a later one, or remove the annotation and give every option again", recordAnnotation, key, last.Version, recordVersion)
		}
	}
	return last, nil
}

// with returns the settings once opts are applied, and the flags whose earlier values were kept.
func (s settings) with(opts Options) (next settings, kept []string, err error) {
	next = settings{record{Version: recordVersion, Registry: s.Registry, PullSecrets: s.PullSecrets}, opts.Config}
	if opts.Registry != nil {
		next.Registry = *opts.Registry
	} else if s.Registry != "" {
		kept = append(kept, "--private-image-registry "+s.Registry)
	}
	if opts.PullSecrets != nil {
		next.PullSecrets = *opts.PullSecrets
	} else if len(s.PullSecrets) > 0 {
		kept = append(kept, "--image-pull-secret "+strings.Join(s.PullSecrets, ","))
	}

	inherited := opts.Config == nil
	if inherited {
		if next.config, err = config.Document(s.config); err != nil {
			return settings{}, nil, err
		}
		if len(s.config) > 0 {
			kept = append(kept, "the operator's configuration")
		}
	}
	file, err := parseSection(next.config)
	if err != nil {
		return settings{}, nil, err
	}
	// The chart supplies these, in its own letter case. The caller has checked their values.
	file.take("apiVersion")
	file.take("kind")
	images, err := parseSection(file.take("images"))
	if err != nil {
		return settings{}, nil, err
	}

	// What the last installation derived from its registry is derived anew.
	var derived v1alpha1.Images
	if inherited && s.RegistryForTenants {
		derived = imagesIn(s.Registry)
	}
	repository, repositoryErr := images.takeChosen("repository", derived.Repository)
	keepalived, keepalivedErr := images.takeChosen("keepalived", derived.Keepalived)
	if err := errors.Join(repositoryErr, keepalivedErr); err != nil {
		return settings{}, nil, fmt.Errorf("images.%w", err)
	}
	if next.RegistryForTenants = repository == "" && next.Registry != ""; next.RegistryForTenants {
		derived = imagesIn(next.Registry)
		repository, keepalived = derived.Repository, cmp.Or(keepalived, derived.Keepalived)
	}
	next.config, err = file.encodeWith(images, map[string]string{"repository": repository, "keepalived": keepalived})
	return next, kept, err
}

// imagesIn returns where `kosmosctl image push` puts tenants' images.
func imagesIn(registry string) v1alpha1.Images {
	return v1alpha1.Images{Repository: registry, Keepalived: registry + "/" + airgap.PathOf(config.Default().Images.Keepalived)}
}

func (s settings) values(tag string) chart.Values {
	values := chart.Values{Image: chart.Image{Registry: s.Registry, Tag: tag}, Config: s.config, Modules: s.Modules}
	for _, name := range s.PullSecrets {
		values.ImagePullSecrets = append(values.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return values
}

// section is one level of a configuration file, whose keys may be in any letter case.
type section map[string]json.RawMessage

func parseSection(document json.RawMessage) (section, error) {
	var parsed section
	if len(document) > 0 {
		if err := json.Unmarshal(document, &parsed); err != nil {
			return nil, err
		}
	}
	if parsed == nil {
		parsed = section{}
	}
	return parsed, nil
}

func (s section) take(name string) json.RawMessage {
	for key, value := range s {
		if strings.EqualFold(key, name) {
			delete(s, key)
			return value
		}
	}
	return nil
}

// takeChosen takes a text, and returns it unless it is derived.
func (s section) takeChosen(name, derived string) (text string, _ error) {
	if value := s.take(name); value != nil {
		if err := json.Unmarshal(value, &text); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
	}
	if text == derived {
		return "", nil
	}
	return text, nil
}

// encodeWith adds those of texts that are not empty to images.
func (s section) encodeWith(images section, texts map[string]string) (_ json.RawMessage, err error) {
	for name, text := range texts {
		if text == "" {
			continue
		}
		if images[name], err = json.Marshal(text); err != nil {
			return nil, err
		}
	}
	if len(images) > 0 {
		if s["images"], err = json.Marshal(images); err != nil {
			return nil, err
		}
	}
	return json.Marshal(s)
}
