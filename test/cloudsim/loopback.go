package cloudsim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Loopback is a Network that needs no root: one 127.x.0.0/16, which no other Loopback on the machine has.
//
// It reaches nothing but loopback addresses, so IPv6 frontends are allocated and not served, and backends elsewhere
// never answer. A floating flow arrives at the backend's own address. Routes are only remembered.
type Loopback struct {
	block byte
	lock  net.PacketConn

	mu       sync.Mutex
	claimed  map[netip.Addr]bool
	lastHost netip.Addr
	routes   []Route
}

const (
	// The low blocks are left to addresses that people and other tests write out.
	firstBlock, blocks = 16, 239
	// Whoever has this UDP port of a block's first address has the block. The kernel frees it when a test dies.
	lockPort = 19418
)

// NewLoopback reserves a block of addresses until Close.
func NewLoopback() (*Loopback, error) {
	var err error
	for _, i := range rand.Perm(blocks) {
		l := &Loopback{block: byte(firstBlock + i), claimed: map[netip.Addr]bool{}}
		l.lastHost = l.address(0, 10)
		if l.lock, err = l.ListenUDP(context.Background(), netip.AddrPortFrom(l.address(0, 1), lockPort)); err == nil {
			return l, nil
		}
	}
	return nil, fmt.Errorf("reserving one of %d blocks of loopback addresses: %w", blocks, err)
}

func (l *Loopback) address(third, fourth byte) netip.Addr {
	return netip.AddrFrom4([4]byte{127, l.block, third, fourth})
}

// Ranges implements Network.
func (l *Loopback) Ranges() Ranges {
	return Ranges{
		IPv4: FamilyRanges{
			Subnet:  netip.PrefixFrom(l.address(0, 0), 19),
			Private: netip.PrefixFrom(l.address(16, 0), 20),
			Public:  netip.PrefixFrom(l.address(128, 0), 20),
		},
		IPv6: FamilyRanges{
			Subnet:  netip.MustParsePrefix(fmt.Sprintf("fd00:127:%d::/64", l.block)),
			Private: netip.MustParsePrefix(fmt.Sprintf("fd00:127:%d::1:0/112", l.block)),
			Public:  netip.MustParsePrefix(fmt.Sprintf("2001:db8:%d::/112", l.block)),
		},
	}
}

// NewHost returns an unused address in the subnet, for a machine or a client beside the machines.
func (l *Loopback) NewHost() netip.Addr {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastHost = l.lastHost.Next()
	return l.lastHost
}

// Outsider returns the nth address outside the subnet, for a client on the Internet.
func (l *Loopback) Outsider(n byte) netip.Addr { return l.address(192, n) }

// ProbeSource is where health checks come from.
func (l *Loopback) ProbeSource() netip.Addr { return l.address(255, 1) }

// Claim implements Network.
func (l *Loopback) Claim(address netip.Addr) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.claimed[address] {
		return fmt.Errorf("claiming %s: %w", address, ErrAddressInUse)
	}
	l.claimed[address] = true
	return nil
}

// Release implements Network.
func (l *Loopback) Release(address netip.Addr) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.claimed, address)
	return nil
}

// ListenTCP implements Network.
func (l *Loopback) ListenTCP(ctx context.Context, frontend netip.AddrPort) (net.Listener, error) {
	if err := onLoopback(frontend); err != nil {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", frontend.String())
}

// ListenUDP implements Network.
func (l *Loopback) ListenUDP(ctx context.Context, frontend netip.AddrPort) (net.PacketConn, error) {
	if err := onLoopback(frontend); err != nil {
		return nil, err
	}
	return new(net.ListenConfig).ListenPacket(ctx, "udp", frontend.String())
}

// Dial implements Network.
func (l *Loopback) Dial(ctx context.Context, flow Flow) (net.Conn, error) {
	return dialLoopback(ctx, flow.Protocol, l.address(255, 2), flow.Backend)
}

// Probe implements Network.
func (l *Loopback) Probe(ctx context.Context, protocol Protocol, backend netip.AddrPort) (net.Conn, error) {
	return dialLoopback(ctx, protocol, l.ProbeSource(), backend)
}

func dialLoopback(ctx context.Context, protocol Protocol, from netip.Addr, to netip.AddrPort) (net.Conn, error) {
	if err := onLoopback(to); err != nil {
		return nil, err
	}
	return protocol.Dialer(from).DialContext(ctx, string(protocol), to.String())
}

func onLoopback(address netip.AddrPort) error {
	if !address.Addr().Is4() || !address.Addr().IsLoopback() {
		return fmt.Errorf("%s is not in 127.0.0.0/8: %w", address.Addr(), errors.ErrUnsupported)
	}
	return nil
}

// SetRoutes implements Network.
func (l *Loopback) SetRoutes(routes []Route) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.routes = slices.Clone(routes)
	return nil
}

// Routes returns what SetRoutes was last given.
func (l *Loopback) Routes() []Route {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.routes)
}

// Close gives the block back.
func (l *Loopback) Close() error {
	if err := l.lock.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
