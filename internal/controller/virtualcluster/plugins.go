package virtualcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/plugins"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterplugins,verbs=list;watch

// installPlugins keeps status.plugins, and returns the first thing that holds one of them up.
func (p *pass) installPlugins(ctx context.Context) error {
	status := &p.cluster.Status
	onHost := p.runSuppliedDNS(ctx)
	known := slices.DeleteFunc(slices.Clone(status.Plugins), func(plugin v1alpha1.PluginStatus) bool {
		component, _ := components.FromID(plugin.Name)
		return component.List == components.HostDNS
	})
	wanted, err := p.wantedPlugins(ctx)
	if err != nil {
		return err
	}
	inTenant := plugins.Start(wanted, known)
	status.Plugins = slices.Concat(onHost, inTenant)
	if len(inTenant) == 0 {
		p.installs.Stop(p.key)
	} else if reported, err := p.runInstaller(ctx, wanted, inTenant); err == nil {
		status.Plugins = slices.Concat(onHost, reported)
	} else if !errors.Is(err, observe.ErrPending) || len(inTenant) == len(known) {
		return err
	}
	if p.supply.unreadable != nil {
		return p.supply.unreadable
	}
	return sumUp(status.Plugins)
}

func (p *pass) wantedPlugins(ctx context.Context) ([]plugins.Plugin, error) {
	var wanted []plugins.Plugin
	for _, component := range p.supply.components {
		if component.List == components.HostDNS || !component.AppliesTo(p.plane.Tenant, p.plane.Access.VIP.IsValid()) {
			continue
		}
		plugin := plugins.OfComponent(component)
		if p.supply.unreadable != nil {
			plugin.Problem = p.supply.unreadable
		}
		wanted = append(wanted, plugin)
	}
	var available v1alpha1.VirtualClusterPluginList
	if len(p.cluster.Spec.PluginSet.Enabled) > 0 {
		if err := p.host.List(ctx, &available, client.InNamespace(p.names.Namespace)); err != nil {
			return nil, err
		}
	}
	chosen := plugins.Choose(p.cluster.Spec.PluginSet, available.Items)
	if len(chosen) > plugins.MaxPlugins {
		return nil, condition.Stalled("TooManyPlugins", "spec.pluginSet enables %d plugins, more than the limit of %d; list them by name", len(chosen), plugins.MaxPlugins)
	}
	return append(wanted, chosen...), nil
}

// runInstaller has the tenant's worker carry out the current plan, and returns its latest report.
func (p *pass) runInstaller(ctx context.Context, wanted []plugins.Plugin, known []v1alpha1.PluginStatus) ([]v1alpha1.PluginStatus, error) {
	if p.connection == nil {
		p.installs.Stop(p.key)
		return nil, p.disconnected()
	}
	// Only status.plugins tells that a tenant which wants no plugins has some to remove.
	if len(p.saved.Plugins) < len(p.cluster.Status.Plugins) {
		if err := p.save(ctx); err != nil {
			return nil, err
		}
	}
	spec := p.cluster.Spec
	variables, err := plugins.TenantVariables(p.plane.Tenant, p.plane.Access, components.MetricsPort(p.supply.services), spec.PluginOptions)
	if err != nil {
		return nil, err
	}
	plan := plugins.Plan{Namespace: p.names.Namespace, Tenant: p.target(), Plugins: wanted, Variables: variables, Disabled: spec.PluginSet.Disabled}
	reported, err := p.installs.Ensure(p.key, plan.Digest(), p.Plugins.Session(plan, known))
	if err != nil && !errors.Is(err, observe.ErrPending) {
		return nil, condition.Waiting("APIServerUnreachable", "The plugins cannot be checked: %v", err)
	}
	return reported, err
}

// sumUp prefers a plugin that has failed to one that is under way.
func sumUp(statuses []v1alpha1.PluginStatus) error {
	var waiting error
	for _, plugin := range statuses {
		message := fmt.Sprintf("Plugin %s: %s", plugin.Name, plugin.Message)
		if plugin.Message == "" {
			message = fmt.Sprintf("Plugin %s is %s", plugin.Name, plugin.State)
		}
		switch {
		case plugin.State == v1alpha1.PluginFailed:
			return condition.Stalled("PluginFailed", "%s", message)
		case plugin.State != v1alpha1.PluginReady && waiting == nil:
			waiting = condition.Waiting("Plugin"+string(plugin.State), "%s", message)
		}
	}
	return waiting
}
