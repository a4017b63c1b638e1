package restoreplan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// NewCluster returns the VirtualCluster that restore creates. It has none of the source's labels and annotations, with
// which other tools would take it for theirs.
func NewCluster(restore *v1alpha1.VirtualClusterRestore, backup *backuptask.Manifest, as v1alpha1.RestoreAs) *v1alpha1.VirtualCluster {
	spec := backup.Cluster.Spec.DeepCopy()
	spec.AwaitRestore, spec.Paused, spec.Sleep, spec.Kubeconfig = true, false, false, ""
	if spec.KubernetesVersion != "" {
		// In the backup that comes before an upgrade, the spec already asks for the next version.
		spec.KubernetesVersion = backup.KubernetesVersion
	}
	if as == v1alpha1.RestoreAsCopy {
		setApart(spec)
	}
	return &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: restore.Namespace, Name: restore.Spec.VirtualCluster}, Spec: *spec}
}

// setApart takes out whatever a copy would compete with its source for.
func setApart(spec *v1alpha1.VirtualClusterSpec) {
	kube := &spec.KubeInKubeConfig
	if mode := kube.APIServerServiceType; mode == v1alpha1.ExposureLoadBalancer || mode == "" && spec.Cloud.Account != "" {
		// With the balancer's settings it might get the source's, and without them a public one.
		kube.APIServerServiceType = v1alpha1.ExposureNodePort
	}
	spec.PromotePolicies, spec.PromoteResources = nil, v1alpha1.PromoteResources{}
	spec.Exposure, spec.Cloud = v1alpha1.ExposureSettings{VirtualIP: new(false)}, v1alpha1.Cloud{}
	spec.ExternalIP, spec.ExternalIPs, kube.ExternalPort, kube.TenantEntrypoint = "", nil, 0, v1alpha1.TenantEntrypoint{}
	spec.Backup, spec.DeletionPolicy, spec.DeletionProtection = v1alpha1.BackupSettings{}, "", false
}
