// Package revision gathers the user's settings for one component into a value that can be stored, and laid over the
// component's pod. It holds no certificate, address or image, so an old revision fits today's pod.
package revision

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/apiconfig"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/podpatch"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// Default is the ID of the revision with no settings, which needs no Secret.
	Default = "default"
	// Label holds the ID on a revision's Secret and on its pods.
	Label = "kosmos.io/revision"

	format       = 1
	settingsFile = "settings.json"
	filesDir     = "/etc/kubernetes/settings"
)

// Revision is one state of a component's settings.
type Revision struct {
	// ID is a digest of the settings, or Default.
	ID string

	names    tenant.Names
	part     tenant.Part
	settings settings
	// data is that of the Secret: the settings, and the files that their flags name.
	data apiconfig.Files
}

type settings struct {
	Format    int                `json:"format"`
	Args      []string           `json:"args,omitempty"`
	Resources v1alpha1.Resources `json:"resources,omitzero"`
	Placement v1alpha1.Placement `json:"placement,omitzero"`
	Patches   []v1alpha1.Patch   `json:"patches,omitempty"`
}

func newRevision(names tenant.Names, part tenant.Part, s settings, files apiconfig.Files) (*Revision, error) {
	s.Format = format
	content, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	if string(content) == fmt.Sprintf(`{"format":%d}`, format) {
		return Load(names, part, Default, nil)
	}
	data := apiconfig.Files{settingsFile: content}
	maps.Copy(data, files)
	return Load(names, part, checksum.OfFiles(data), data)
}

// Load returns the revision id from the data of its Secret. The digest shows that nobody has edited it.
func Load(names tenant.Names, part tenant.Part, id string, data apiconfig.Files) (*Revision, error) {
	r := &Revision{ID: id, names: names, part: part}
	if id == Default {
		return r, nil
	}
	if r.data = data; checksum.OfFiles(data) != id {
		return nil, errors.New("its content has changed")
	}
	if err := json.Unmarshal(data[settingsFile], &r.settings); err != nil {
		return nil, err
	}
	if r.settings.Format != format {
		return nil, fmt.Errorf("it has format %d, and this operator reads format %d", r.settings.Format, format)
	}
	return r, nil
}

// Secrets returns the Secret that stores r, if it needs one. Pods of an older revision keep that revision's files.
func (r *Revision) Secrets() []*coreac.SecretApplyConfiguration {
	if r.ID == Default {
		return nil
	}
	return []*coreac.SecretApplyConfiguration{coreac.Secret(r.names.RevisionSecret(r.part, r.ID), r.names.Namespace).
		WithLabels(map[string]string{Label: r.ID, v1alpha1.LabelComponent: string(r.part)}).WithData(r.data)}
}

// Over returns a copy of base with r's settings. The component is the first container of both.
func (r *Revision) Over(base *coreac.PodTemplateSpecApplyConfiguration) (*coreac.PodTemplateSpecApplyConfiguration, error) {
	if r.ID == Default {
		return base, nil
	}
	template, err := clone(base)
	if err != nil {
		return nil, err
	}
	container := &template.Spec.Containers[0]
	container.Args = podspec.Override(container.Args, r.settings.Args...)
	if resources := r.settings.Resources; len(resources.Requests)+len(resources.Limits) > 0 {
		container.WithResources(podspec.Resources(resources))
	}
	if hasFiles := len(r.data) > 1; hasFiles {
		container.WithVolumeMounts(podspec.Mount("settings", filesDir))
		template.Spec.WithVolumes(podspec.SecretVolume("settings", r.names.RevisionSecret(r.part, r.ID)))
	}
	podspec.Placed(template.Spec, r.settings.Placement)
	// A patch that appends its own must not meet the default.
	standard := slices.DeleteFunc(slices.Clone(container.Env), func(v coreac.EnvVarApplyConfiguration) bool { return !isHeadroom(v) })
	container.Env = slices.DeleteFunc(container.Env, isHeadroom)
	for i, patch := range r.settings.Patches {
		if template, err = podpatch.Apply(template, patch); err != nil {
			return nil, fmt.Errorf("%s: patch %d for %s: %w", root.Child("patches"), i+1, patch.Target, err)
		}
	}
	// A patch reorders the containers merely by naming them in another order, and an upgrade takes the first for the component.
	place := func(c coreac.ContainerApplyConfiguration) int {
		return slices.IndexFunc(base.Spec.Containers, func(own coreac.ContainerApplyConfiguration) bool { return *own.Name == *c.Name })
	}
	slices.SortFunc(template.Spec.Containers, func(a, b coreac.ContainerApplyConfiguration) int { return place(a) - place(b) })
	if patched := &template.Spec.Containers[0]; !slices.ContainsFunc(patched.Env, isHeadroom) {
		patched.Env = append(patched.Env, standard...)
	}
	return template.WithLabels(map[string]string{Label: r.ID}), nil
}

func isHeadroom(variable coreac.EnvVarApplyConfiguration) bool {
	return *variable.Name == podspec.HeadroomVariable
}

func clone(template *coreac.PodTemplateSpecApplyConfiguration) (*coreac.PodTemplateSpecApplyConfiguration, error) {
	content, err := json.Marshal(template)
	if err != nil {
		return nil, err
	}
	result := coreac.PodTemplateSpec()
	return result, json.Unmarshal(content, result)
}
