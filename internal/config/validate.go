package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const maxShards = 32

// These repeat the CRD's rules, which the defaults must meet to be pinned in a status.
var (
	versionPattern    = regexp.MustCompile(`^v1\.3[1-4]\.(0|[1-9][0-9]*)(-[0-9A-Za-z][0-9A-Za-z.-]*)?$`)
	repositoryPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*$`)
	tagPattern        = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)
	referencePattern  = regexp.MustCompile(`^[a-z0-9][A-Za-z0-9._:/@-]{0,399}$`)
	argPattern        = regexp.MustCompile(`^--[a-z0-9][a-z0-9-]*(=.*)?$`)
	reservedArg       = regexp.MustCompile(`^--(etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)|(client|root|requestheader-client)-ca-file|(tls|proxy-client|cluster-signing)-(cert|key|private-key)-file|service-account-(signing-|private-)?key-file|kubelet-(client-certificate|client-key|certificate-authority)|encryption-provider-config|egress-selector-config-file|secure-port|(bind|advertise)-address|service-cluster-ip-range|cluster-cidr|authorization-(mode|config)|(authentication-|authorization-)?kubeconfig|master|config|hostname-override)(=|$)`)
	sizePattern       = regexp.MustCompile(`^[0-9]{1,15}([.][0-9]{1,3})?([kMGT]|[KMGT]i)?$`)
	domainPattern     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$`)
)

func isRepository(text string) bool { return len(text) <= 200 && repositoryPattern.MatchString(text) }

// isVolumeSize looks at the form first, since a large exponent takes hours to compare.
func isVolumeSize(text string) bool {
	if !sizePattern.MatchString(text) {
		return false
	}
	size, err := resource.ParseQuantity(text)
	return err == nil && size.Cmp(resource.MustParse("256Mi")) >= 0
}

// problems gathers what is wrong, so that one start-up reports it all.
type problems []error

func (p *problems) require(ok bool, key string, value any, rule string) {
	if !ok {
		*p = append(*p, field.Invalid(field.NewPath(key), value, rule))
	}
}

func oneOf[T comparable](value T, allowed ...T) bool { return slices.Contains(allowed, value) }

func (c Config) validate() error {
	var p problems
	p.require(c.APIVersion == v1alpha1.GroupVersion.String(), "apiVersion", c.APIVersion, "must be "+v1alpha1.GroupVersion.String())
	p.require(c.Kind == Kind, "kind", c.Kind, "must be "+Kind)
	p.require(oneOf(c.KubeNestType, kubeInKube, kosmosInKube), "kubeNestType", c.KubeNestType, `must be "`+kubeInKube+`" or "`+kosmosInKube+`"`)
	p.require(!c.KosmosKubeConfig.AllowNodeOwnByMulticluster, "kosmosKubeConfig.allowNodeOwnbyMulticluster", true, "a machine belongs to one cluster at a time")
	c.validateControlPlane(&p)
	c.validateImages(&p)
	c.validateNetwork(&p)
	c.validateMachines(&p)
	c.validateShards(&p)
	c.Kubelets.validate(&p)
	c.Plugins.validate(&p)
	return errors.Join(p...)
}

func (c Config) validateControlPlane(p *problems) {
	kube := c.KubeInKubeConfig
	p.require(len(c.KubernetesVersion) <= 64 && versionPattern.MatchString(c.KubernetesVersion), "kubernetesVersion", c.KubernetesVersion, "must be a full version from v1.31 to v1.34, such as v1.34.3")
	p.require(oneOf(kube.ANPMode, v1alpha1.TunnelTCP, v1alpha1.TunnelUDS), "kubeInKubeConfig.anpMode", kube.ANPMode, "must be tcp or uds")
	p.require(kube.APIServerReplicas >= 1 && kube.APIServerReplicas <= 9, "kubeInKubeConfig.apiServerReplicas", kube.APIServerReplicas, "must be from 1 to 9")
	p.require(kube.EtcdStorageClass == "" || len(validation.IsDNS1123Subdomain(kube.EtcdStorageClass)) == 0,
		"kubeInKubeConfig.etcdStorageClass", kube.EtcdStorageClass, "must be the name of a StorageClass")
	p.require(isVolumeSize(kube.EtcdUnitSize), "kubeInKubeConfig.etcdUnitSize", kube.EtcdUnitSize, "must be a size of at least 256Mi, such as 1Gi")
	p.require(oneOf(c.Datastore.Replicas, 1, 3, 5), "datastore.replicas", c.Datastore.Replicas, "must be 1, 3 or 5")
	validity := c.Certificates.Validity
	p.require(validity >= 5*time.Minute && validity <= 43800*time.Hour, "certificates.validity", validity.String(), "must be a duration from 5m to 43800h, such as 8760h")
}

func (c Config) validateShards(p *problems) {
	p.require(len(c.Shards) <= maxShards, "shards", len(c.Shards), fmt.Sprintf("must have at most %d names", maxShards))
	for i, name := range c.Shards {
		p.require(len(name) <= 30 && len(validation.IsDNS1123Label(name)) == 0, "shards", name, "must be at most 30 small letters, digits and inner hyphens")
		p.require(!slices.Contains(c.Shards[:i], name), "shards", name, "is listed twice")
	}
}

func (c Config) validateImages(p *problems) {
	const repositoryRule = "must be a registry and an optional path of at most 200 characters, with no scheme, tag or final slash"
	p.require(isRepository(c.Images.Repository), "images.repository", c.Images.Repository, repositoryRule)
	for _, repository := range c.Images.AllowedRepositories {
		p.require(isRepository(repository), "images.allowedRepositories", repository, repositoryRule)
	}
	tag := func(key string, value v1alpha1.ImageTag) {
		p.require(tagPattern.MatchString(string(value)), key, value, "must be an image tag")
	}
	tag("images.etcdVersion", c.Images.EtcdVersion)
	tag("images.coreDNSVersion", c.Images.CoreDNSVersion)
	tag("images.konnectivityVersion", c.Images.KonnectivityVersion)
	p.require(referencePattern.MatchString(c.Images.Keepalived), "images.keepalived", c.Images.Keepalived, "must be the reference of an image")
}

func (c Config) validateNetwork(p *problems) {
	for _, problem := range tenant.CheckRanges(field.NewPath("network.serviceCIDRs"), c.ServiceRanges(), field.NewPath("kubeInKubeConfig.clusterCIDR"), c.PodRanges()) {
		*p = append(*p, problem)
	}
	p.require(len(c.Network.DNSDomain) <= 128 && domainPattern.MatchString(c.Network.DNSDomain),
		"network.dnsDomain", c.Network.DNSDomain, "must be a DNS name in lower case, of at most 128 characters")
	p.require(oneOf(c.Network.PodNetwork, v1alpha1.PodNetworkRouted, v1alpha1.PodNetworkNone), "network.podNetwork", c.Network.PodNetwork, "must be routed or none")
	p.require(oneOf(c.KubeProxy.Mode, "iptables", "nftables"), "kubeProxy.mode", c.KubeProxy.Mode, "must be iptables or nftables")
	p.require(len(c.KubeProxy.ExtraArgs) <= 64, "kubeProxy.extraArgs", len(c.KubeProxy.ExtraArgs), "must have at most 64 flags")
	for _, arg := range c.KubeProxy.ExtraArgs {
		p.require(len(arg) <= 2048 && argPattern.MatchString(string(arg)), "kubeProxy.extraArgs", arg, "must be --name or --name=value, in at most 2048 characters")
		p.require(!reservedArg.MatchString(string(arg)), "kubeProxy.extraArgs", arg, "this flag is set by the operator and cannot be replaced")
	}
}

func (c Config) validateMachines(p *problems) {
	m := c.Machines
	p.require(oneOf(m.AddressType, corev1.NodeInternalIP, corev1.NodeExternalIP), "machines.addressType", m.AddressType, "must be InternalIP or ExternalIP")
	p.require(m.AgentPort >= 1 && m.AgentPort <= 65535, "machines.agentPort", m.AgentPort, "must be from 1 to 65535")
	p.require(m.JoinTimeout >= 30*time.Second, "machines.joinTimeout", m.JoinTimeout.String(), "must be a duration of at least 30s, such as 5m")
	p.require(m.MaxParallelMoves >= 1, "machines.maxParallelMoves", m.MaxParallelMoves, "must be at least 1")
	p.require(len(validation.IsQualifiedName(m.ControlPlaneLabel)) == 0, "machines.controlPlaneLabel", m.ControlPlaneLabel, "must be the key of a label")
	p.require(c.Placement.NodeLabel == "" || len(validation.IsQualifiedName(c.Placement.NodeLabel)) == 0,
		"placement.nodeLabel", c.Placement.NodeLabel, "must be the key of a label")
	for _, key := range c.Placement.AllowedTaints {
		p.require(len(validation.IsQualifiedName(key)) == 0, "placement.allowedTaints", key, "must be the key of a taint")
	}
}
