package netclean

import (
	"context"
	"strings"

	"github.com/vishvananda/netns"

	"github.com/kubenest-io/kubenest/internal/link/kernel"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// findClusterLink finds the tunnels to other clusters, which their agent leaves in place when it ends.
func findClusterLink(context.Context) ([]leftover, error) {
	network, err := kernel.Open(netns.None())
	if err != nil {
		return nil, err
	}
	defer network.Close()
	traces, err := network.Traces()
	if len(traces) == 0 {
		return nil, err
	}
	return []leftover{{"ClusterLink's " + strings.Join(traces, ", "), removeClusterLink}}, err
}

func removeClusterLink() error {
	network, err := kernel.Open(netns.None())
	if err != nil {
		return err
	}
	defer network.Close()
	_, err = network.Apply(v1alpha1.NodeConfigSpec{})
	return err
}
