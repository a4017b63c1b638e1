package chart

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Module is a part of the chart that is off unless asked for. Its value is its key among the chart's values.
type Module string

// The modules.
const (
	ClusterLink Module = "clusterLink"
	ClusterTree Module = "clusterTree"
	CoreDNS     Module = "coreDNS"
	Scheduler   Module = "scheduler"
)

// AllModules lists them.
func AllModules() []Module { return []Module{ClusterLink, ClusterTree, CoreDNS, Scheduler} }

// Name is what users call the module.
func (m Module) Name() string { return strings.ToLower(string(m)) }

// Settings are those of a module's values that differ from the chart's.
type Settings map[string]json.RawMessage

// Modules holds the modules that are on.
type Modules map[Module]Settings

// Without returns the other modules.
func (m Modules) Without(modules ...Module) Modules {
	others := maps.Clone(m)
	maps.DeleteFunc(others, func(module Module, _ Settings) bool { return slices.Contains(modules, module) })
	return others
}

// Setting is one value of a module. Without a Value it restores the chart's.
type Setting struct {
	Module Module
	Key    string
	Value  json.RawMessage
}

// ParseSetting reads MODULE.KEY=VALUE. The chart's default tells how: a text as it is, a list of texts by its commas, and
// all else as JSON. Whether the value is a good one shows when the chart is rendered.
func ParseSetting(text string) (Setting, error) {
	path, value, assigned := strings.Cut(text, "=")
	prefix, key, _ := strings.Cut(strings.TrimSpace(path), ".")
	i := slices.IndexFunc(AllModules(), func(m Module) bool { return strings.EqualFold(prefix, string(m)) })
	if !assigned || i < 0 {
		return Setting{}, fmt.Errorf("%q is not of the form %s.KEY=VALUE, %s.KEY=VALUE or %s.KEY=VALUE", path, ClusterLink, ClusterTree, Scheduler)
	}
	setting := Setting{Module: AllModules()[i], Key: key}
	defaults, err := setting.Module.defaults()
	if err != nil {
		return Setting{}, err
	}
	switch standard := defaults[key]; {
	case standard == nil:
		err = fmt.Errorf("%s has no setting %q; it has %s", setting.Module, key, strings.Join(slices.Sorted(maps.Keys(defaults)), ", "))
	case value == "":
	case standard[0] == '"':
		setting.Value, err = json.Marshal(value)
	case standard[0] == '[' && value[0] != '[':
		setting.Value, err = json.Marshal(strings.Split(value, ","))
	case json.Valid([]byte(value)):
		setting.Value = json.RawMessage(value)
	default:
		err = fmt.Errorf("%s takes a value such as %s", path, standard)
	}
	return setting, err
}

func (m Module) defaults() (Settings, error) {
	loaded, err := load()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(loaded.Values[string(m)])
	if err != nil {
		return nil, err
	}
	var defaults Settings
	err = json.Unmarshal(encoded, &defaults)
	delete(defaults, "enabled")
	return defaults, err
}

// MarshalJSON puts each module beside the other values.
func (v Values) MarshalJSON() ([]byte, error) {
	type plain Values
	encoded, err := json.Marshal(plain(v))
	if err != nil {
		return nil, err
	}
	var all map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &all); err != nil {
		return nil, err
	}
	for module, settings := range v.Modules {
		enabled := Settings{"enabled": json.RawMessage("true")}
		maps.Copy(enabled, settings)
		if all[string(module)], err = json.Marshal(enabled); err != nil {
			return nil, err
		}
	}
	return json.Marshal(all)
}

// ObjectsOf returns what an installation with the modules in installed has only because of these, in the order of Manifests.
func ObjectsOf(ctx context.Context, namespace string, installed Modules, modules ...Module) ([]*unstructured.Unstructured, error) {
	without, err := Render(ctx, namespace, Values{Modules: installed.Without(modules...)})
	if err != nil {
		return nil, err
	}
	all := Modules{}
	maps.Copy(all, installed)
	for _, module := range modules {
		all[module] = installed[module]
	}
	with, err := Render(ctx, namespace, Values{Modules: all})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(with.All(), func(object *unstructured.Unstructured) bool {
		return slices.ContainsFunc(without.All(), func(other *unstructured.Unstructured) bool {
			return other.GetKind() == object.GetKind() && other.GetNamespace() == object.GetNamespace() && other.GetName() == object.GetName()
		})
	}), nil
}
