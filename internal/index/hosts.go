package index

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	hostInUse = "hostInUse"
	// anyHost is the name of no Cluster.
	anyHost = "*"
)

// UsingHost selects the VirtualClusters that have, or may have, something in a host.
func UsingHost(name string) client.ListOption { return client.MatchingFields{hostInUse: name} }

// WantingHost selects the VirtualClusters to which a change in any Cluster may matter.
func WantingHost() client.ListOption { return UsingHost(anyHost) }

func hostsOf(cluster *v1alpha1.VirtualCluster) []string {
	status := &cluster.Status
	hosts := []string{status.Host}
	if record := status.Migration; record != nil && !record.Stage.Ended() {
		hosts = append(hosts, record.From, record.To)
	}
	for _, left := range status.Leftovers {
		hosts = append(hosts, left.Host)
	}
	if pool.WantsHost(cluster) {
		hosts = append(hosts, anyHost)
	}
	return hosts
}
