package netclean

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubenest-io/kubenest/node-agent/internal/routed"
)

var clusterLink = regexp.MustCompile(`^(` + routed.Bridge + `|cni0|cbr0|kube-(ipvs0|bridge|dummy-if)|nodelocaldns|weave` +
	`|flannel(0|(-v6)?\.\d+|-wg(-v6)?)|cali[0-9a-f]{11}|vxlan(-v6)?\.calico|wireguard\.cali|wg-v6\.cali` +
	`|cilium_\w+|lxc_health|lxc[0-9a-f]{12})$`)

// calicoProtocol marks the routes that Calico's Felix writes.
const calicoProtocol netlink.RouteProtocol = 80

// clusterLinks returns the cluster's links, and the veths on its bridges.
func clusterLinks() ([]netlink.Link, error) {
	links, err := netlink.LinkList()
	if err != nil {
		return nil, fmt.Errorf("list links: %w", err)
	}
	var found []netlink.Link
	for _, link := range links {
		if !clusterLink.MatchString(link.Attrs().Name) {
			continue
		}
		ports := slices.DeleteFunc(slices.Clone(links), func(port netlink.Link) bool { return port.Attrs().MasterIndex != link.Attrs().Index })
		// A bridge with any other port carries the owner's traffic, whatever its name.
		if !slices.ContainsFunc(ports, func(port netlink.Link) bool { return port.Type() != "veth" }) {
			found = append(append(found, ports...), link)
		}
	}
	return found, nil
}

func findLinks(context.Context) ([]leftover, error) {
	links, err := clusterLinks()
	found := make([]leftover, len(links))
	for i, link := range links {
		found[i] = leftover{"link " + link.Attrs().Name, func() error { return unless(netlink.LinkDel(link), unix.ENODEV) }}
	}
	return found, err
}

func findRoutes(context.Context) ([]leftover, error) {
	routes, err := netlink.RouteList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	var found []leftover
	for _, route := range routes {
		if route.Protocol == routed.Protocol || route.Protocol == calicoProtocol {
			route.Flags = 0 // The kernel reports flags, such as linkdown, that it does not accept.
			found = append(found, leftover{"route to " + route.Dst.String(), func() error { return unless(netlink.RouteDel(&route), unix.ESRCH) }})
		}
	}
	return found, nil
}

func unless(err error, gone unix.Errno) error {
	if errors.Is(err, gone) {
		return nil
	}
	return err
}
