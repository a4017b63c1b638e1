package restoreplan

import (
	"net/netip"
	"net/url"
	"slices"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Address is where an earlier cluster was reached. It only orders the choices that a new cluster has
// anyway. The zero value prefers nothing.
type Address struct {
	mode    v1alpha1.Exposure
	ports   tenant.Ports
	vip, at netip.Addr
	entries []string
}

// AddressOf returns the Address in the status of an earlier cluster.
func AddressOf(cluster *v1alpha1.VirtualCluster) Address {
	status := cluster.Status
	address := Address{mode: status.Exposure, ports: tenant.PortsFromMap(status.PortMap), vip: tenant.VIPOf(cluster), entries: status.EntryNodes}
	if endpoint, err := url.Parse(status.Endpoint); err == nil {
		address.at, _ = netip.ParseAddr(endpoint.Hostname()) // A name leads to no node in particular.
	}
	return address
}

// Port returns the API server's port if that was of the kind that mode has, and one that a user could ask for. Otherwise it is 0.
func (a Address) Port(mode v1alpha1.Exposure) int32 {
	const first, last = 1024, 65535
	if port := a.ports.APIServer; (mode == v1alpha1.ExposureHostNetwork) == (a.mode == v1alpha1.ExposureHostNetwork) && port >= first && port <= last {
		return port
	}
	return 0
}

// Ports returns pool with the tunnel's former ports first.
func (a Address) Ports(pool []int32) []int32 {
	return toFront(pool, a.ports.TunnelAgent, a.ports.TunnelServer, a.ports.TunnelHealth, a.ports.TunnelAdmin)
}

// VIPs returns pool with the former virtual IP first.
func (a Address) VIPs(pool []netip.Addr) []netip.Addr { return toFront(pool, a.vip) }

func toFront[T comparable](pool []T, first ...T) []T {
	first = slices.DeleteFunc(first, func(item T) bool { return !slices.Contains(pool, item) })
	return slices.Concat(first, slices.DeleteFunc(slices.Clone(pool), func(item T) bool { return slices.Contains(first, item) }))
}

// Rank is negative for a former entry, and lowest for the one at the endpoint, whatever that node is called now.
func (a Address) Rank(entry tenant.Entry) int {
	switch i := slices.Index(a.entries, entry.Node); {
	case a.at.IsValid() && entry.Address == a.at:
		return -len(a.entries) - 1
	case i >= 0:
		return i - len(a.entries)
	}
	return 0
}
