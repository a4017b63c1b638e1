//go:build linux

// Package cloudnet puts a simulated cloud's balancers and routes into the lab's network.
//
// Frontends are addresses of the gateway. Connections to backends leave from a second namespace on the bridge, the
// backend side. There a frontend's address is not local, so a packet for it can be handed to a machine.
package cloudnet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

// Network is a cloudsim.Network for a process in the lab's network, as under `bin/lab run`.
type Network struct {
	plan   plan
	bridge netlink.Link
	family network.Family
	lock   net.Listener
	side   *backendSide

	mu      sync.Mutex
	claimed map[netip.Addr]bool
	routes  map[netip.Prefix]netip.Addr
	closed  bool
}

var _ cloudsim.Network = (*Network)(nil)

// New opens the network of the cloud "alibaba" or "azure". A lab has room for one of each.
func New(cloud string) (*Network, error) {
	plan, known := plans[cloud]
	if !known {
		return nil, fmt.Errorf("%q is not a simulated cloud: choose %s", cloud, strings.Join(slices.Sorted(maps.Keys(plans)), " or "))
	}
	bridge, err := network.Bridge()
	if err != nil {
		return nil, err
	}
	n := &Network{plan: plan, bridge: bridge, family: network.IPv4, claimed: map[netip.Addr]bool{}, routes: map[netip.Prefix]netip.Addr{}}
	addresses, err := n.bridgeAddresses()
	if err != nil {
		return nil, err
	}
	if slices.Contains(addresses, network.V6.Gateway.Addr()) {
		n.family = network.Dual
	}
	// An abstract socket's name belongs to the network namespace, and is free again when its process dies.
	if n.lock, err = new(net.ListenConfig).Listen(context.Background(), "unix", "@cloudnet-"+cloud); err != nil {
		return nil, fmt.Errorf("this lab already has a simulator of %s, which must end first: %w", cloud, err)
	}
	if err := n.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("wiring %s into the lab: %w", cloud, err), n.Close())
	}
	return n, nil
}

func (n *Network) open() (err error) {
	// A simulator that was killed has left its addresses and routes.
	if err := n.sweep(); err != nil {
		return err
	}
	if n.side, err = newBackendSide(n.plan, n.family); err != nil {
		return err
	}
	return netlink.RouteAdd(n.route(single(n.plan.probeSource), n.plan.sourceFor(n.plan.probeSource)))
}

// APIAddress is a free port of the gateway, which machines and pods reach, for cloudsim.Options.Listen.
func (n *Network) APIAddress() netip.AddrPort {
	return netip.AddrPortFrom(network.V4.Gateway.Addr(), 0)
}

// Ranges implements cloudsim.Network.
func (n *Network) Ranges() cloudsim.Ranges { return n.plan.ranges }

// serves is false for IPv6 in a lab without it.
func (n *Network) serves(address netip.Addr) bool { return address.Is4() || n.family.HasIPv6() }

// Close removes the frontends' addresses, the routes and the backend side.
func (n *Network) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil
	}
	n.closed = true
	err := n.sweep()
	if n.side != nil {
		err = errors.Join(err, n.side.close())
	}
	return errors.Join(err, n.lock.Close())
}

// sweep removes from the gateway whatever is the cloud's.
func (n *Network) sweep() error {
	addresses, addressErr := n.bridgeAddresses()
	routes, routeErr := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Protocol: n.plan.routeProtocol()}, netlink.RT_FILTER_PROTOCOL)
	err := errors.Join(addressErr, routeErr)
	for _, address := range addresses {
		if n.plan.isFrontend(address) {
			err = errors.Join(err, netlink.AddrDel(n.bridge, frontendAddress(address)))
		}
	}
	for _, route := range routes {
		err = errors.Join(err, netlink.RouteDel(&route))
	}
	return errors.Join(err, network.Disconnect(n.plan.number))
}

func (n *Network) bridgeAddresses() ([]netip.Addr, error) {
	list, err := netlink.AddrList(n.bridge, netlink.FAMILY_ALL)
	for errors.Is(err, netlink.ErrDumpInterrupted) { // The other cloud has changed an address.
		list, err = netlink.AddrList(n.bridge, netlink.FAMILY_ALL)
	}
	addresses := make([]netip.Addr, len(list))
	for i, entry := range list {
		address, _ := netip.AddrFromSlice(entry.IP)
		addresses[i] = address.Unmap()
	}
	return addresses, err
}
