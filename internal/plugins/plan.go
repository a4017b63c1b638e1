package plugins

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// MaxPlugins is the most VirtualClusterPlugins of one cluster.
const MaxPlugins = 64

// Plan is all that one tenant should have.
type Plan struct {
	// Namespace is the tenant's in the host, and the only one that is read.
	Namespace string
	Tenant    remote.Target
	// Plugins are in the order of installation.
	Plugins   []Plugin
	Variables manifest.Variables
	// Disabled are taken out even if they are essential.
	Disabled []v1alpha1.Plugin
}

// Plugin is a VirtualClusterPlugin's Spec, or a supplied Component.
type Plugin struct {
	Name      string
	Spec      v1alpha1.VirtualClusterPluginSpec
	Component *components.Component
	// Problem says why it cannot be installed. The revision that the tenant has is then kept up.
	Problem *condition.Obstacle
}

// Digest changes when the Plan does.
func (p Plan) Digest() string { return digest(p) }

func digest[T any](value T) string {
	encoded, _ := json.Marshal(value) // These are all plain data.
	return checksum.Of(encoded)
}

// holdsBack tells whether the later plugins must wait until this one is ready.
func (p Plugin) holdsBack() bool {
	sources := p.Spec.PluginSources
	return sources.YAML != nil && sources.YAML.Wait || sources.Chart != nil && sources.Chart.Wait
}

func (p Plugin) storages() []v1alpha1.Storage {
	switch sources := p.Spec.PluginSources; {
	case sources.YAML != nil:
		return []v1alpha1.Storage{sources.YAML.Path}
	case sources.Chart != nil:
		return []v1alpha1.Storage{sources.Chart.Storage, sources.Chart.ValuesFile}
	}
	return nil
}

func (p Plugin) configMaps() []string {
	var names []string
	for _, storage := range p.storages() {
		if storage.ConfigMap != nil {
			names = append(names, storage.ConfigMap.Name)
		}
	}
	return names
}

// OfComponent returns the Plugin that installs a component.
func OfComponent(component components.Component) Plugin {
	plugin := Plugin{Name: component.ID(), Component: &component}
	if len(component.Files) == 0 {
		plugin.Problem = condition.Stalled("NoFiles", "%s", component.NoFiles())
	}
	return plugin
}

// Choose returns the plugins that set enables, in its order. available are those of the cluster's namespace.
func Choose(set v1alpha1.PluginSet, available []v1alpha1.VirtualClusterPlugin) []Plugin {
	slices.SortFunc(available, func(a, b v1alpha1.VirtualClusterPlugin) int { return cmp.Compare(a.Name, b.Name) })
	var names []string
	for _, enabled := range set.Enabled {
		if enabled.Name != v1alpha1.AllPlugins {
			names = append(names, enabled.Name)
			continue
		}
		for _, other := range available {
			if !slices.Contains(set.Enabled, v1alpha1.Plugin{Name: other.Name}) {
				names = append(names, other.Name)
			}
		}
	}
	var chosen []Plugin
	for i, name := range names {
		if slices.Contains(names[:i], name) || slices.Contains(set.Disabled, v1alpha1.Plugin{Name: name}) {
			continue
		}
		plugin := Plugin{Name: name, Problem: condition.Stalled("NotFound", "The cluster's namespace has no VirtualClusterPlugin %s; create it, or take it out of spec.pluginSet.enabled", name)}
		if index := slices.IndexFunc(available, func(found v1alpha1.VirtualClusterPlugin) bool { return found.Name == name }); index >= 0 {
			plugin.Spec, plugin.Problem = available[index].Spec, Check(available[index].Spec)
		}
		chosen = append(chosen, plugin)
	}
	return chosen
}
