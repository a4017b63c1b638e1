package tenant

import (
	"net/netip"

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
}

// Entry is a host node through which a tenant is reached.
type Entry struct {
	Node    string
	Address netip.Addr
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

// ServicePort is the port of the API server's Service in the host.
const ServicePort = 443

// URL returns the API server's address for users and machines.
func (a Access) URL() string { return httpsURL(a.Entries[0].Address, a.Ports.APIServer) }

// InternalURL returns the API server's address for pods of the host.
func (a Access) InternalURL() string { return httpsURL(a.ServiceIP, ServicePort) }

// Nodes returns the names of the entries.
func (a Access) Nodes() []string {
	names := make([]string, len(a.Entries))
	for i, entry := range a.Entries {
		names[i] = entry.Node
	}
	return names
}

// Addresses returns the addresses of the entries.
func (a Access) Addresses() []string {
	addresses := make([]string, len(a.Entries))
	for i, entry := range a.Entries {
		addresses[i] = entry.Address.String()
	}
	return addresses
}

func httpsURL(address netip.Addr, port int32) string {
	return "https://" + netip.AddrPortFrom(address, uint16(port)).String()
}
