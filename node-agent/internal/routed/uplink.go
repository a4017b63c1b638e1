package routed

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/internal/netrange"
)

var errNoRoute = errors.New("the machine has no route")

// uplink returns the link of the default route in a netlink family, or without one, of the widest route.
func uplink(family int) (netlink.Link, error) {
	routes, err := netlink.RouteList(nil, family)
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	slices.SortStableFunc(routes, func(a, b netlink.Route) int { return netrange.Prefix(a.Dst).Bits() - netrange.Prefix(b.Dst).Bits() })
	for _, route := range routes {
		if to := netrange.Prefix(route.Dst).Addr(); to.IsLinkLocalUnicast() || to.IsMulticast() {
			continue // Every link has these.
		}
		index := route.LinkIndex
		if len(route.MultiPath) > 0 {
			index = route.MultiPath[0].LinkIndex
		}
		if link, err := netlink.LinkByIndex(index); err == nil && link.Attrs().Name != Bridge && link.Attrs().Name != "lo" {
			return link, nil
		}
	}
	return nil, errNoRoute
}

// Addresses returns the lasting addresses of the machine's uplink, at which other machines can reach its pods.
func Addresses() ([]netip.Addr, error) {
	link, err := uplink(netlink.FAMILY_ALL)
	if errors.Is(err, errNoRoute) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	present, err := netlink.AddrList(link, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	// For IPv4, the first of these flags marks a secondary address.
	const passing = unix.IFA_F_TEMPORARY | unix.IFA_F_DEPRECATED | unix.IFA_F_DADFAILED
	var addresses []netip.Addr
	for _, address := range present {
		if addr := netrange.Prefix(address.IPNet).Addr(); addr.IsGlobalUnicast() && address.Flags&passing == 0 {
			addresses = append(addresses, addr)
		}
	}
	return addresses, nil
}
