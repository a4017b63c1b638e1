package tenant

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// MaxKubeletSkew is by how many minor versions a kubelet may be older than an API server.
const MaxKubeletSkew = 3

// Versions are the Kubernetes versions that a tenant's parts are to run. They differ only during an upgrade.
type Versions struct {
	APIServer, Controllers, Addons string
	// Coming is where the upgrade under way ends, and otherwise APIServer.
	Coming string
}

// VersionsOf reads the spec only until an API server has answered. From then on nothing but an upgrade's saved stages
// moves a part.
func VersionsOf(cluster *v1alpha1.VirtualCluster) Versions {
	status := &cluster.Status
	server := cmp.Or(status.DataVersion(), cluster.Spec.KubernetesVersion)
	if server == "" && status.Pinned != nil {
		server = status.Pinned.KubernetesVersion
	}
	controllers := cmp.Or(status.Upgrade.Controllers, server)
	return Versions{APIServer: server, Controllers: controllers, Addons: cmp.Or(status.Upgrade.Addons, controllers), Coming: cmp.Or(status.Upgrade.To, server)}
}

func allAt(version string) Versions {
	return Versions{APIServer: version, Controllers: version, Addons: version, Coming: version}
}

// OldestAPIServer is the oldest version that may still answer: the controllers move only when every API server has.
func (v Versions) OldestAPIServer() string { return v.Controllers }

// AcceptsKubelet tells whether Kubernetes supports a kubelet of this version with every API server that the tenant has
// or is about to have.
func (t *Tenant) AcceptsKubelet(kubeletVersion string) bool {
	return Serves(t.Versions.OldestAPIServer(), kubeletVersion) && Serves(t.Versions.Coming, kubeletVersion)
}

// WhyNotKubelet names both versions, for a kubelet that the tenant does not accept.
func (t *Tenant) WhyNotKubelet(kubeletVersion string) string {
	server := t.Versions.OldestAPIServer()
	if Serves(server, kubeletVersion) {
		server = t.Versions.Coming
	}
	return fmt.Sprintf("its kubelet %s cannot serve Kubernetes %s", kubeletVersion, server)
}

// Serves tells whether Kubernetes supports an API server and a kubelet of these versions together.
func Serves(serverVersion, kubeletVersion string) bool {
	kubelet, kubeletErr := version.ParseGeneric(kubeletVersion)
	server, serverErr := version.ParseGeneric(serverVersion)
	return kubeletErr == nil && serverErr == nil && kubelet.Major() == server.Major() &&
		kubelet.Minor() <= server.Minor() && kubelet.Minor()+MaxKubeletSkew >= server.Minor()
}
