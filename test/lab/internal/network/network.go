//go:build linux

// Package network wires the lab's machines to one bridge, in a network namespace with no way out.
// Labs do not see each other, so all of them use the same addresses.
package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

const (
	// Gateway is the bridge's address, and that of every program run in the lab's network.
	Gateway = "198.18.0.1"
	// Registry is where the lab's image registry listens, over plain HTTP.
	Registry = Gateway + ":5000"

	bridgeName = "br0"
	subnetBits = 24
)

// Address returns the address of the machine with a number, counted from 1.
func Address(number int) netip.Addr { return netip.AddrFrom4([4]byte{198, 18, 0, byte(10 + number)}) }

// PodRange returns the addresses of host-cluster pods on the machine with a number.
func PodRange(number int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, byte(number), 0}), subnetBits)
}

// CreateBridge sets up the lab's side in the caller's network namespace.
func CreateBridge(machines int) error {
	here := &netlink.Handle{}
	// Without an address of its own, a bridge changes it as machines come and go.
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name, bridge.HardwareAddr = bridgeName, hardwareAddress(0)
	if err := here.LinkAdd(bridge); err != nil {
		return fmt.Errorf("creating a bridge: %w", err)
	}
	if err := configure(here, bridgeName, netip.MustParseAddr(Gateway), podRoutes(0, machines)); err != nil {
		return err
	}
	// As a router with no rate limit it answers every packet for the outside with "unreachable", so nothing times out.
	return errors.Join(
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o644),
		os.WriteFile("/proc/sys/net/ipv4/icmp_ratemask", []byte("0"), 0o644),
	)
}

// Connect gives the network namespace of a process the interface, address and routes of a machine.
func Connect(pid, number, machines int) error {
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return err
	}
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()

	port := netlink.NewLinkAttrs()
	port.Name, port.MasterIndex, port.Flags = portName(number), bridge.Attrs().Index, net.FlagUp
	cable := netlink.NewVeth(port)
	cable.PeerName, cable.PeerNamespace, cable.PeerHardwareAddr = "eth0", netlink.NsFd(namespace), hardwareAddress(number)
	if err := netlink.LinkAdd(cable); err != nil {
		return fmt.Errorf("creating a veth pair: %w", err)
	}
	inside, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer inside.Close()
	routes := append(podRoutes(number, machines), netlink.Route{Gw: net.ParseIP(Gateway)})
	return configure(inside, cable.PeerName, Address(number), routes)
}

// Disconnect removes a machine's interface, which the kernel would keep for a while after the machine's end.
func Disconnect(number int) error {
	port, err := netlink.LinkByName(portName(number))
	if err == nil {
		err = netlink.LinkDel(port)
	}
	if errors.As(err, &netlink.LinkNotFoundError{}) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return err
}

func configure(handle *netlink.Handle, device string, address netip.Addr, routes []netlink.Route) error {
	loopback, err := handle.LinkByName("lo")
	if err != nil {
		return err
	}
	link, err := handle.LinkByName(device)
	if err != nil {
		return err
	}
	err = errors.Join(
		handle.LinkSetUp(loopback),
		handle.AddrAdd(link, &netlink.Addr{IPNet: subnet(address)}),
		handle.LinkSetUp(link),
	)
	for _, route := range routes {
		err = errors.Join(err, handle.RouteAdd(&route))
	}
	if err != nil {
		return fmt.Errorf("configuring %s: %w", device, err)
	}
	return nil
}

func podRoutes(own, machines int) []netlink.Route {
	var routes []netlink.Route
	for number := 1; number <= machines; number++ {
		if number != own {
			routes = append(routes, netlink.Route{Dst: subnet(PodRange(number).Addr()), Gw: Address(number).AsSlice()})
		}
	}
	return routes
}

func subnet(address netip.Addr) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(subnetBits, 32)}
}

func portName(number int) string { return fmt.Sprintf("port%d", number) }

// hardwareAddress is fixed, so that neighbours still reach a machine after its reboot.
func hardwareAddress(number int) net.HardwareAddr {
	return net.HardwareAddr{0x02, 0, 198, 18, 0, byte(number)}
}

// Dial connects from the network namespace of a process. The address must need no name look-up.
func Dial(ctx context.Context, pid int, network, address string) (net.Conn, error) {
	target, err := netns.GetFromPid(pid)
	if err != nil {
		return nil, err
	}
	defer target.Close()

	runtime.LockOSThread()
	home, err := netns.Get()
	if err == nil {
		defer home.Close()
		err = netns.Set(target)
	}
	if err != nil {
		runtime.UnlockOSThread()
		return nil, fmt.Errorf("entering the lab's network: %w", err)
	}
	defer func() {
		// A thread that cannot return stays locked, and ends with its goroutine.
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
	}()
	return (&net.Dialer{}).DialContext(ctx, network, address)
}
