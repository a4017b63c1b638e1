package cloudsim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// Network is where a cloud's frontends and machines are. Its methods may be called at once.
type Network interface {
	Ranges() Ranges
	// Claim makes an address a frontend's. It fails with ErrAddressInUse if it is taken.
	Claim(netip.Addr) error
	// Release gives an address back. One that is not claimed is no error.
	Release(netip.Addr) error

	// ListenTCP and ListenUDP open a frontend. They fail with errors.ErrUnsupported for an address that this network
	// can allocate but not serve.
	ListenTCP(context.Context, netip.AddrPort) (net.Listener, error)
	ListenUDP(context.Context, netip.AddrPort) (net.PacketConn, error)
	// Dial opens the backend's half of a flow.
	Dial(context.Context, Flow) (net.Conn, error)
	// Probe connects to a backend from the address that health checks come from.
	Probe(ctx context.Context, protocol Protocol, backend netip.AddrPort) (net.Conn, error)

	// SetRoutes replaces the routes of the machines' subnet.
	SetRoutes([]Route) error
}

// Ranges are a network's addresses.
type Ranges struct {
	IPv4, IPv6 FamilyRanges
}

// FamilyRanges are a network's addresses of one family.
type FamilyRanges struct {
	// Subnet holds the machines, and Private.
	Subnet netip.Prefix
	// Private and Public are for frontends.
	Private, Public netip.Prefix
}

// Flow is a client's connection on its way to a backend.
type Flow struct {
	Protocol          Protocol
	Frontend, Backend netip.AddrPort
	// Floating has packets reach the backend's machine addressed to the frontend's address, and the backend's port.
	Floating bool
}

// Route sends a range to a machine.
type Route struct {
	Destination netip.Prefix
	NextHop     netip.Addr
}

var (
	// ErrAddressInUse is the error of claiming an address twice.
	ErrAddressInUse = errors.New("the address is in use")
	// ErrRangeFull is the error of allocating from a range with no free address.
	ErrRangeFull = errors.New("no address is free")
)

// Allocate claims the lowest free address of a range, other than its first.
func Allocate(network Network, from netip.Prefix) (netip.Addr, error) {
	for address := from.Masked().Addr().Next(); from.Contains(address); address = address.Next() {
		switch err := network.Claim(address); {
		case err == nil:
			return address, nil
		case !errors.Is(err, ErrAddressInUse):
			return netip.Addr{}, err
		}
	}
	return netip.Addr{}, fmt.Errorf("%w in %s", ErrRangeFull, from)
}
