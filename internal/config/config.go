// Package config reads the operator's settings: flags over environment over file over defaults.
package config

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Kind is the kind of the configuration file.
const Kind = "KubeNestConfiguration"

const (
	kubeInKube        = "Kube in kube"
	kosmosInKube      = "Kosmos in kube"
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

// Config is a KubeNestConfiguration. Most of it gives defaults to new VirtualClusters.
type Config struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Metadata is allowed because Kosmos's files have it.
	Metadata map[string]any `json:"metadata"`

	KubeNestType     string           `json:"kubeNestType"`
	KosmosKubeConfig KosmosKubeConfig `json:"kosmosKubeConfig"`
	KubeInKubeConfig KubeInKubeConfig `json:"kubeInKubeConfig"`

	KubernetesVersion  string             `json:"kubernetesVersion"`
	Images             Images             `json:"images"`
	Network            Network            `json:"network"`
	Datastore          Datastore          `json:"datastore"`
	KubeProxy          v1alpha1.KubeProxy `json:"kubeProxy"`
	Certificates       Certificates       `json:"certificates"`
	Placement          Placement          `json:"placement"`
	Machines           Machines           `json:"machines"`
	Kubelets           Kubelets           `json:"kubelets"`
	Plugins            Plugins            `json:"plugins"`
	FillSpecKubeconfig bool               `json:"fillSpecKubeconfig"`
	NetworkPolicies    bool               `json:"networkPolicies"`
	// Shards name the further operators, for each of which the chart makes a Deployment.
	Shards []string `json:"shards"`
}

// KosmosKubeConfig belongs to the kubeNestType "Kosmos in kube".
type KosmosKubeConfig struct {
	AllowNodeOwnByMulticluster bool `json:"allowNodeOwnbyMulticluster"`
}

// KubeInKubeConfig holds the defaults that Kosmos's operator also has.
type KubeInKubeConfig struct {
	ForceDestroy      bool                `json:"forceDestroy"`
	ANPMode           v1alpha1.TunnelMode `json:"anpMode"`
	AdmissionPlugins  bool                `json:"admissionPlugins"`
	APIServerReplicas int32               `json:"apiServerReplicas"`
	ClusterCIDR       []netip.Prefix      `json:"clusterCIDR"`
	EtcdStorageClass  string              `json:"etcdStorageClass"`
	EtcdUnitSize      string              `json:"etcdUnitSize"`
}

// Images holds the default images, and the other repositories that a VirtualCluster may name.
type Images struct {
	v1alpha1.Images     `json:",inline"`
	AllowedRepositories []string `json:"allowedRepositories"`
}

// Network holds the network defaults other than the pod ranges, which keep Kosmos's name clusterCIDR.
type Network struct {
	ServiceCIDRs []netip.Prefix      `json:"serviceCIDRs"`
	DNSDomain    string              `json:"dnsDomain"`
	PodNetwork   v1alpha1.PodNetwork `json:"podNetwork"`
}

// Datastore holds etcd's defaults.
type Datastore struct {
	Replicas int32 `json:"replicas"`
}

// Certificates holds the default lifetime of certificates.
type Certificates struct {
	Validity time.Duration `json:"validity"`
}

// Placement says where control planes run.
type Placement struct {
	// NodeLabel marks the host nodes for control planes. If no node has it, any node that cannot be lent serves.
	NodeLabel string `json:"nodeLabel"`
	// AllowedTaints are the keys of the taints that a VirtualCluster may tolerate.
	AllowedTaints []string `json:"allowedTaints"`
}

// Machines says how machines are reached and moved.
type Machines struct {
	AddressType corev1.NodeAddressType `json:"addressType"`
	AgentPort   int                    `json:"agentPort"`
	// ControlPlaneLabel marks the host's own control-plane nodes, which are never lent.
	ControlPlaneLabel string `json:"controlPlaneLabel"`
	MaxParallelMoves  int    `json:"maxParallelMoves"`
	// JoinTimeout is how long a machine may take to get into a tenant before it is rolled back.
	JoinTimeout time.Duration `json:"joinTimeout"`
	// AlwaysDrainHost keeps forceDestroy from overriding the host's disruption budgets.
	AlwaysDrainHost bool `json:"alwaysDrainHost"`
}

// Default returns the settings that apply when nothing is given. Its ranges avoid those that kubeadm,
// Kubespray, k3s and the common CNI plugins give a host.
func Default() Config {
	return Config{
		APIVersion:   v1alpha1.GroupVersion.String(),
		Kind:         Kind,
		KubeNestType: kubeInKube,
		KubeInKubeConfig: KubeInKubeConfig{
			ANPMode:           v1alpha1.TunnelTCP,
			APIServerReplicas: 1,
			ClusterCIDR:       []netip.Prefix{netip.MustParsePrefix("10.236.0.0/16")},
			EtcdUnitSize:      "1Gi",
		},
		KubernetesVersion: "v1.34.3",
		Images: Images{Images: v1alpha1.Images{
			Repository:          "registry.k8s.io",
			EtcdVersion:         "3.6.5-0",
			CoreDNSVersion:      "v1.12.1",
			KonnectivityVersion: "v0.33.0",
			Keepalived:          "osixia/keepalived:2.0.20",
		}},
		Network: Network{
			ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.237.0.0/18")},
			DNSDomain:    "cluster.local",
			PodNetwork:   v1alpha1.PodNetworkRouted,
		},
		Datastore:    Datastore{Replicas: 3},
		KubeProxy:    v1alpha1.KubeProxy{Mode: "iptables"},
		Certificates: Certificates{Validity: 365 * 24 * time.Hour},
		Placement:    Placement{NodeLabel: controlPlaneLabel},
		Kubelets:     Kubelets{Source: upstreamKubelets},
		Machines: Machines{
			AddressType:       corev1.NodeInternalIP,
			AgentPort:         agentapi.DefaultPort,
			ControlPlaneLabel: controlPlaneLabel,
			MaxParallelMoves:  10,
			JoinTimeout:       5 * time.Minute,
		},
		NetworkPolicies: true,
	}
}

// PodRanges returns the default pod ranges of tenants.
func (c Config) PodRanges() []netip.Prefix { return c.KubeInKubeConfig.ClusterCIDR }

// ServiceRanges returns the default service ranges of tenants.
func (c Config) ServiceRanges() []netip.Prefix { return c.Network.ServiceCIDRs }

// TenantDefaults returns what a VirtualCluster created now starts from. Its EtcdSize is the size for each machine.
func (c Config) TenantDefaults() v1alpha1.Pinned {
	return v1alpha1.Pinned{
		KubernetesVersion: c.KubernetesVersion,
		Images:            c.Images.Images,
		Network: v1alpha1.Network{
			ServiceCIDRs: cidrs(c.ServiceRanges()),
			PodCIDRs:     cidrs(c.PodRanges()),
			DNSDomain:    c.Network.DNSDomain,
			PodNetwork:   c.Network.PodNetwork,
		},
		APIServerReplicas:   c.KubeInKubeConfig.APIServerReplicas,
		ANPMode:             c.KubeInKubeConfig.ANPMode,
		EtcdReplicas:        c.Datastore.Replicas,
		EtcdStorageClass:    c.KubeInKubeConfig.EtcdStorageClass,
		EtcdSize:            c.KubeInKubeConfig.EtcdUnitSize,
		KubeProxy:           *c.KubeProxy.DeepCopy(),
		CertificateValidity: metav1.Duration{Duration: c.Certificates.Validity},
		ClusterTree:         c.KubeNestType == kosmosInKube,
		ForceDestroy:        c.KubeInKubeConfig.ForceDestroy,
		NodeLabel:           c.Placement.NodeLabel,
	}
}

func cidrs(ranges []netip.Prefix) []v1alpha1.CIDR {
	texts := make([]v1alpha1.CIDR, len(ranges))
	for i, prefix := range ranges {
		texts[i] = v1alpha1.CIDR(prefix.String())
	}
	return texts
}
