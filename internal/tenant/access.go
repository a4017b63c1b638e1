package tenant

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Access is where a tenant is reached. The host assigns it, so it is not part of the Tenant.
type Access struct {
	// Entries are the host nodes that lead to the API server. There is at least one.
	Entries []Entry
	Ports   Ports
	// ServiceIP is the cluster IP, in the host, of the API server's Service.
	ServiceIP netip.Addr
	// DNS holds the node ports of CoreDNS when it runs on the host.
	DNS DNSPorts
	// VIP is the zero value for a tenant without a virtual IP.
	VIP netip.Addr
	// Balancer holds the IP addresses and host names of the load balancer, if there is one.
	Balancer []string
	// Public overrides all of them in kubeconfigs.
	Public Public
}

// Entry is a host node through which a tenant is reached.
type Entry struct {
	Node string
	// Address is of the tenant's first IP family. Second is of the other, if the node has one.
	Address, Second netip.Addr
	// NotPodIP tells that a pod on the node's network sees another address than Address as its own.
	NotPodIP bool
	// Down tells that the node is not Ready. NoAPIServer and NoTunnel tell that the host's Services for these have no endpoint there.
	Down, NoAPIServer, NoTunnel bool
}

// DNSPorts are the ports of a DNS server.
type DNSPorts struct{ UDP, TCP int32 }

// Ports are a tenant's ports on the host's nodes.
type Ports struct {
	APIServer, TunnelAgent, TunnelServer, TunnelHealth, TunnelAdmin int32
}

// PortsFromMap reads status.portMap.
func PortsFromMap(ports map[string]int32) Ports {
	return Ports{
		APIServer:    ports[v1alpha1.PortAPIServer],
		TunnelAgent:  ports[v1alpha1.PortTunnelAgent],
		TunnelServer: ports[v1alpha1.PortTunnelServer],
		TunnelHealth: ports[v1alpha1.PortTunnelHealth],
		TunnelAdmin:  ports[v1alpha1.PortTunnelAdmin],
	}
}

// Map returns the ports as status.portMap holds them.
func (p Ports) Map() map[string]int32 {
	return map[string]int32{
		v1alpha1.PortAPIServer:    p.APIServer,
		v1alpha1.PortTunnelAgent:  p.TunnelAgent,
		v1alpha1.PortTunnelServer: p.TunnelServer,
		v1alpha1.PortTunnelHealth: p.TunnelHealth,
		v1alpha1.PortTunnelAdmin:  p.TunnelAdmin,
	}
}

// The ports of the API server's Service in the host, and so of its load balancer.
const (
	ServicePort       = 443
	ServiceTunnelPort = 8132
)

// URL returns the API server's address for people.
func (a Access) URL() string {
	host, port := a.Entries[0].Address.String(), a.Ports.APIServer
	if len(a.Balancer) > 0 {
		host, port = a.Balancer[0], ServicePort
	}
	if public, err := netip.ParseAddr(a.Public.Host); err == nil && public == a.VIP {
		port = a.Ports.APIServer
	}
	return httpsURL(cmp.Or(a.Public.Host, host), cmp.Or(a.Public.Port, port))
}

// InternalURL returns the API server's address for pods of the host.
func (a Access) InternalURL() string { return httpsURL(a.ServiceIP.String(), ServicePort) }

// Nodes returns the names of the entries.
func (a Access) Nodes() []string {
	names := make([]string, len(a.Entries))
	for i, entry := range a.Entries {
		names[i] = entry.Node
	}
	return names
}

// LiveEntries counts the entries that are not down.
func (a Access) LiveEntries() int {
	return len(slices.DeleteFunc(slices.Clone(a.Entries), func(entry Entry) bool { return entry.Down }))
}

// Names returns every address and host name at which the API server is reached from outside the host.
func (a Access) Names() []string {
	addresses := []netip.Addr{a.VIP}
	for _, entry := range a.Entries {
		addresses = append(addresses, entry.Address, entry.Second)
	}
	names := slices.Clone(a.Balancer)
	for _, address := range addresses {
		if address.IsValid() {
			names = append(names, address.String())
		}
	}
	if a.Public.Host != "" {
		names = append(names, a.Public.Host)
	}
	return names
}

func httpsURL(host string, port int32) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(int(port)))
}
