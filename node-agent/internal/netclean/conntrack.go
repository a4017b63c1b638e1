package netclean

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/internal/netrange"
)

// clusterFlows picks the tracked connections that would misdirect the next cluster's traffic.
type clusterFlows struct {
	pods  []netip.Prefix
	local []netip.Addr
}

// MatchConntrackFlow implements netlink.CustomConntrackFilter.
func (c clusterFlows) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	source, destination, answerer := netrange.Address(flow.Forward.SrcIP), netrange.Address(flow.Forward.DstIP), netrange.Address(flow.Reverse.SrcIP)
	ofPod := slices.ContainsFunc(c.pods, func(pods netip.Prefix) bool {
		return pods.Contains(source) || pods.Contains(destination) || pods.Contains(answerer)
	})
	toService := destination != answerer && slices.Contains(c.local, source) && !slices.Contains(c.local, destination)
	return ofPod || toService
}

func forgetConnections(podRanges []netip.Prefix) error {
	links, err := clusterLinks()
	if err != nil {
		return err
	}
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return fmt.Errorf("list addresses: %w", err)
	}
	flows := clusterFlows{pods: slices.Clone(podRanges)}
	for _, address := range addresses {
		link := slices.IndexFunc(links, func(link netlink.Link) bool { return link.Attrs().Index == address.LinkIndex })
		if link < 0 {
			flows.local = append(flows.local, netrange.Address(address.IP))
		} else if links[link].Type() == "bridge" && address.IP.IsGlobalUnicast() {
			flows.pods = append(flows.pods, netrange.Prefix(address.IPNet))
		}
	}
	for _, family := range []netlink.InetFamily{netlink.FAMILY_V4, netlink.FAMILY_V6} {
		if _, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, family, flows); err != nil {
			return fmt.Errorf("delete tracked connections: %w", err)
		}
	}
	return nil
}
