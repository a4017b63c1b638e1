package components

import (
	"slices"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Enabled returns the components that a cluster has not disabled.
func Enabled(all []Component, set v1alpha1.PluginSet) []Component {
	return slices.DeleteFunc(slices.Clone(all), func(c Component) bool { return slices.Contains(set.Disabled, v1alpha1.Plugin{Name: c.Name}) })
}

// AppliesTo tells whether a tenant has a use for the component, given whether it has a virtual IP.
func (c Component) AppliesTo(t *tenant.Tenant, hasVIP bool) bool {
	switch {
	case c.List != InTenant:
		return t.DNSOnHost
	case c.Name == Keepalived:
		return hasVIP
	case c.Name == TenantDNS:
		return !t.DNSOnHost
	case c.Name == NodeLocalDNS:
		return t.NodeLocalDNS
	}
	return !c.PodNetwork || !t.Network.Routed
}

// Replace marks the built-in that the component stands in for, if any. It leaves out the DNS on the host, which is
// replaced only once its Service exists.
func (c Component) Replace(supplied *tenant.Supplied) {
	switch {
	case c.List == HostDNSService:
		supplied.HostDNSService = true
	case c.List != InTenant:
	case c.Name == KubeProxy:
		supplied.KubeProxy = true
	case c.Name == Keepalived:
		supplied.Keepalived = true
	case c.Name == TenantDNS:
		supplied.TenantDNS = true
	case c.Name == NodeLocalDNS:
		supplied.NodeLocalDNS = true
	}
}
