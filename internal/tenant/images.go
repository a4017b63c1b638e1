package tenant

import (
	"cmp"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Images are the full references of a tenant's images.
type Images struct {
	Repository string

	APIServer, ControllerManager, Scheduler, KubeProxy string
	Etcd, CoreDNS, TunnelServer, TunnelAgent           string
	Keepalived                                         string
}

// All returns every reference.
func (i Images) All() []string {
	return []string{i.APIServer, i.ControllerManager, i.Scheduler, i.KubeProxy, i.Etcd, i.CoreDNS, i.TunnelServer, i.TunnelAgent, i.Keepalived}
}

// DefaultImages returns those of a tenant of a Kubernetes version whose spec names no image.
func DefaultImages(version string, defaults v1alpha1.Images) Images {
	return newImages(allAt(version), v1alpha1.Images{}, defaults)
}

func newImages(versions Versions, spec, pinned v1alpha1.Images) Images {
	repository := cmp.Or(spec.Repository, pinned.Repository)
	image := func(path string, tag v1alpha1.ImageTag) string { return repository + "/" + path + ":" + string(tag) }
	konnectivity := cmp.Or(spec.KonnectivityVersion, pinned.KonnectivityVersion)
	return Images{
		Repository:        repository,
		APIServer:         image("kube-apiserver", v1alpha1.ImageTag(versions.APIServer)),
		ControllerManager: image("kube-controller-manager", v1alpha1.ImageTag(versions.Controllers)),
		Scheduler:         image("kube-scheduler", v1alpha1.ImageTag(versions.Controllers)),
		KubeProxy:         image("kube-proxy", v1alpha1.ImageTag(versions.Addons)),
		Etcd:              image("etcd", cmp.Or(spec.EtcdVersion, pinned.EtcdVersion)),
		CoreDNS:           image("coredns/coredns", cmp.Or(spec.CoreDNSVersion, pinned.CoreDNSVersion)),
		TunnelServer:      image("kas-network-proxy/proxy-server", konnectivity),
		TunnelAgent:       image("kas-network-proxy/proxy-agent", konnectivity),
		Keepalived:        cmp.Or(spec.Keepalived, pinned.Keepalived),
	}
}
