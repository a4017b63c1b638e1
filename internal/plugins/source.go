package plugins

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/chart"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/internal/plugins/fetch"
	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/internal/plugins/sandbox"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// source is a plugin with the content of its ConfigMaps.
type source struct {
	Plugin
	*worker
	stored map[v1alpha1.ConfigMapFiles][]files.File
	// inputs changes when the plugin must be rendered again.
	inputs string
}

// read gets what is in the host, and downloads nothing.
func (w *worker) read(ctx context.Context, plugin Plugin) (*source, error) {
	if plugin.Problem != nil {
		return nil, plugin.Problem
	}
	s := &source{Plugin: plugin, worker: w, stored: map[v1alpha1.ConfigMapFiles][]files.File{}}
	inputs := []string{digest(plugin), digest(s.variables())}
	for _, storage := range plugin.storages() {
		if storage.ConfigMap == nil {
			continue
		}
		found, err := w.readConfigMap(ctx, *storage.ConfigMap)
		if err != nil {
			return nil, err
		}
		s.stored[*storage.ConfigMap], inputs = found, append(inputs, digest(found))
	}
	s.inputs = digest(inputs)
	return s, nil
}

func (w *worker) readConfigMap(ctx context.Context, ref v1alpha1.ConfigMapFiles) ([]files.File, error) {
	configMap, err := w.Host.ConfigMaps(w.plan.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, condition.Stalled("SourceNotFound", "The namespace %s has no ConfigMap %s; create it", w.plan.Namespace, ref.Name)
	} else if err != nil {
		return nil, fmt.Errorf("read ConfigMap %s: %w", ref.Name, err)
	}
	found := slices.DeleteFunc(files.OfConfigMap(configMap), func(file files.File) bool { return ref.Key != "" && file.Name != ref.Key })
	if len(found) == 0 {
		return nil, condition.Stalled("SourceNotFound", "ConfigMap %s has no %s; add it", ref.Name, strings.TrimSpace("key "+ref.Key))
	}
	return found, nil
}

// variables is nil for a plugin that has no templates, which a change of options then leaves alone.
func (s *source) variables() manifest.Variables {
	var templated bool
	switch sources := s.Spec.PluginSources; {
	case s.Component != nil:
		templated = s.Component.Name != components.Untemplated
	case sources.YAML != nil:
		templated = !sources.YAML.Literal
	default:
		templated = sources.Chart.ValuesFile != (v1alpha1.Storage{}) || strings.Contains(strings.Join(sources.Chart.Values, " "), "{{")
	}
	if !templated {
		return nil
	}
	return s.plan.Variables
}

// load returns the files that storage leads to.
func (s *source) load(ctx context.Context, storage v1alpha1.Storage) ([]files.File, error) {
	if storage.ConfigMap != nil {
		return s.stored[*storage.ConfigMap], nil
	}
	if storage.URI == "" {
		return nil, nil
	}
	logins, err := s.logins(ctx)
	if err != nil {
		return nil, err
	}
	found, err := fetch.Client{Policy: s.Policy, Logins: logins, Roots: rootsOf(s.Spec)}.Get(ctx, storage.URI)
	if _, refused := errors.AsType[*fetch.NotAllowedError](err); refused {
		return nil, condition.Stalled("SourceNotAllowed", "Cannot %v", err)
	} else if err != nil {
		return nil, condition.Stalled("DownloadFailed", "Cannot %v", err)
	}
	if storage.SHA256 != "" && len(found) == 1 {
		if sum := fmt.Sprintf("%x", sha256.Sum256(found[0].Data)); !strings.EqualFold(sum, storage.SHA256) {
			return nil, condition.Stalled("DigestMismatch", "%s has the SHA-256 digest %s, not %s; find out why it has changed", found[0].Name, sum, storage.SHA256)
		}
	}
	return found, nil
}

func (s *source) logins(ctx context.Context) (fetch.Logins, error) {
	if s.Spec.PullSecret == "" {
		return nil, nil
	}
	secret, err := s.Host.Secrets(s.plan.Namespace).Get(ctx, s.Spec.PullSecret, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read Secret %s: %w", s.Spec.PullSecret, err)
	}
	if err != nil || secret.Type != corev1.SecretTypeDockerConfigJson {
		return nil, condition.Stalled("SourceNotFound", "The namespace %s has no Secret %s of the type %s; `kubectl create secret docker-registry` makes one",
			s.plan.Namespace, s.Spec.PullSecret, corev1.SecretTypeDockerConfigJson)
	}
	logins, err := fetch.ParseLogins(secret.Data[corev1.DockerConfigJsonKey])
	if err != nil {
		return nil, condition.Stalled("InvalidPullSecret", "Secret %s: %v", secret.Name, err)
	}
	return logins, nil
}

// locate returns where the packaged chart is.
func (s *source) locate(ctx context.Context, wanted *v1alpha1.ChartSource) (v1alpha1.Storage, error) {
	if wanted.Repo == "" {
		return wanted.Storage, nil
	}
	repo, err := url.Parse(wanted.Repo)
	if err != nil {
		return v1alpha1.Storage{}, err
	}
	if repo.Scheme == "oci" {
		// A tag cannot have a +, so Helm writes _.
		return v1alpha1.Storage{URI: repo.JoinPath(wanted.Name + ":" + strings.ReplaceAll(wanted.Version, "+", "_")).String()}, nil
	}
	address := repo.JoinPath("index.yaml")
	index, err := s.load(ctx, v1alpha1.Storage{URI: address.String()})
	if err != nil {
		return v1alpha1.Storage{}, err
	}
	result, err := s.run(ctx, "ChartNotFound", sandbox.Job{Search: &chart.Search{Index: index[0].Data, Name: wanted.Name, Version: wanted.Version}})
	if err != nil {
		return v1alpha1.Storage{}, err
	}
	if address, err = address.Parse(result.Location.URL); err != nil {
		return v1alpha1.Storage{}, condition.Stalled("ChartNotFound", "The repository's index gives no valid address for %s", wanted.Name)
	}
	if address.Scheme == "oci" {
		return v1alpha1.Storage{URI: address.String()}, nil
	}
	return v1alpha1.Storage{URI: address.String(), SHA256: strings.TrimPrefix(result.Location.SHA256, "sha256:")}, nil
}
