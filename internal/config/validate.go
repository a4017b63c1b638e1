package config

import (
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

// These repeat the CRD's rules, which the defaults must meet to be pinned in a status.
var (
	versionPattern    = regexp.MustCompile(`^v1\.3[1-4]\.(0|[1-9][0-9]*)(-[0-9A-Za-z][0-9A-Za-z.-]*)?$`)
	repositoryPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$`)
	tagPattern        = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)
	argPattern        = regexp.MustCompile(`^--[a-z0-9][a-z0-9-]*(=.*)?$`)
	reservedProxyArg  = regexp.MustCompile(`^--(kubeconfig|master|config|cluster-cidr|bind-address|hostname-override)(=|$)`)
)

// problems gathers what is wrong, so that one start-up reports it all.
type problems struct{ field.ErrorList }

func (p *problems) require(ok bool, key string, value any, rule string) {
	if !ok {
		p.ErrorList = append(p.ErrorList, field.Invalid(field.NewPath(key), value, rule))
	}
}

func oneOf[T comparable](value T, allowed ...T) bool { return slices.Contains(allowed, value) }

func (c Config) validate() error {
	var p problems
	p.require(c.APIVersion == v1alpha1.GroupVersion.String(), "apiVersion", c.APIVersion, "must be "+v1alpha1.GroupVersion.String())
	p.require(c.Kind == Kind, "kind", c.Kind, "must be "+Kind)
	p.require(c.KubeNestType == kubeInKube, "kubeNestType", c.KubeNestType, `only "`+kubeInKube+`" is supported yet`)
	p.require(!c.KosmosKubeConfig.AllowNodeOwnByMulticluster, "kosmosKubeConfig.allowNodeOwnbyMulticluster", true, "a machine belongs to one cluster at a time")
	c.validateControlPlane(&p)
	c.validateImages(&p)
	c.validateNetwork(&p)
	c.validateMachines(&p)
	return p.ToAggregate()
}

func (c Config) validateControlPlane(p *problems) {
	kube := c.KubeInKubeConfig
	p.require(versionPattern.MatchString(c.KubernetesVersion), "kubernetesVersion", c.KubernetesVersion, "must be a full version from v1.31 to v1.34, such as v1.34.3")
	p.require(oneOf(kube.ANPMode, v1alpha1.TunnelTCP, v1alpha1.TunnelUDS), "kubeInKubeConfig.anpMode", kube.ANPMode, "must be tcp or uds")
	p.require(kube.APIServerReplicas >= 1 && kube.APIServerReplicas <= 9, "kubeInKubeConfig.apiServerReplicas", kube.APIServerReplicas, "must be from 1 to 9")
	p.require(kube.EtcdStorageClass == "" || len(validation.IsDNS1123Subdomain(kube.EtcdStorageClass)) == 0,
		"kubeInKubeConfig.etcdStorageClass", kube.EtcdStorageClass, "must be the name of a StorageClass")
	size, err := resource.ParseQuantity(kube.EtcdUnitSize)
	p.require(err == nil && size.Cmp(resource.MustParse("256Mi")) >= 0, "kubeInKubeConfig.etcdUnitSize", kube.EtcdUnitSize, "must be a size of at least 256Mi, such as 1Gi")
	p.require(oneOf(c.Datastore.Replicas, 1, 3, 5), "datastore.replicas", c.Datastore.Replicas, "must be 1, 3 or 5")
	validity := c.Certificates.Validity
	p.require(validity >= 10*time.Minute && validity <= 43800*time.Hour, "certificates.validity", validity.String(), "must be a duration from 10m to 43800h, such as 8760h")
}

func (c Config) validateImages(p *problems) {
	const repositoryRule = "must be a registry and an optional path, with no scheme, tag or final slash"
	p.require(repositoryPattern.MatchString(c.Images.Repository), "images.repository", c.Images.Repository, repositoryRule)
	for _, repository := range c.Images.AllowedRepositories {
		p.require(repositoryPattern.MatchString(repository), "images.allowedRepositories", repository, repositoryRule)
	}
	tag := func(key string, value v1alpha1.ImageTag) {
		p.require(tagPattern.MatchString(string(value)), key, value, "must be an image tag")
	}
	tag("images.etcdVersion", c.Images.EtcdVersion)
	tag("images.coreDNSVersion", c.Images.CoreDNSVersion)
	tag("images.konnectivityVersion", c.Images.KonnectivityVersion)
}

func (c Config) validateNetwork(p *problems) {
	p.ErrorList = append(p.ErrorList, tenant.CheckRanges(
		field.NewPath("network.serviceCIDRs"), c.ServiceRanges(), field.NewPath("kubeInKubeConfig.clusterCIDR"), c.PodRanges())...)
	p.require(len(c.Network.DNSDomain) <= 128 && len(validation.IsDNS1123Subdomain(c.Network.DNSDomain)) == 0,
		"network.dnsDomain", c.Network.DNSDomain, "must be a DNS name in lower case")
	p.require(oneOf(c.Network.PodNetwork, v1alpha1.PodNetworkRouted, v1alpha1.PodNetworkNone), "network.podNetwork", c.Network.PodNetwork, "must be routed or none")
	p.require(oneOf(c.KubeProxy.Mode, "iptables", "nftables"), "kubeProxy.mode", c.KubeProxy.Mode, "must be iptables or nftables")
	for _, arg := range c.KubeProxy.ExtraArgs {
		p.require(argPattern.MatchString(string(arg)), "kubeProxy.extraArgs", arg, "must be --name or --name=value")
		p.require(!reservedProxyArg.MatchString(string(arg)), "kubeProxy.extraArgs", arg, "this flag is set by the operator and cannot be replaced")
	}
}

func (c Config) validateMachines(p *problems) {
	m := c.Machines
	p.require(oneOf(m.AddressType, corev1.NodeInternalIP, corev1.NodeExternalIP), "machines.addressType", m.AddressType, "must be InternalIP or ExternalIP")
	p.require(m.AgentPort >= 1 && m.AgentPort <= 65535, "machines.agentPort", m.AgentPort, "must be from 1 to 65535")
	p.require(m.MaxParallelMoves >= 1, "machines.maxParallelMoves", m.MaxParallelMoves, "must be at least 1")
	p.require(len(validation.IsQualifiedName(m.ControlPlaneLabel)) == 0, "machines.controlPlaneLabel", m.ControlPlaneLabel, "must be the key of a label")
	p.require(c.Placement.NodeLabel == "" || len(validation.IsQualifiedName(c.Placement.NodeLabel)) == 0,
		"placement.nodeLabel", c.Placement.NodeLabel, "must be the key of a label")
}
