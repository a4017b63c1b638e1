package globalnode

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

func (p *pass) ensureRoutes(ctx context.Context, guest borrower, own *corev1.Node) error {
	if !guest.Network.Routed || guest.Cloud.Routes() {
		return nil
	}
	var nodes corev1.NodeList
	if err := guest.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	routes := routesTo(hostnode.WithoutLeaves(nodes.Items), own, guest.Network)
	if agentapi.RoutesDigest(routes) == p.link.Status.Routes {
		return nil
	}
	_, err := order(ctx, "route to the other machines", p.link.SetRoutes, agentapi.RoutesRequest{Epoch: p.link.Status.Epoch, Routes: routes})
	return err
}

// routesTo returns the routes from own to the pods of the other nodes. It leaves out what the agent would refuse,
// so that one odd Node does not cut the rest off.
func routesTo(nodes []corev1.Node, own *corev1.Node, network tenant.Network) []agentapi.Route {
	slices.SortFunc(nodes, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	ownRanges, routed := podRanges(own, network), map[netip.Prefix]bool{}
	var routes []agentapi.Route
	for i := range nodes {
		addresses := hostnode.Addresses(nodes[i].Status.Addresses, corev1.NodeInternalIP)
		for _, prefix := range podRanges(&nodes[i], network) {
			via, found := hostnode.OfFamily(addresses, prefix.Addr())
			if found && via.IsGlobalUnicast() && !routed[prefix] && !slices.ContainsFunc(ownRanges, prefix.Overlaps) {
				routes, routed[prefix] = append(routes, agentapi.Route{To: prefix, Via: via}), true
			}
		}
	}
	return routes
}

// podRanges returns those of node's pod ranges that are the tenant's to give. Its admin can write anything there.
func podRanges(node *corev1.Node, network tenant.Network) []netip.Prefix {
	var ranges []netip.Prefix
	for _, text := range node.Spec.PodCIDRs {
		prefix, err := netip.ParsePrefix(text)
		if err == nil && netrange.Within(prefix, network.Pods...) {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}
