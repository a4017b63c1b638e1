//go:build linux

package kernel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type neighbour struct {
	address netip.Addr
	mac     string
}

func (n *Network) keepNeighbours(tunnels links, spec v1alpha1.NodeConfigSpec) (err error) {
	for _, link := range tunnels {
		err = errors.Join(err,
			n.keepEntries(link, "forwarding", netlink.Neigh{Family: unix.AF_BRIDGE, Flags: netlink.NTF_SELF}, spec.FDBs),
			n.keepEntries(link, "neighbour", netlink.Neigh{}, spec.ARPs))
	}
	return err
}

func (n *Network) keepEntries(link *netlink.Vxlan, kind string, like netlink.Neigh, entries []v1alpha1.LinkNeighbour) error {
	present, err := steady(func() ([]netlink.Neigh, error) { return n.netlink.NeighList(link.Index, like.Family) })
	if err != nil {
		return fmt.Errorf("list the %s entries of %s: %w", kind, link.Name, err)
	}
	missing := map[neighbour]net.HardwareAddr{}
	for _, entry := range entries {
		if entry.Dev != link.Name {
			continue
		}
		address, addressErr := netip.ParseAddr(entry.IP)
		mac, macErr := net.ParseMAC(entry.MAC)
		if err := errors.Join(addressErr, macErr); err != nil {
			return err
		}
		missing[neighbour{address, mac.String()}] = mac
	}
	for _, entry := range present {
		key := neighbour{netrange.Address(entry.IP), entry.HardwareAddr.String()}
		switch _, wanted := missing[key]; {
		case entry.State&netlink.NUD_PERMANENT == 0: // The kernel's own, as for multicast.
		case wanted:
			delete(missing, key)
		default:
			err = errors.Join(err, n.did(n.netlink.NeighDel(&entry), "delete the %s entry for %s", kind, key.address))
		}
	}
	for key, mac := range missing {
		entry := like
		entry.LinkIndex, entry.State, entry.IP, entry.HardwareAddr = link.Index, netlink.NUD_PERMANENT, key.address.AsSlice(), mac
		err = errors.Join(err, n.did(n.netlink.NeighSet(&entry), "add the %s entry for %s", kind, key.address))
	}
	return err
}
