package virtualcluster

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// catalog holds the components that the host supplies, and unpacks them once for all tenants.
type catalog struct {
	namespace  string
	configMaps client.Reader

	mu         sync.Mutex
	version    string
	components []components.Component
	err        error
}

// newCatalog also returns a source that has every cluster reconciled when the components change.
func newCatalog(mgr manager.Manager, namespace string) (*catalog, source.Source, error) {
	// The manager's cache has only the ConfigMaps that the operator made.
	own, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultTransform: remote.Slim,
	})
	if err != nil {
		return nil, nil, err
	}
	changes := source.Kind(own, &corev1.ConfigMap{}, handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, configMap *corev1.ConfigMap) []reconcile.Request {
		if configMap.Name != components.ListConfigMap && configMap.Name != components.ArchiveConfigMap {
			return nil
		}
		return index.Requests(ctx, mgr.GetCache(), &v1alpha1.VirtualClusterList{}, &client.ListOptions{})
	}))
	return &catalog{namespace: namespace, configMaps: own}, changes, mgr.Add(own)
}

// read returns an Obstacle if the ConfigMaps are at fault.
func (c *catalog) read(ctx context.Context) ([]components.Component, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var list, archive corev1.ConfigMap
	for name, into := range map[string]*corev1.ConfigMap{components.ListConfigMap: &list, components.ArchiveConfigMap: &archive} {
		if err := c.configMaps.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, into, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	if version := list.ResourceVersion + "/" + archive.ResourceVersion; version != c.version {
		c.version = version
		if c.components, c.err = components.Read(&list, &archive); c.err != nil {
			c.err = condition.Stalled("InvalidComponents", "An admin must correct the components in the namespace %s: %v", c.namespace, c.err)
		}
	}
	return c.components, c.err
}

// supply is what the host supplies to one tenant.
type supply struct {
	// components are those that the tenant has not disabled, from readComponents.
	components []components.Component
	// unreadable tells that the catalog is at fault, and components then names those that the tenant has.
	unreadable *condition.Obstacle

	// The rest is about a supplied DNS on the host, from replaceBuiltIns.
	objects     *apply.Applier
	services    []corev1.Service
	deployments []*appsac.DeploymentApplyConfiguration
	err         error
	// behind says why its pods are not all up to date and ready, from runSuppliedDNS.
	behind *condition.Obstacle
}

// readComponents lets a mistake in the catalog change nothing in a tenant that exists. A new one must wait, since
// its pod network depends on the catalog and is pinned.
func (p *pass) readComponents(ctx context.Context) error {
	all, err := p.catalog.read(ctx)
	if unreadable, ok := errors.AsType[*condition.Obstacle](err); ok && p.cluster.Status.Pinned != nil {
		p.supply.unreadable, err = unreadable, nil
		for _, plugin := range p.cluster.Status.Plugins {
			if component, ok := components.FromID(plugin.Name); ok && plugin.State != v1alpha1.PluginRemoving {
				all = append(all, component)
			}
		}
	}
	p.supply.components = components.Enabled(all, p.cluster.Spec.PluginSet)
	return err
}

// defaults are the operator's, except that a supplied CNI plugin takes the place of the routed network.
func (p *pass) defaults() v1alpha1.Pinned {
	defaults := p.Defaults
	if slices.ContainsFunc(p.supply.components, func(c components.Component) bool { return c.PodNetwork }) {
		defaults.Network.PodNetwork = v1alpha1.PodNetworkNone
	}
	return defaults
}

// replaceBuiltIns sets the tenant's Supplied. A cluster in use keeps a built-in until its replacement has rendered.
func (p *pass) replaceBuiltIns(ctx context.Context) error {
	status := p.cluster.Status
	for _, component := range p.supply.components {
		rendered := slices.ContainsFunc(status.Plugins, func(plugin v1alpha1.PluginStatus) bool { return plugin.Name == component.ID() && plugin.Revision > 0 })
		if rendered || status.FirstReadyTime == nil {
			component.Replace(&p.plane.Supplied)
		}
	}
	return p.exposeSuppliedDNS(ctx)
}
