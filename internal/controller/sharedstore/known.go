package sharedstore

import (
	"slices"
	"strconv"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// knownEtcd is the etcd that was last trusted, and so the one that the clusters use.
type knownEtcd struct {
	id        string
	endpoints []string
	inUse     bool
}

func knownOf(status v1alpha1.DataStoreStatus) knownEtcd {
	return knownEtcd{id: status.EtcdClusterID, endpoints: slices.Clone(status.Endpoints), inUse: status.Clusters > 0}
}

// clusterID is empty unless some members answer, and they agree.
func clusterID(state datastore.SharedState) string {
	var ids []uint64
	for _, member := range state.Answering() {
		ids = append(ids, member.Status.Header.ClusterId)
	}
	if len(slices.Compact(ids)) != 1 {
		return ""
	}
	return strconv.FormatUint(ids[0], 16)
}

func (k knownEtcd) is(state datastore.SharedState) bool {
	return k.id != "" && k.id == clusterID(state)
}

// refuse says why the clusters must not follow endpoints to the etcd with this ID. One that has taken over the
// endpoints that they have is not refused: their API servers reach it already, so its seats must be checked.
func (k knownEtcd) refuse(id string, endpoints []string, accepted string) *condition.Obstacle {
	if !k.inUse || k.id == "" || id == k.id || id == accepted || slices.Equal(endpoints, k.endpoints) {
		return nil
	}
	return condition.Stalled("EtcdChanged", "spec.endpoints lead to the etcd cluster %s, but the clusters' data is in %s, where they stay; correct spec.endpoints. "+
		"To move them to a copy, stop the old etcd, and set spec.acceptEtcdClusterID to %q", id, k.id, id)
}
