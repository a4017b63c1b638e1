package installer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/mcs"
)

// withModules returns the modules of the next installation, and the names of those that it has only from the last.
func withModules(last chart.Modules, opts Options) (next chart.Modules, kept []string, err error) {
	next = chart.Modules{}
	for _, module := range chart.AllModules() {
		settings, installed := last[module]
		asked := slices.Contains(opts.Modules, module)
		if !installed && !asked {
			continue
		}
		next[module] = chart.Settings{}
		maps.Copy(next[module], settings)
		switch {
		case len(settings) > 0:
			kept = append(kept, "the module "+module.Name()+" and its settings")
		case !asked:
			kept = append(kept, "the module "+module.Name())
		}
	}
	for _, setting := range opts.Settings {
		switch settings, on := next[setting.Module]; {
		case !on:
			return nil, nil, fmt.Errorf("--set %s.%s is for a module that is not installed\nAdd -m %s", setting.Module, setting.Key, setting.Module.Name())
		case setting.Value == nil:
			delete(settings, setting.Key)
		default:
			settings[setting.Key] = setting.Value
		}
	}
	_, linked := next[chart.ClusterLink]
	if _, resolves := next[chart.CoreDNS]; !linked && (resolves || opts.LinkOptions != nil) {
		return nil, nil, errors.New("the module coredns and the flags for the link need the module clusterlink\nAdd -m clusterlink")
	}
	return next, kept, nil
}

func (i *Installation) hasTree() bool {
	_, on := i.modules[chart.ClusterTree]
	return on
}

// requireOwnModules keeps Kosmos's modules, whose Deployments have the same names, from being overwritten.
func (i *Installation) requireOwnModules(ctx context.Context) error {
	for _, rendered := range i.manifests.Workloads {
		live := refer(rendered.GroupVersionKind(), i.namespace, rendered.GetName())
		if err := i.host.Get(ctx, client.ObjectKeyFromObject(live), live); client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil && !chart.Made(live) {
			return fmt.Errorf("the %s is not Kubenest's, and nothing was changed\nIf it is Kosmos's, remove it the way it was installed", describe(live))
		}
	}
	return nil
}

func (i *Installation) applyModules(ctx context.Context) error {
	if i.hasTree() {
		if err := mcs.InstallCRDs(ctx, i.host.Config); err != nil {
			return err
		}
		// An uninstall may have been given up halfway.
		if err := treeHold.markWithdrawn(ctx, i.host, false); err != nil {
			return err
		}
	}
	if _, linked := i.modules[chart.ClusterLink]; linked {
		if err := i.prepareLink(ctx); err != nil {
			return err
		}
	}
	return i.apply(ctx, i.manifests.Workloads...)
}

// sharedCRDs are those that the modules need and the chart does not have, since other programs may have installed them.
func (i *Installation) sharedCRDs() ([]*unstructured.Unstructured, error) {
	if !i.hasTree() {
		return nil, nil
	}
	definitions, err := mcs.CRDs()
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, definition := range definitions {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(definition)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		objects = append(objects, &unstructured.Unstructured{Object: content})
	}
	return objects, nil
}
