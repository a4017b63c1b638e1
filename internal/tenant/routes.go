package tenant

import (
	"net/netip"
	"slices"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Route is where a tenant's machines and pods send one kind of traffic. It has no host name, which the endpoints of
// a Service could not hold.
type Route struct {
	// Addresses are of the tenant's first IP family, and Second of the other.
	Addresses, Second []netip.Addr
	Port              int32
}

// Endpoints returns the addresses of the first family, each with the port.
func (r Route) Endpoints() []string {
	endpoints := make([]string, len(r.Addresses))
	for i, address := range r.Addresses {
		endpoints[i] = netip.AddrPortFrom(address, uint16(r.Port)).String()
	}
	return endpoints
}

// APIServerRoute leads to the API server.
func (a Access) APIServerRoute() Route { return a.route(ServicePort, a.Ports.APIServer) }

// TunnelRoute leads to the konnectivity servers.
func (a Access) TunnelRoute() Route { return a.route(ServiceTunnelPort, a.Ports.TunnelAgent) }

// route goes through the load balancer if that has an address that pods can use.
func (a Access) route(balancerPort, entryPort int32) Route {
	route := Route{Port: balancerPort}
	for _, name := range a.Balancer {
		switch address, err := netip.ParseAddr(name); {
		case err != nil:
		case address.Is4() == a.Entries[0].Address.Is4():
			route.Addresses = append(route.Addresses, address)
		default:
			route.Second = append(route.Second, address)
		}
	}
	if len(route.Addresses) == 0 {
		return a.EntryRoute(entryPort)
	}
	return route
}

// EntryRoute leads to a port of the entries.
func (a Access) EntryRoute(port int32) Route {
	route := Route{Port: port}
	for _, entry := range a.Entries {
		route.Addresses = append(route.Addresses, entry.Address)
		if entry.Second.IsValid() {
			route.Second = append(route.Second, entry.Second)
		}
	}
	return route
}

// Without leaves out the entries that have a fault, unless all have: where nothing works, what last did is the best guess.
func (a Access) Without(fault func(Entry) bool) Access {
	if working := slices.DeleteFunc(slices.Clone(a.Entries), fault); len(working) > 0 {
		a.Entries = working
	}
	return a
}

// PublishesItself tells whether the API servers know the addresses at which the tenant's pods reach them. They then
// keep the endpoints of the kubernetes Service, and drop a dead peer sooner than the host notices it.
func (t *Tenant) PublishesItself(access Access) bool {
	return t.Exposure == v1alpha1.ExposureHostNetwork && !slices.ContainsFunc(access.Entries, func(entry Entry) bool { return entry.NotPodIP })
}
