package tree

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/tree/convert"
	"github.com/kubenest-io/kubenest/internal/tree/daemonsets"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/internal/tree/nodes"
	"github.com/kubenest-io/kubenest/internal/tree/pods"
	"github.com/kubenest-io/kubenest/internal/tree/services"
	"github.com/kubenest-io/kubenest/internal/tree/volumes"
)

// Parts makes the parts of a run, before the root's manager starts. Members are left in the reverse order.
type Parts func(ctx context.Context, tree *leaf.Tree, options Options) ([]leaf.Part, error)

// AllParts makes those that options ask for.
func AllParts(ctx context.Context, tree *leaf.Tree, options Options) ([]leaf.Part, error) {
	var parts []leaf.Part
	var failure error
	add := func(part leaf.Part, err error) {
		if parts = append(parts, part); failure == nil {
			failure = err
		}
	}

	// The Nodes come first, so that they go last.
	add(nodes.New(tree, nodes.Kubelet{
		Address: corev1.NodeAddress{Type: corev1.NodeAddressType(options.NodeAddressType), Address: options.NodeAddress}, Port: options.ListenPort,
	}))

	add(services.New(ctx, tree, options.Services))

	claims, err := volumes.New(ctx, tree)
	add(claims, err)
	add(daemonsets.New(tree, options.DaemonSetController))

	// steps shape each pod's copy, in this order.
	steps := []leaf.PodStep{convert.Step, claims.Step}
	// The pods come last, so that they go before what they use.
	add(pods.New(ctx, tree, networkOf(options), steps))
	return parts, failure
}

func networkOf(options Options) pods.Network {
	// The copies of Services have their names in the member's DNS.
	if options.Services.MultiCluster {
		options.DNSService = ""
	}
	return pods.Network{
		APIServer:  options.RootAPIServer,
		DNSService: types.NamespacedName{Namespace: options.DNSNamespace, Name: options.DNSService}, DNSDomain: options.DNSDomain,
	}
}
