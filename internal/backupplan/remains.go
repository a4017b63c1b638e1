package backupplan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// RemainsKey holds the Remains as JSON, in the Secret with a retained cluster's roots.
const RemainsKey = "cluster.json"

// Remains returns what a retained cluster leaves to the next of its name: its host, its addresses, its quota, and as pinned values all that
// its data depends on. cluster must have its defaults pinned.
func Remains(cluster *v1alpha1.VirtualCluster) *v1alpha1.VirtualCluster {
	spec, status, pinned := &cluster.Spec, &cluster.Status, cluster.Status.Pinned.DeepCopy()
	pinned.KubernetesVersion = tenant.VersionsOf(cluster).APIServer
	pinned.EtcdReplicas = cmp.Or(spec.Datastore.Replicas, pinned.EtcdReplicas)
	pinned.Images.EtcdVersion = cmp.Or(spec.Images.EtcdVersion, pinned.Images.EtcdVersion)
	return &v1alpha1.VirtualCluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "VirtualCluster"},
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name, UID: cluster.UID},
		Spec:       v1alpha1.VirtualClusterSpec{Datastore: v1alpha1.Datastore{Quota: spec.Datastore.Quota}},
		Status: v1alpha1.VirtualClusterStatus{
			Host: status.Host, Pinned: pinned, KubernetesVersion: status.DataVersion(), CACertHash: status.CACertHash, Datastore: v1alpha1.DatastoreStatus{Formed: status.Datastore.Formed},
			Endpoint: status.Endpoint, Exposure: status.Exposure, PortMap: status.PortMap, VIPMap: status.VIPMap, EntryNodes: status.EntryNodes,
		},
	}
}

// MaySucceed says what spec must change to run on the data that former has left.
func MaySucceed(spec v1alpha1.VirtualClusterSpec, former *v1alpha1.VirtualCluster) error {
	was := former.Status.Pinned
	now, err := tenant.Pin(spec, *was)
	if err != nil {
		return err
	}
	switch {
	case now.DataStore != was.DataStore:
		return fmt.Errorf("spec.datastore.shared must be %q for that", was.DataStore)
	case !slices.Equal(now.Network.ServiceCIDRs, was.Network.ServiceCIDRs):
		return fmt.Errorf("spec.network.serviceCIDRs must be %v for that", was.Network.ServiceCIDRs)
	case !slices.Equal(now.Network.PodCIDRs, was.Network.PodCIDRs):
		return fmt.Errorf("spec.network.podCIDRs must be %v for that", was.Network.PodCIDRs)
	case now.Network.DNSDomain != was.Network.DNSDomain:
		return fmt.Errorf("spec.network.dnsDomain must be %s for that", was.Network.DNSDomain)
	case !follows(now.KubernetesVersion, was.KubernetesVersion):
		return fmt.Errorf("spec.kubernetesVersion must be %s for that, or at most one minor version later", was.KubernetesVersion)
	case !follows(cmp.Or(spec.Images.EtcdVersion, was.Images.EtcdVersion), was.Images.EtcdVersion):
		return fmt.Errorf("spec.images.etcdVersion must be %s for that, or at most one minor version later", was.Images.EtcdVersion)
	case former.Spec.Datastore.Quota != "" && Quota(spec, now) < Quota(former.Spec, was):
		return fmt.Errorf("spec.datastore.quota must be at least %s for that", former.Spec.Datastore.Quota)
	}
	return nil
}

// Quota is the most that a cluster's own etcd holds, in bytes. A size that cannot be parsed counts as unset.
func Quota(spec v1alpha1.VirtualClusterSpec, pinned *v1alpha1.Pinned) int64 {
	quota, _ := resource.ParseQuantity(spec.Datastore.Quota)
	size, _ := resource.ParseQuantity(pinned.EtcdSize)
	return cmp.Or(quota.Value(), tenant.Etcd{Size: size}.Quota())
}

// follows is true of what is no version, as an image's tag need not be.
func follows[Text ~string](next, last Text) bool {
	a, errNext := version.ParseGeneric(string(next))
	b, errLast := version.ParseGeneric(string(last))
	return errNext != nil || errLast != nil || a.AtLeast(b) && a.Major() == b.Major() && a.Minor() <= b.Minor()+1
}
