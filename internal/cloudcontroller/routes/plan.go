package routes

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/netrange"
)

// plan returns the routes that these Nodes may have, and why a Node does not get all that it asks for.
func plan(state *live.State, nodes []*corev1.Node) (routes []cloud.Route, refusals map[string]error) {
	refusals = map[string]error{}
	for _, node := range slices.SortedFunc(slices.Values(nodes), byAge) {
		for _, cidr := range node.Spec.PodCIDRs {
			if destination, err := admit(state, node, cidr, routes); err != nil {
				refusals[node.Name] = errors.Join(refusals[node.Name], err)
			} else {
				routes = append(routes, cloud.Route{Node: state.Node(node), Destination: destination})
			}
		}
	}
	return routes, refusals
}

func admit(state *live.State, node *corev1.Node, cidr string, taken []cloud.Route) (netip.Prefix, error) {
	if _, known := state.Machine(node); !known {
		return netip.Prefix{}, cloud.Refuse("%s gets no route, since the Node is none of the cluster's machines", cidr)
	}
	destination, err := netip.ParsePrefix(cidr)
	if err != nil {
		return netip.Prefix{}, cloud.Refuse("%q is not a range of addresses", cidr)
	}
	destination = destination.Masked()
	if !netrange.Within(destination, state.Cluster.PodCIDRs...) {
		return netip.Prefix{}, cloud.Refuse("%s is outside the cluster's pod ranges %s", destination, state.Cluster.PodCIDRs)
	}
	for _, route := range taken {
		if route.Destination.Overlaps(destination) {
			return netip.Prefix{}, cloud.Refuse("%s overlaps %s of the older Node %s", destination, route.Destination, route.Node.Name)
		}
	}
	return destination, nil
}

func byAge(a, b *corev1.Node) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}
