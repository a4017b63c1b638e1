package agent

import (
	"net/netip"
	"slices"
	"testing"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

func servers(address string) []netip.AddrPort {
	return []netip.AddrPort{netip.MustParseAddrPort(address)}
}

func TestServersChangeWithoutAJoin(t *testing.T) {
	scenario(t, func(f *fixture) {
		const server = "https://192.0.2.9:6443"
		set := func(epoch int64, fallbacks []netip.AddrPort) error {
			_, err := f.agent.SetServers(f.t.Context(), &agentapi.ServersRequest{Epoch: epoch, Server: server, Fallbacks: fallbacks})
			return err
		}
		next := servers("[2001:db8::4]:6443")
		f.refused(set(0, next), connect.CodeFailedPrecondition, "only a join")
		f.must(f.leave())
		order := f.order("a")
		order.Tenant.Fallbacks = servers("192.0.2.3:6443")
		f.must(f.join(order))
		f.expect("a", agentapi.Settled, "")
		f.refused(set(1, next), connect.CodeAborted, "epoch")
		f.refused(set(2, nil), connect.CodeFailedPrecondition, "only a join")
		f.refused(set(2, servers("192.0.2.4:0")), connect.CodeInvalidArgument, "port")
		f.must(set(2, next))
		for _, when := range []string{"at once", "after a restart"} {
			if f.status().Server != server || !slices.Equal(f.status().Fallbacks, next) || !slices.Equal(f.fallbacks, next) || len(f.done) != 2 {
				f.t.Errorf("%s the machine has %s, and did %q", when, f.fallbacks, f.done)
			}
			f.set(func() { f.fallbacks = nil })
			f.restart()
		}
	})
}

func TestTheMachinesOwnAddressIsNoVirtualIP(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.must(f.leave())
		order := f.order("a")
		order.Tenant.VirtualIP = ownAddress
		f.refused(f.join(order), connect.CodeFailedPrecondition, "own address")
	})
}

func TestReservedPortsOutlastARestart(t *testing.T) {
	scenario(t, func(f *fixture) {
		reserve := func(ports string) error {
			_, err := f.agent.ReservePorts(f.t.Context(), &agentapi.ReservePortsRequest{Ports: ports})
			return err
		}
		for bad, mention := range map[string]string{"65536": "neither", "9-8": "neither", "80 443": "neither", "1-9,9": "order"} {
			f.refused(reserve(bad), connect.CodeInvalidArgument, mention)
		}
		f.must(reserve("6443,65534,65535"))
		f.expect(agentapi.Home, agentapi.Settled, "")
		f.set(func() { f.reserved = nil })
		f.restart()
		if got := f.status().ReservedPorts; got != "6443,65534-65535" || !slices.Equal(f.reserved, []uint16{6443, 65534, 65535}) {
			f.t.Errorf("the status has %s, and the machine %d", got, f.reserved)
		}
	})
}
