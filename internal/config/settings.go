package config

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// setting is a key of the file that a flag or the environment can also give.
type setting struct {
	key, flag string
	// kosmosEnv is the variable that Kosmos reads for the same purpose.
	kosmosEnv string
	usage     string
	// preset shows the default in --help, and gives the flag its type.
	preset any
}

func settings() []setting {
	d := Default()
	kube := d.KubeInKubeConfig
	return []setting{
		{"kubeInKubeConfig.forceDestroy", "kube-nest-force-destroy", "", "Move machines without draining them.", kube.ForceDestroy},
		{"kubeInKubeConfig.anpMode", "kube-nest-anp-mode", "", "How an API server talks to its konnectivity server: tcp or uds.", kube.ANPMode},
		{"kubeInKubeConfig.admissionPlugins", "kube-nest-admission-plugins", "", "Accepted for Kosmos; both values give the same API server.", kube.AdmissionPlugins},
		{"kubeInKubeConfig.apiServerReplicas", "kube-nest-apiserver-replicas", "", "API servers for each tenant.", int(kube.APIServerReplicas)},
		{"kubeInKubeConfig.clusterCIDR", "cluster-cidr", "POD_SUBNET", "Pod ranges of tenants, with a comma between two.", kube.ClusterCIDR},
		{"kubeInKubeConfig.etcdStorageClass", "etcd-storage-class", "", "Class of etcd's volumes; the host's default class if empty.", kube.EtcdStorageClass},
		{"kubeInKubeConfig.etcdUnitSize", "etcd-unit-size", "", "Size of an etcd volume for each machine that a new tenant asks for.", kube.EtcdUnitSize},
		{"kubernetesVersion", "kubernetes-version", "IMAGE_VERSION", "Kubernetes version of tenants.", d.KubernetesVersion},
		{"images.repository", "image-repository", "IMAGE_REPOSITIRY", "Repository of the tenants' images.", d.Images.Repository},
		{"images.etcdVersion", "etcd-version", "", "Tag of the etcd image.", d.Images.EtcdVersion},
		{"images.coreDNSVersion", "coredns-version", "COREDNS_IMAGE_TAG", "Tag of the CoreDNS image.", d.Images.CoreDNSVersion},
		{"images.konnectivityVersion", "konnectivity-version", "", "Tag of the konnectivity images.", d.Images.KonnectivityVersion},
		{"images.keepalived", "keepalived-image", "", "Whole reference of the image that holds virtual IPs.", d.Images.Keepalived},
		{"network.serviceCIDRs", "service-cidr", "SERVICE_SUBNET", "Service ranges of tenants, with a comma between two.", d.Network.ServiceCIDRs},
		{"datastore.replicas", "etcd-replicas", "", "etcd members for each tenant: 1, 3 or 5.", int(d.Datastore.Replicas)},
		{"certificates.validity", "certificate-validity", "", "Lifetime of tenants' certificates.", d.Certificates.Validity},
		{"placement.nodeLabel", "placement-label", "VIRTUAL_CONTROLLER_LABEL", "Label of the host nodes that run control planes.", d.Placement.NodeLabel},
		{"machines.addressType", "node-address-type", "PREFERRED_ADDRESS_TYPE", "Which of a Node's addresses to use: InternalIP or ExternalIP.", d.Machines.AddressType},
		{"machines.agentPort", "agent-port", "EXECTOR_SERVER_PORT", "Port of the node-agents.", d.Machines.AgentPort},
		{"machines.controlPlaneLabel", "control-plane-label", "CONTROL_PLANE_LABEL", "Label of the host's control-plane nodes, which are never lent.", d.Machines.ControlPlaneLabel},
		{"machines.maxParallelMoves", "max-parallel-moves", "NODE_TASK_MAX_GOROUTINES", "How many machines may be on the move at once.", d.Machines.MaxParallelMoves},
		{"machines.joinTimeout", "join-timeout", "", "How long a machine may take to get into a tenant before it is rolled back.", d.Machines.JoinTimeout},
		{"machines.alwaysDrainHost", "always-drain-host", "", "Drain the host's pods from a machine even for a tenant that sets forceDestroy.", d.Machines.AlwaysDrainHost},
		{"kubelets.source", "kubelet-source", "", "URL of the kubelets that upgrades bring, with {version} and {arch} in it.", d.Kubelets.Source},
		{"networkPolicies", "network-policies", "", "Keep other pods from each tenant's control plane with a NetworkPolicy.", d.NetworkPolicies},
		{"fillSpecKubeconfig", "fill-spec-kubeconfig", "", "Copy each admin kubeconfig into spec.kubeconfig, as Kosmos does. Whoever can read a VirtualCluster is then its admin.", d.FillSpecKubeconfig},
	}
}

// variables returns the names that the setting has in the environment, the stronger first.
func (s setting) variables() []string {
	names := []string{"KUBENEST_" + strings.ToUpper(strings.ReplaceAll(s.flag, "-", "_"))}
	if s.kosmosEnv != "" {
		names = append(names, s.kosmosEnv)
	}
	return names
}

// AddFlags adds --config and a flag for each setting that has one.
func AddFlags(flags *pflag.FlagSet) {
	flags.String(fileFlag, "", "Path of a "+Kind+" file.")
	for _, s := range settings() {
		usage := fmt.Sprintf("%s [$%s]", s.usage, strings.Join(s.variables(), ", $"))
		switch preset := s.preset.(type) {
		case bool:
			flags.Bool(s.flag, preset, usage)
		case int:
			flags.Int(s.flag, preset, usage)
		case time.Duration:
			flags.Duration(s.flag, preset, usage)
		case []netip.Prefix:
			flags.String(s.flag, preset[0].String(), usage)
		default:
			flags.String(s.flag, fmt.Sprint(preset), usage)
		}
	}
}
