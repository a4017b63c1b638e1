//go:build linux

// Package network wires the lab's machines to one bridge, in a network namespace with no way out.
// Labs do not see each other, so all of them use the same addresses.
package network

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

const (
	bridgeName = "br0"
	sysctls    = "/proc/sys/net/"
)

// CheckKernel fails if this host cannot run a lab of the family.
func (f Family) CheckKernel() error {
	if _, err := os.Stat(sysctls + "ipv6"); err != nil && f.HasIPv6() {
		return fmt.Errorf("this kernel has IPv6 turned off (%w): start the lab with --ip-family ipv4", err)
	}
	return nil
}

// CreateBridge sets up the lab's side in the caller's network namespace.
func (l Layout) CreateBridge() error {
	if err := l.makeRouter(); err != nil {
		return err
	}
	// Without an address of its own, a bridge changes it as machines come and go.
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name, bridge.HardwareAddr = bridgeName, hardwareAddress(0)
	if err := netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("creating a bridge: %w", err)
	}
	// As a router with no rate limit it answers every packet for the outside with "unreachable", so nothing times out.
	err := set("ipv4/icmp_ratemask", "0")
	if l.Family.HasIPv6() {
		err = errors.Join(err, set("ipv6/icmp/ratemask", "0"))
	}
	return errors.Join(err, l.configure(bridgeName, 0))
}

// Bridge returns the lab's bridge, and fails if the caller is not in a lab's network namespace.
func Bridge() (netlink.Link, error) {
	bridge, err := netlink.LinkByName(bridgeName)
	if errors.As(err, &netlink.LinkNotFoundError{}) || err == nil && !bytes.Equal(bridge.Attrs().HardwareAddr, hardwareAddress(0)) {
		return nil, errors.New("this process is not in a lab's network: start it with `bin/lab run`")
	}
	return bridge, err
}

// Connect gives the network namespace of a process the interface, addresses and routes of a machine.
func (l Layout) Connect(pid, number int) error {
	namespace, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer namespace.Close()
	return l.ConnectNamespace(namespace, number)
}

// ConnectNamespace is Connect for a namespace that has no process.
func (l Layout) ConnectNamespace(namespace netns.NsHandle, number int) error {
	bridge, err := Bridge()
	if err != nil {
		return err
	}
	if err := InNamespace(namespace, l.makeRouter); err != nil {
		return err
	}
	port := netlink.NewLinkAttrs()
	port.Name, port.MasterIndex, port.Flags = portName(number), bridge.Attrs().Index, net.FlagUp
	cable := netlink.NewVeth(port)
	cable.PeerName, cable.PeerNamespace, cable.PeerHardwareAddr = "eth0", netlink.NsFd(namespace), hardwareAddress(number)
	if err := netlink.LinkAdd(cable); err != nil {
		return fmt.Errorf("creating a veth pair: %w", err)
	}
	return InNamespace(namespace, func() error { return l.configure(cable.PeerName, number) })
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

// makeRouter prepares the caller's network namespace, before it has interfaces.
func (l Layout) makeRouter() error {
	err := errors.Join(set("ipv4/ip_forward", "1"), set("ipv4/conf/all/accept_redirects", "0"))
	if !l.Family.HasIPv6() {
		return err
	}
	return errors.Join(err,
		set("ipv6/conf/all/disable_ipv6", "0"),
		set("ipv6/conf/all/forwarding", "1"),
		// The search for duplicates would keep each new address unusable for a second or two.
		set("ipv6/conf/all/accept_dad", "0"),
		set("ipv6/conf/default/accept_dad", "0"),
	)
}

// set changes a setting of the calling thread's network namespace.
func set(name, value string) error { return os.WriteFile(sysctls+name, []byte(value), 0o644) }

// configure gives a device the addresses and routes of a machine, or of the gateway if number is 0.
func (l Layout) configure(device string, number int) error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	link, err := netlink.LinkByName(device)
	if err != nil {
		return err
	}
	err = errors.Join(netlink.LinkSetUp(loopback), netlink.LinkSetUp(link))
	stacks := []Stack{V4}
	if l.Family.HasIPv6() {
		stacks = append(stacks, V6)
	}
	for _, stack := range stacks {
		address := stack.Gateway
		if number > 0 {
			address = netip.PrefixFrom(stack.Address(number), address.Bits())
		}
		err = errors.Join(err, AddAddress(link, netlink.Addr{IPNet: IPNet(address)}))
	}
	for _, route := range l.routes(number) {
		err = errors.Join(err, netlink.RouteAdd(&route))
	}
	if err != nil {
		return fmt.Errorf("configuring %s: %w", device, err)
	}
	return nil
}

// AddAddress gives an address to a link that is up, and returns when it works. Linux finishes adding an IPv6 address in
// the background, even with no search for duplicates.
func AddAddress(link netlink.Link, address netlink.Addr) error {
	if address.IP.To4() != nil {
		return netlink.AddrAdd(link, &address)
	}
	address.Flags |= unix.IFA_F_NODAD
	if err := netlink.AddrAdd(link, &address); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		if routes, err := netlink.RouteGet(address.IP); err == nil && len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL {
			return nil
		}
	}
	return fmt.Errorf("%s has not become a local address", address.IP)
}

func (l Layout) routes(own int) []netlink.Route {
	var routes []netlink.Route
	cluster := l.ClusterOf(own)
	if cluster.Member {
		// The gateway would pass these on.
		for _, stack := range l.Family.Stacks() {
			routes = append(routes, netlink.Route{Dst: IPNet(stack.Pods), Type: unix.RTN_UNREACHABLE})
		}
	}
	for _, stack := range cluster.Stacks {
		for _, number := range cluster.Numbers {
			if number != own {
				routes = append(routes, netlink.Route{Dst: IPNet(stack.PodRange(number)), Gw: stack.Address(number).AsSlice()})
			}
		}
		if own > 0 {
			routes = append(routes, netlink.Route{Dst: IPNet(stack.Everywhere()), Gw: stack.Gateway.Addr().AsSlice()})
		}
	}
	return routes
}

// IPNet converts a prefix for package netlink.
func IPNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func portName(number int) string { return fmt.Sprintf("port%d", number) }

// hardwareAddress is fixed, so that neighbours still reach a machine after its reboot.
func hardwareAddress(number int) net.HardwareAddr {
	return net.HardwareAddr{0x02, 0, 198, 18, 0, byte(number)}
}
