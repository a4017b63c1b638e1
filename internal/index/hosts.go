package index

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	status, choice := &cluster.Status, cluster.Spec.Host
	hosts := []string{status.Host}
	if record := status.Migration; record != nil && !record.Stage.Ended() {
		hosts = append(hosts, record.From, record.To)
	}
	for _, left := range status.Leftovers {
		hosts = append(hosts, left.Host)
	}
	if status.Pinned == nil || choice != (v1alpha1.HostChoice{}) && !equality.Semantic.DeepEqual(status.HostChosenFor, &choice) {
		hosts = append(hosts, anyHost)
	}
	return hosts
}
