//go:build linux

package cloudnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

// firstMark is above the numbers of the kernel's own routing tables.
const firstMark = 1000

// Dial implements cloudsim.Network.
func (n *Network) Dial(ctx context.Context, flow cloudsim.Flow) (net.Conn, error) {
	dialer := flow.Protocol.Dialer(n.plan.sourceFor(flow.Backend.Addr()))
	if !flow.Floating {
		return n.side.dial(ctx, dialer, flow.Protocol, flow.Backend)
	}
	// Control runs in the backend side's namespace, before the socket connects.
	dialer.Control = func(_, _ string, socket syscall.RawConn) error {
		mark, err := n.side.markFor(flow.Backend.Addr())
		if err != nil {
			return fmt.Errorf("routing to %s: %w", flow.Backend.Addr(), err)
		}
		controlErr := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_MARK, mark) })
		return errors.Join(controlErr, err)
	}
	return n.side.dial(ctx, dialer, flow.Protocol, netip.AddrPortFrom(flow.Frontend.Addr(), flow.Backend.Port()))
}

// Probe implements cloudsim.Network. Checks over IPv6 come from where flows do.
func (n *Network) Probe(ctx context.Context, protocol cloudsim.Protocol, backend netip.AddrPort) (net.Conn, error) {
	from := n.plan.probeSource
	if backend.Addr().Is6() {
		from = n.plan.sourceFor(backend.Addr())
	}
	return n.side.dial(ctx, protocol.Dialer(from), protocol, backend)
}

// backendSide is the network namespace that flows and health checks leave from.
type backendSide struct {
	// inUse keeps the handle's number from being closed, and so reused, under a dial.
	inUse     sync.RWMutex
	namespace netns.NsHandle

	mu    sync.Mutex
	marks map[netip.Addr]int
}

func newBackendSide(plan plan, family network.Family) (*backendSide, error) {
	namespace, err := network.NewNamespace()
	if err != nil {
		return nil, err
	}
	if err := (network.Layout{Family: family}).ConnectNamespace(namespace, plan.number); err != nil {
		return nil, errors.Join(err, namespace.Close())
	}
	if err := network.InNamespace(namespace, func() error {
		loopback, err := netlink.LinkByName("lo")
		if err != nil {
			return err
		}
		return netlink.AddrAdd(loopback, &netlink.Addr{IPNet: network.IPNet(single(plan.probeSource))})
	}); err != nil {
		return nil, errors.Join(err, namespace.Close())
	}
	return &backendSide{namespace: namespace, marks: map[netip.Addr]int{}}, nil
}

func (b *backendSide) dial(ctx context.Context, dialer *net.Dialer, protocol cloudsim.Protocol, to netip.AddrPort) (conn net.Conn, err error) {
	b.inUse.RLock()
	defer b.inUse.RUnlock()
	err = network.InNamespace(b.namespace, func() (err error) {
		conn, err = dialer.DialContext(ctx, string(protocol), to.String())
		return err
	})
	return conn, err
}

// markFor returns the mark that sends a socket's packets to a machine, whatever their destination. The caller is in
// the backend side's namespace.
func (b *backendSide) markFor(machine netip.Addr) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if mark, known := b.marks[machine]; known {
		return mark, nil
	}
	mark := firstMark + len(b.marks)
	everywhere := network.IPNet(netip.PrefixFrom(machine, 0).Masked())
	if err := netlink.RouteReplace(&netlink.Route{Table: mark, Dst: everywhere, Gw: machine.AsSlice()}); err != nil {
		return 0, err
	}
	rule := netlink.NewRule()
	rule.Family, rule.Mark, rule.Table = nl.GetIPFamily(machine.AsSlice()), uint32(mark), mark
	if err := netlink.RuleAdd(rule); err != nil {
		return 0, err
	}
	b.marks[machine] = mark
	return mark, nil
}

func (b *backendSide) close() error {
	b.inUse.Lock()
	defer b.inUse.Unlock()
	return b.namespace.Close()
}
