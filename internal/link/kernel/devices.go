//go:build linux

package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// links are the tunnels, by name.
type links map[string]*netlink.Vxlan

func (n *Network) ownLinks() (links, error) {
	all, err := steady(n.netlink.LinkList)
	if err != nil {
		return nil, fmt.Errorf("list links: %w", err)
	}
	own := links{}
	for _, link := range all {
		if tunnel, is := link.(*netlink.Vxlan); is && tunnel.LinkAttrs.Group == deviceGroup {
			own[tunnel.Name] = tunnel
		}
	}
	return own, nil
}

// keepDevices returns those that are in order.
func (n *Network) keepDevices(devices []v1alpha1.LinkDevice) (links, error) {
	present, err := n.ownLinks()
	if err != nil {
		return nil, err
	}
	for name, link := range present {
		if !slices.ContainsFunc(devices, func(device v1alpha1.LinkDevice) bool { return device.Name == name }) {
			err = errors.Join(err, n.did(n.netlink.LinkDel(link), "delete %s", name))
		}
	}
	kept := links{}
	for _, device := range devices {
		link, failure := n.keepDevice(device, present[device.Name])
		if err = errors.Join(err, failure); failure == nil {
			kept[device.Name] = link
		}
	}
	return kept, err
}

func (n *Network) keepDevice(device v1alpha1.LinkDevice, link *netlink.Vxlan) (*netlink.Vxlan, error) {
	wanted, address, err := n.describe(device)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", device.Name, err)
	}
	if link != nil && (link.VxlanId != wanted.VxlanId || link.Port != wanted.Port || link.VtepDevIndex != wanted.VtepDevIndex || link.Learning ||
		netrange.Address(link.SrcAddr) != netrange.Address(wanted.SrcAddr)) {
		if err := n.did(n.netlink.LinkDel(link), "delete %s", link.Name); err != nil {
			return nil, err
		}
		link = nil
	}
	if link == nil {
		if err = n.netlink.LinkAdd(wanted); errors.Is(err, unix.EEXIST) {
			err = errors.New("another program has a device of this name, or with this identifier and port; if that is Kosmos's ClusterLink, remove it")
		}
		if link, err = wanted, n.did(err, "add %s", wanted.Name); err != nil {
			return nil, err
		}
	}
	if link.MTU != wanted.MTU {
		err = n.did(n.netlink.LinkSetMTU(link, wanted.MTU), "set the MTU of %s to %d", link.Name, wanted.MTU)
	}
	if !bytes.Equal(link.HardwareAddr, wanted.HardwareAddr) {
		err = errors.Join(err, n.did(n.netlink.LinkSetHardwareAddr(link, wanted.HardwareAddr), "set the hardware address of %s", link.Name))
	}
	if link.Flags&net.FlagUp == 0 {
		err = errors.Join(err, n.did(n.netlink.LinkSetUp(link), "set %s up, on the UDP port %d", link.Name, link.Port))
	}
	return link, errors.Join(err, n.keepAddress(link, address))
}

func (n *Network) describe(device v1alpha1.LinkDevice) (*netlink.Vxlan, netip.Prefix, error) {
	address, addressErr := netip.ParsePrefix(device.Addr)
	mac, macErr := net.ParseMAC(device.MAC)
	local, localErr := netip.ParseAddr(device.Local)
	if err := errors.Join(addressErr, macErr, localErr); err != nil {
		return nil, address, err
	}
	link := &netlink.Vxlan{LinkAttrs: netlink.NewLinkAttrs(), VxlanId: int(device.ID), Port: int(device.Port), UDPCSum: true}
	link.Name, link.MTU, link.HardwareAddr, link.LinkAttrs.Group = device.Name, int(device.MTU), mac, deviceGroup
	if device.BindDev != "" {
		under, err := n.netlink.LinkByName(device.BindDev)
		if err != nil {
			return nil, address, fmt.Errorf("find the interface %s: %w", device.BindDev, err)
		}
		link.VtepDevIndex = under.Attrs().Index
	}
	// A cloud may keep a machine's public IPv4 address outside the machine.
	holder, err := n.holderOf(local)
	if holder != 0 || local.Is6() {
		link.SrcAddr = local.AsSlice()
	}
	return link, address, err
}

// holderOf returns the index of the interface that has address, or zero.
func (n *Network) holderOf(address netip.Addr) (int, error) {
	all, err := steady(func() ([]netlink.Addr, error) { return n.netlink.AddrList(nil, netrange.Family(address)) })
	if i := slices.IndexFunc(all, func(held netlink.Addr) bool { return netrange.Address(held.IP) == address }); i >= 0 {
		return all[i].LinkIndex, nil
	}
	return 0, err
}

func (n *Network) keepAddress(link netlink.Link, wanted netip.Prefix) error {
	present, err := steady(func() ([]netlink.Addr, error) { return n.netlink.AddrList(link, netlink.FAMILY_ALL) })
	if err != nil {
		return fmt.Errorf("list addresses: %w", err)
	}
	name := link.Attrs().Name
	// The new one comes first, since a device that loses its last address loses its routes.
	if !slices.ContainsFunc(present, func(held netlink.Addr) bool { return netrange.Prefix(held.IPNet) == wanted }) {
		err = n.did(n.netlink.AddrAdd(link, &netlink.Addr{IPNet: netrange.IPNet(wanted), Flags: unix.IFA_F_NODAD | unix.IFA_F_NOPREFIXROUTE}), "add %s to %s", wanted, name)
	}
	for _, held := range present {
		if netrange.Prefix(held.IPNet) != wanted && !held.IP.IsLinkLocalUnicast() {
			err = errors.Join(err, n.did(n.netlink.AddrDel(link, &held), "delete %s from %s", held.IPNet, name))
		}
	}
	return err
}

// InterfaceMTU returns the least MTU of the interfaces that the tunnels leave by, or zero if there are none.
func (n *Network) InterfaceMTU(spec v1alpha1.NodeConfigSpec) (least int) {
	for _, device := range spec.Devices {
		// What cannot be found here fails in Apply.
		if link, err := n.interfaceOf(device, spec.FDBs); err == nil && (least == 0 || link.Attrs().MTU < least) {
			least = link.Attrs().MTU
		}
	}
	return least
}

func (n *Network) interfaceOf(device v1alpha1.LinkDevice, peers []v1alpha1.LinkNeighbour) (netlink.Link, error) {
	if device.BindDev != "" {
		return n.netlink.LinkByName(device.BindDev)
	}
	peer := slices.IndexFunc(peers, func(peer v1alpha1.LinkNeighbour) bool { return peer.Dev == device.Name })
	if peer < 0 {
		return nil, errors.New("no peer")
	}
	routes, err := n.netlink.RouteGet(net.ParseIP(peers[peer].IP))
	if err != nil || len(routes) == 0 {
		return nil, errors.Join(errors.New("no route"), err)
	}
	return n.netlink.LinkByIndex(routes[0].LinkIndex)
}
