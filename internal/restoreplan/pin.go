package restoreplan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Host is what this host's operator gives and allows new clusters.
type Host struct {
	Defaults            v1alpha1.Pinned
	AllowedRepositories []string
}

// Pin is tenant.Pin with the defaults of an earlier cluster, whose data is of version. It takes only those that a spec
// can ask for too, so that Asked can put them to the test. The node label and the storage class are always this host's.
func (h Host) Pin(spec v1alpha1.VirtualClusterSpec, old *v1alpha1.Pinned, version string) (*v1alpha1.Pinned, error) {
	defaults := h.Defaults
	// A spec that asks for a later version gets it by an upgrade.
	spec.KubernetesVersion = version
	images := &defaults.Images
	if slices.Contains(h.AllowedRepositories, old.Images.Repository) {
		images.Repository = old.Images.Repository
	}
	inherit(&images.EtcdVersion, old.Images.EtcdVersion)
	inherit(&images.CoreDNSVersion, old.Images.CoreDNSVersion)
	inherit(&images.KonnectivityVersion, old.Images.KonnectivityVersion)
	if old.Images.Repository == images.Repository {
		// Otherwise it is likely to be in a registry that this host does not reach either.
		inherit(&images.Keepalived, old.Images.Keepalived)
	}
	defaults.Network.ServiceCIDRs, defaults.Network.PodCIDRs = old.Network.ServiceCIDRs, old.Network.PodCIDRs
	inherit(&defaults.Network.DNSDomain, old.Network.DNSDomain)
	inherit(&defaults.Network.PodNetwork, old.Network.PodNetwork)
	inherit(&defaults.APIServerReplicas, old.APIServerReplicas)
	inherit(&defaults.ANPMode, old.ANPMode)
	inherit(&defaults.CertificateValidity, old.CertificateValidity)
	inherit(&defaults.KubeProxy.Mode, old.KubeProxy.Mode)
	defaults.KubeProxy.ExtraArgs, defaults.ForceDestroy = old.KubeProxy.ExtraArgs, old.ForceDestroy
	if spec.Datastore.Shared == "" {
		inherit(&defaults.EtcdReplicas, old.EtcdReplicas)
		spec.KubeInKubeConfig.EtcdUnitSize = cmp.Or(spec.KubeInKubeConfig.EtcdUnitSize, grown(old.EtcdSize, spec.Datastore.Quota))
	}
	return tenant.Pin(spec, defaults)
}

// grown returns the size that volumes have been expanded to for a quota. What does not parse is refused later.
func grown(size, quota string) string {
	first, sizeErr := resource.ParseQuantity(size)
	limit, quotaErr := resource.ParseQuantity(quota)
	if sizeErr != nil || quotaErr != nil || 2*limit.Value() <= first.Value() {
		return size
	}
	return resource.NewQuantity(2*limit.Value(), resource.BinarySI).String()
}

func inherit[T comparable](value *T, old T) { *value = cmp.Or(old, *value) }

// Asked returns the spec with which a user would get what pinned has beyond this host's defaults. If the host
// refuses that spec, the backup may not have it either.
func (h Host) Asked(spec v1alpha1.VirtualClusterSpec, pinned *v1alpha1.Pinned) (v1alpha1.VirtualClusterSpec, error) {
	usual, err := tenant.Pin(spec, h.Defaults)
	if err != nil {
		return spec, err
	}
	kube, network, images := &spec.KubeInKubeConfig, &spec.Network, &spec.Images
	ask(&spec.KubernetesVersion, pinned.KubernetesVersion, usual.KubernetesVersion)
	ask(&images.Repository, pinned.Images.Repository, usual.Images.Repository)
	ask(&images.EtcdVersion, pinned.Images.EtcdVersion, usual.Images.EtcdVersion)
	ask(&images.CoreDNSVersion, pinned.Images.CoreDNSVersion, usual.Images.CoreDNSVersion)
	ask(&images.KonnectivityVersion, pinned.Images.KonnectivityVersion, usual.Images.KonnectivityVersion)
	ask(&images.Keepalived, pinned.Images.Keepalived, usual.Images.Keepalived)
	ask(&network.ServiceCIDRs, pinned.Network.ServiceCIDRs, usual.Network.ServiceCIDRs)
	ask(&network.PodCIDRs, pinned.Network.PodCIDRs, usual.Network.PodCIDRs)
	ask(&network.DNSDomain, pinned.Network.DNSDomain, usual.Network.DNSDomain)
	ask(&network.PodNetwork, pinned.Network.PodNetwork, usual.Network.PodNetwork)
	if pinned.APIServerReplicas != usual.APIServerReplicas {
		spec.ControlPlane.APIServer.Replicas, kube.APIServerReplicas = &pinned.APIServerReplicas, nil
	}
	ask(&kube.ANPMode, pinned.ANPMode, usual.ANPMode)
	ask(&spec.Certificates.Validity, &pinned.CertificateValidity, &usual.CertificateValidity)
	ask(&spec.KubeProxy.Mode, pinned.KubeProxy.Mode, usual.KubeProxy.Mode)
	ask(&spec.KubeProxy.ExtraArgs, pinned.KubeProxy.ExtraArgs, usual.KubeProxy.ExtraArgs)
	ask(&kube.ForceDestroy, &pinned.ForceDestroy, &usual.ForceDestroy)
	ask(&spec.Datastore.Replicas, pinned.EtcdReplicas, usual.EtcdReplicas)
	ask(&kube.EtcdUnitSize, pinned.EtcdSize, usual.EtcdSize)
	return spec, nil
}

func ask[T any](field *T, pinned, usual T) {
	if !equality.Semantic.DeepEqual(pinned, usual) {
		*field = pinned
	}
}
