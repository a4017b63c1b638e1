package tenant

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// etcdMaxQuota is the largest database that etcd's makers advise.
const etcdMaxQuota = 8 << 30

// Etcd is a tenant's own etcd cluster.
type Etcd struct {
	// Members is how many it is to have.
	Members int32
	// FirstOnly sends clients to member 0 alone, because there is no other or the others are leaving.
	FirstOnly bool
	// StorageClass is empty for the host's default class.
	StorageClass string
	// Size is what each volume is made with.
	Size      resource.Quantity
	Resources v1alpha1.Resources

	quota resource.Quantity
}

func newEtcd(cluster *v1alpha1.VirtualCluster) Etcd {
	spec, status, pinned := cluster.Spec.Datastore, cluster.Status.Datastore, cluster.Status.Pinned
	members := cmp.Or(spec.Replicas, pinned.EtcdReplicas)
	firstIsWell := slices.ContainsFunc(status.Members, func(member v1alpha1.EtcdMember) bool {
		return member.Name == NamesOf(cluster).EtcdMember(0) && member.Healthy && member.Role != v1alpha1.EtcdLearner
	})
	return Etcd{
		Members: members, FirstOnly: cmp.Or(status.Size, members) == 1 || members == 1 && firstIsWell,
		StorageClass: pinned.EtcdStorageClass, Resources: spec.Resources,
	}
}

// Quota is the size of the database at which etcd raises an alarm and refuses writes. A full disk would crash it,
// and its log and a defragmentation need as much again.
func (e Etcd) Quota() int64 {
	return cmp.Or(e.quota.Value(), min(e.Size.Value()/2, etcdMaxQuota))
}

// EtcdBootstrapConfigMap names the ConfigMap that tells a member without data what to do.
func (n Names) EtcdBootstrapConfigMap() string { return n.Name + "-etcd-bootstrap" }
