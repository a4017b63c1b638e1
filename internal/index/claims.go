package index

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const unbound = "unbound"

// UnboundIn selects the VirtualClusterClaims that want a cluster of a pool.
func UnboundIn(pool client.ObjectKey) client.ListOption {
	return client.MatchingFields{unbound: pool.String()}
}

func poolWantedBy(claim *v1alpha1.VirtualClusterClaim) []string {
	if claim.Status.VirtualCluster != "" || claim.DeletionTimestamp != nil {
		return nil
	}
	return []string{claim.PoolKey().String()}
}
