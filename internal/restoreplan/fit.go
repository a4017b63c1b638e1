package restoreplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Complete tells whether a backup has all that the rest of this package relies on.
func Complete(backup *backuptask.Manifest) error {
	if backup.Cluster.Status.Pinned == nil {
		return Refuse(string(backuptask.Damaged), "The backup's VirtualCluster has no status.pinned")
	}
	if _, err := version.ParseSemantic(backup.KubernetesVersion); err != nil {
		return Refuse(string(backuptask.Damaged), "The backup names no Kubernetes version")
	}
	if _, err := pki.ParseRoots(backup.Roots); err != nil {
		return Refuse(string(backuptask.Damaged), "The backup's CAs and keys are damaged: %v", err)
	}
	return nil
}

// As settles what the target becomes.
func (t Target) As(restore *v1alpha1.VirtualClusterRestore, backup *backuptask.Manifest) (v1alpha1.RestoreAs, error) {
	asked, source := restore.Spec.As, &backup.Cluster
	switch {
	case asked == v1alpha1.RestoreAsCopy:
		return asked, nil
	case t.Cluster == nil || t.Cluster.Status.CACertHash == "":
		if backup.Namespace == restore.Namespace && backup.Name == restore.Spec.VirtualCluster {
			return v1alpha1.RestoreAsOriginal, nil
		}
		return cmp.Or(asked, v1alpha1.RestoreAsCopy), nil
	// An earlier restore changes the UID, and a rotation the CA.
	case t.Cluster.UID == source.UID || knowsCA(t.Cluster, source.Status.CACertHash) || knowsCA(source, t.Cluster.Status.CACertHash):
		return v1alpha1.RestoreAsOriginal, nil
	}
	return "", Refuse("OtherCluster", "The backup is of another cluster than this one (%.110s, with other CAs). To put its data here, restore it as a Copy; "+
		"to get its CAs and its address too, delete the VirtualCluster %s first", backup.Namespace+"/"+backup.Name, t.Cluster.Name)
}

func knowsCA(cluster *v1alpha1.VirtualCluster, hash string) bool {
	return cluster.Status.CACertHash == hash || slices.Contains(cluster.Status.Certificates.FormerCACertHashes, hash)
}

// Fit tells whether cluster, with its defaults pinned, can run on the backup's data.
func Fit(cluster *v1alpha1.VirtualCluster, backup *backuptask.Manifest) error {
	t, err := tenant.New(cluster)
	if err != nil {
		return Refuse("InvalidSpec", "The spec of %s is invalid: %v", cluster.Name, err)
	}
	switch shared := t.Store.Shared(); {
	case shared && backup.Content != backuptask.Keys:
		return Refuse("OtherDatastore", "The backup is a snapshot of a whole etcd, and %s uses a shared DataStore; restore it into a cluster with an etcd of its own", t.Name)
	case !shared && backup.Content != backuptask.Snapshot:
		return Refuse("OtherDatastore", "The backup is from a shared DataStore, and %s has an etcd of its own; restore it into a cluster with spec.datastore.shared", t.Name)
	}
	have, want := cluster.Status.Pinned.Network, backup.Cluster.Status.Pinned.Network
	if !slices.Equal(have.ServiceCIDRs, want.ServiceCIDRs) || !slices.Equal(have.PodCIDRs, want.PodCIDRs) || have.DNSDomain != want.DNSDomain {
		return Refuse("OtherNetwork", "The backup's Services, Nodes and tokens are for %s, and %s has %s; restore it into a new cluster", describe(want), t.Name, describe(have))
	}
	return fitVersions(t, backup.Summary)
}

func describe(network v1alpha1.Network) string {
	return fmt.Sprintf("serviceCIDRs %.90s, podCIDRs %.90s and dnsDomain %.100s", fmt.Sprint(network.ServiceCIDRs), fmt.Sprint(network.PodCIDRs), network.DNSDomain)
}

func fitVersions(t *tenant.Tenant, backup backuptask.Summary) error {
	switch ahead := minorsAhead(backup.KubernetesVersion, t.Version); {
	case ahead > 0:
		return Refuse("NewerVersion", "The backup is of Kubernetes %.64s, and %s runs %s; upgrade it first, or restore into a new cluster", backup.KubernetesVersion, t.Name, t.Version)
	case ahead < -1:
		return Refuse("OlderVersion", "The backup is of Kubernetes %.64s, and %s runs %s, which would skip a minor version; restore into a new cluster, and upgrade that",
			backup.KubernetesVersion, t.Name, t.Version)
	}
	etcd := t.Images.Etcd[strings.LastIndex(t.Images.Etcd, ":")+1:]
	if !t.Store.Shared() && minorsAhead(backup.EtcdVersion, etcd) > 0 {
		return Refuse("NewerVersion", "The backup is of etcd %.64s, and %s runs %s; raise spec.images.etcdVersion first", backup.EtcdVersion, t.Name, etcd)
	}
	return nil
}

// minorsAhead is 0 if either is no version, as an image's tag need not be.
func minorsAhead(a, b string) int {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	if firstErr != nil || secondErr != nil {
		return 0
	}
	const farApart = 2
	return cmp.Or(cmp.Compare(first.Major(), second.Major())*farApart, int(first.Minor())-int(second.Minor()))
}
