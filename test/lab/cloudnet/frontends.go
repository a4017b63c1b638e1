//go:build linux

package cloudnet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

// Claim implements cloudsim.Network. It refuses an address outside the frontends' ranges, which may be a machine's.
func (n *Network) Claim(address netip.Addr) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch ranges := n.plan.rangesOf(address); {
	case n.closed:
		return net.ErrClosed
	case !n.plan.isFrontend(address):
		return fmt.Errorf("%s cannot be a frontend in the lab: choose an address in %s or %s", address, ranges.Private, ranges.Public)
	case n.claimed[address]:
		return fmt.Errorf("claiming %s: %w", address, cloudsim.ErrAddressInUse)
	case n.serves(address):
		if err := network.AddAddress(n.bridge, *frontendAddress(address)); err != nil {
			return fmt.Errorf("claiming %s: %w", address, err)
		}
	}
	n.claimed[address] = true
	return nil
}

// Release implements cloudsim.Network.
func (n *Network) Release(address netip.Addr) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.claimed[address] && n.serves(address) && !n.closed {
		if err := netlink.AddrDel(n.bridge, frontendAddress(address)); err != nil {
			return fmt.Errorf("releasing %s: %w", address, err)
		}
	}
	delete(n.claimed, address)
	return nil
}

func frontendAddress(address netip.Addr) *netlink.Addr {
	entry := &netlink.Addr{IPNet: network.IPNet(single(address))}
	if address.Is6() {
		// With no preferred lifetime, the gateway's own connections do not choose it as their source.
		entry.ValidLft = math.MaxInt32
	}
	return entry
}

// ListenTCP implements cloudsim.Network.
func (n *Network) ListenTCP(ctx context.Context, frontend netip.AddrPort) (net.Listener, error) {
	if !n.serves(frontend.Addr()) {
		return nil, errNoIPv6
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", frontend.String())
	if err != nil {
		return nil, err
	}
	return looplessListener{socket, loopGuard(n.plan.sourceFor(frontend.Addr()))}, nil
}

// ListenUDP implements cloudsim.Network.
func (n *Network) ListenUDP(ctx context.Context, frontend netip.AddrPort) (net.PacketConn, error) {
	if !n.serves(frontend.Addr()) {
		return nil, errNoIPv6
	}
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", frontend.String())
	if err != nil {
		return nil, err
	}
	return looplessPacketConn{socket, loopGuard(n.plan.sourceFor(frontend.Addr()))}, nil
}

var errNoIPv6 = fmt.Errorf("the lab has no IPv6: %w", errors.ErrUnsupported)

// loopGuard is the backend side's address. A machine with no rule for a floating flow routes it back to the frontend,
// which would balance it again without end.
type loopGuard netip.Addr

func (g loopGuard) stops(client net.Addr) bool {
	from, err := netip.ParseAddrPort(client.String())
	return err == nil && from.Addr() == netip.Addr(g)
}

type looplessListener struct {
	net.Listener
	guard loopGuard
}

func (l looplessListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !l.guard.stops(conn.RemoteAddr()) {
			return conn, err
		}
		_ = conn.Close()
	}
}

type looplessPacketConn struct {
	net.PacketConn
	guard loopGuard
}

func (c looplessPacketConn) ReadFrom(p []byte) (int, net.Addr, error) {
	for {
		n, client, err := c.PacketConn.ReadFrom(p)
		if err != nil || !c.guard.stops(client) {
			return n, client, err
		}
	}
}
