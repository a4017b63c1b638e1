// Package addresses looks after the IP addresses that a machine has only for its tenant.
package addresses

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

const recordVersion = 1

// Set is a tenant's addresses, of which either may be absent.
type Set struct {
	// LocalDNS belongs on the loopback device.
	LocalDNS netip.Addr `json:"localDNS,omitzero"`
	// VirtualIP is the tenant's to put on any device.
	VirtualIP netip.Addr `json:"virtualIP,omitzero"`
}

// Keep gives the machine the address for DNS, and takes away those that the tenant no longer has. The file at
// record remembers which it had.
func Keep(record string, wanted Set) error {
	held, err := durable.Load[Set](record, recordVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return fmt.Errorf("find the loopback device: %w", err)
	}
	if held != wanted {
		if err := errors.Join(retire(held.LocalDNS, wanted.LocalDNS, loopback), retire(held.VirtualIP, wanted.VirtualIP, nil)); err != nil {
			return err
		}
		if err := durable.Save(record, recordVersion, wanted); err != nil {
			return err
		}
	}
	if !wanted.LocalDNS.IsValid() {
		return nil
	}
	// The scope keeps the machine from sending with this address.
	err = netlink.AddrAdd(loopback, &netlink.Addr{IPNet: netlink.NewIPNet(wanted.LocalDNS.AsSlice()), Scope: unix.RT_SCOPE_HOST, Flags: unix.IFA_F_NODAD})
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("put %s on the loopback device: %w", wanted.LocalDNS, err)
	}
	return nil
}

// Release takes away what Keep was told of, and virtualIP, which the tenant may have used before Keep was.
func Release(record string, virtualIP netip.Addr) error {
	if err := errors.Join(Keep(record, Set{}), retire(virtualIP, netip.Addr{}, nil)); err != nil {
		return err
	}
	return durable.Remove(record)
}

// retire removes old from link, or from every link if that is nil, unless it is its own successor.
func retire(old, successor netip.Addr, link netlink.Link) error {
	if !old.IsValid() || old == successor {
		return nil
	}
	present, err := netlink.AddrList(link, netlink.FAMILY_ALL)
	if err != nil {
		return fmt.Errorf("list addresses: %w", err)
	}
	for _, address := range present {
		if !address.IP.Equal(net.IP(old.AsSlice())) {
			continue
		}
		holder := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: address.LinkIndex}}
		err := netlink.AddrDel(holder, &netlink.Addr{IPNet: address.IPNet, Peer: address.Peer})
		if err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("remove the address %s: %w", old, err)
		}
	}
	return nil
}
