package tenant

import (
	"fmt"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Part is a workload of the control plane. Its value is that of the label v1alpha1.LabelComponent.
type Part string

// The parts.
const (
	PartEtcd              Part = "etcd"
	PartAPIServer         Part = "apiserver"
	PartControllerManager Part = "kube-controller-manager"
	PartScheduler         Part = "scheduler"
	PartDNS               Part = "coredns"
	PartCloudController   Part = "cloud-controller"
	PartTree              Part = "clustertree-cluster-manager"
)

// Names derives the names of a tenant's objects in the host. Each starts with the tenant's own, so that
// tenants can share a namespace.
type Names struct {
	Namespace, Name string
}

// NamesOf returns the Names of a VirtualCluster.
func NamesOf(cluster *v1alpha1.VirtualCluster) Names {
	return Names{Namespace: cluster.Namespace, Name: cluster.Name}
}

// Workload names a part's Deployment or StatefulSet, and its main Service.
func (n Names) Workload(part Part) string {
	if part == PartScheduler {
		return n.Name + "-virtualcluster-scheduler"
	}
	return n.Name + "-" + string(part)
}

// EtcdClientService names the Service through which API servers reach etcd.
func (n Names) EtcdClientService() string { return n.Name + "-etcd-client" }

// EtcdMember names a member, and its pod.
func (n Names) EtcdMember(ordinal int32) string {
	return fmt.Sprintf("%s-%d", n.Workload(PartEtcd), ordinal)
}

// TunnelEndpointsService names the Service whose endpoints are the konnectivity servers.
func (n Names) TunnelEndpointsService() string { return n.Name + "-konnectivity-server" }

// TunnelService names the Service that holds konnectivity's node ports, in the modes that have any.
func (n Names) TunnelService() string { return n.Name + "-apiserver-konnectivity" }

// Host returns the DNS name of one of the tenant's Services, whatever the host's DNS domain is.
func (n Names) Host(service string) string { return service + "." + n.Namespace + ".svc" }

// RootSecret names the Secret that cannot be made again: the CAs and the keys for tokens and encryption.
func (n Names) RootSecret() string { return n.Name + "-ca" }

// CertSecret names the Secret with the certificates and kubeconfigs of the control plane.
func (n Names) CertSecret() string { return n.Name + "-cert" }

// EtcdCertSecret names the Secret with etcd's certificates.
func (n Names) EtcdCertSecret() string { return n.Name + "-etcd-cert" }

// AuthSecret names the Secret with the files that the API server reloads.
func (n Names) AuthSecret() string { return n.Name + "-apiserver-auth" }

// RevisionSecret names the Secret that holds one revision of a part's settings.
func (n Names) RevisionSecret(part Part, revision string) string {
	return n.Workload(part) + "-" + revision
}

// AdminSecret names the Secret with the admin kubeconfig.
func (n Names) AdminSecret() string { return v1alpha1.AdminConfigSecret(n.Name) }

// InternalAdminSecret names the Secret with the admin kubeconfig for pods of the host.
func (n Names) InternalAdminSecret() string { return n.AdminSecret() + "-clusterip" }

// TunnelConfigMap names the ConfigMap with the API server's egress settings.
func (n Names) TunnelConfigMap() string { return n.Name + "-kas-proxy-files" }

// Labels returns the labels of all the tenant's objects in the host.
func (n Names) Labels() map[string]string {
	return map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelVirtualCluster: n.Name}
}

// LabelsAbroad returns the labels of the tenant's objects in the operator's namespace.
func (n Names) LabelsAbroad() map[string]string {
	return map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelServes: n.Name, v1alpha1.LabelServesNamespace: n.Namespace}
}

// PartLabels returns the labels of a part's pods, which also select them.
func (n Names) PartLabels(part Part) map[string]string {
	labels := n.Labels()
	labels[v1alpha1.LabelComponent] = string(part)
	return labels
}

// Names inside a tenant that its control plane and its add-ons agree on.
const (
	// TunnelAgent names the DaemonSet and the ServiceAccount of the konnectivity agents, in kube-system.
	TunnelAgent = "konnectivity-agent"
	// TunnelAudience is the audience of the agents' tokens.
	TunnelAudience = "system:konnectivity-server"
)
