package machine

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/addresses"
	"github.com/kubenest-io/kubenest/node-agent/internal/balancer"
	"github.com/kubenest-io/kubenest/node-agent/internal/ports"
	"github.com/kubenest-io/kubenest/node-agent/internal/routed"
)

// Keep restores whatever a restart, a reboot or another program took from a member of the tenant.
func (*Machine) Keep(ctx context.Context, home Home, tenant *agentapi.Tenant, routes []agentapi.Route) error {
	err := keepAccess(ctx, tenant, balancer.Keep)
	if tenant.Network == nil {
		return err
	}
	return errors.Join(err, routed.Ensure(ctx, home.CNI, tenant.Network), routed.SetRoutes(routes))
}

// keepAccess sees to the ways to the tenant's API server and DNS.
func keepAccess(ctx context.Context, tenant *agentapi.Tenant, balance func(ctx context.Context, record string, servers []string) error) error {
	addressErr := addresses.Keep(addressRecord, addresses.Set{LocalDNS: tenant.LocalDNS, VirtualIP: tenant.VirtualIP})
	if len(tenant.Fallbacks) == 0 {
		return errors.Join(addressErr, balancer.Remove(ctx, BalancerRecord))
	}
	servers, err := apiServers(tenant)
	if err == nil {
		err = balance(ctx, BalancerRecord, servers)
	}
	return errors.Join(addressErr, err)
}

// apiServers lists the API server's addresses in the order in which to try them. The virtual IP comes last: it
// may be served by the tenant's own pods, which need a kubelet first.
func apiServers(tenant *agentapi.Tenant) ([]string, error) {
	server, err := url.Parse(tenant.Server)
	if err != nil {
		return nil, err
	}
	all := []string{net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443"))}
	for _, fallback := range tenant.Fallbacks {
		if !slices.Contains(all, fallback.String()) {
			all = append(all, fallback.String())
		}
	}
	var direct, virtual []string
	for _, address := range all {
		if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr() == tenant.VirtualIP {
			virtual = append(virtual, address)
		} else {
			direct = append(direct, address)
		}
	}
	return append(direct, virtual...), nil
}

// ReservePorts keeps the machine's outgoing connections off these ports, and off no others but the owner's.
func (*Machine) ReservePorts(wanted []uint16) error { return ports.Reserve(portRecord, wanted) }
