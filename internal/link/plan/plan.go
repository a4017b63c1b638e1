// Package plan turns clusters and their nodes into each node's devices, routes, neighbour entries and filter rules.
// It is pure.
package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// MaxPeers is how many nodes of other clusters one node may have tunnels to, which keeps its NodeConfig below 1 MiB.
const MaxPeers = 1000

// Cluster is one that is to be linked.
type Cluster struct {
	Name    string
	Options v1alpha1.ClusterLinkOptions
	// Status has its ranges, and the last election.
	Status v1alpha1.ClusterLinkStatus
	Nodes  []Node
}

// Node is a ClusterNode, and what its agent has reported.
type Node struct {
	*v1alpha1.ClusterNode
	Report v1alpha1.NodeConfigStatus
}

// Outcome is what has become of a Cluster.
type Outcome struct {
	// Status has the new election.
	Status v1alpha1.ClusterLinkStatus
	// Refusal keeps the whole cluster out.
	Refusal *condition.Obstacle
	// LeftOut says which of its nodes have no tunnels, and why.
	LeftOut []string
	// Peers are the clusters that it reaches, and Families the IP families in which it may.
	Peers, Families []string
}

// Plan is the link. Its specs share memory, and must not be changed.
type Plan struct {
	Clusters map[string]Outcome
	// Configs are by the name of the ClusterNode. A node that is to have nothing has none.
	Configs map[string]v1alpha1.NodeConfigSpec
}

// Compute links the clusters. Of two that cannot be linked with each other, the later one is refused.
func Compute(clusters []Cluster) Plan {
	plan := Plan{Clusters: map[string]Outcome{}, Configs: map[string]v1alpha1.NodeConfigSpec{}}
	var linked mesh
	for _, cluster := range clusters {
		site, refusal := linked.admit(cluster)
		if refusal != nil {
			cluster.Status.Gateway, cluster.Status.Standby = "", ""
			plan.Clusters[cluster.Name] = Outcome{Status: cluster.Status, Refusal: refusal}
			continue
		}
		linked = append(linked, site)
	}
	mtu := linked.mtu()
	for _, site := range linked {
		outcome := Outcome{Status: site.status, LeftOut: site.leftOut}
		for _, family := range site.families {
			outcome.Families = append(outcome.Families, family.String())
		}
		for _, other := range linked {
			if other != site && len(site.shared(other)) > 0 {
				outcome.Peers = append(outcome.Peers, other.name)
			}
		}
		slices.Sort(outcome.Peers)
		plan.Clusters[site.name] = outcome
		site.configure(linked, mtu, plan.Configs)
	}
	return plan
}

// mesh holds the clusters that have been admitted.
type mesh []*site

// mtu is that of the narrowest way between any two nodes, as far as it is known.
func (m mesh) mtu() int32 {
	const usual, least = 1500, 1000
	narrowest := int64(1 << 16)
	for _, site := range m {
		narrowest = min(narrowest, int64(cmp.Or(site.options.MTU, usual)))
		for _, node := range site.nodes {
			narrowest = min(narrowest, cmp.Or(node.Report.InterfaceMTU, narrowest))
		}
	}
	return int32(max(narrowest, least))
}

// NodeName returns the name of a Node's ClusterNode and NodeConfig. A Cluster's name has no dot, so no two share one.
func NodeName(cluster, node string) string {
	const limit = 253
	if room := limit - len(cluster) - 1; len(node) > room {
		digest := "-" + checksum.Of([]byte(node))
		node = strings.TrimRight(node[:room-len(digest)], ".-") + digest
	}
	return node + "." + cluster
}
