package addons

import (
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/kubeadmconfig"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// BootstrapGroup holds the tokens that may join a machine. It is kubeadm's, so `kubeadm token create` works too.
const BootstrapGroup = "system:bootstrappers:kubeadm:default-node-token"

const (
	clusterInfo   = "cluster-info"
	kubeletConfig = "kubelet-config"
)

// clusterConfiguration is the part of kubeadm's type that a worker needs. kubeadm publishes no Go types.
type clusterConfiguration struct {
	metav1.TypeMeta
	ClusterName       string     `json:"clusterName"`
	KubernetesVersion string     `json:"kubernetesVersion"`
	Networking        networking `json:"networking"`
}

type networking struct {
	DNSDomain     string `json:"dnsDomain"`
	ServiceSubnet string `json:"serviceSubnet"`
	PodSubnet     string `json:"podSubnet"`
}

// kubeletConfiguration holds what the cluster decides; the kubelet's own type would also write a zero for much that
// it does not. kubeadm adds its defaults, which include authenticating and authorising the kubelet's clients.
type kubeletConfiguration struct {
	metav1.TypeMeta
	ClusterDNS         []netip.Addr `json:"clusterDNS"`
	ClusterDomain      string       `json:"clusterDomain"`
	RotateCertificates bool         `json:"rotateCertificates"`
	ServerTLSBootstrap bool         `json:"serverTLSBootstrap"`
}

// Bootstrap returns what `kubeadm join` reads and the rights that it needs. ca is the tenant's, in PEM.
func Bootstrap(t *tenant.Tenant, access tenant.Access, ca []byte) ([]runtime.ApplyConfiguration, error) {
	discovery, discoveryErr := yaml.Marshal(clientcmdv1.Config{APIVersion: "v1", Kind: "Config", Clusters: []clientcmdv1.NamedCluster{
		{Cluster: clientcmdv1.Cluster{Server: access.URL(), CertificateAuthorityData: ca}},
	}})
	cluster, clusterErr := yaml.Marshal(clusterConfiguration{
		TypeMeta:    metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "ClusterConfiguration"},
		ClusterName: t.Name, KubernetesVersion: t.Versions.OldestAPIServer(),
		Networking: networking{DNSDomain: t.Network.DNSDomain, ServiceSubnet: tenant.JoinRanges(t.Network.Services), PodSubnet: tenant.JoinRanges(t.Network.Pods)},
	})
	kubelet, kubeletErr := yaml.Marshal(kubeletConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration"},
		ClusterDNS: []netip.Addr{t.Network.DNSIP()}, ClusterDomain: t.Network.DNSDomain, RotateCertificates: true, ServerTLSBootstrap: true,
	})
	if err := errors.Join(discoveryErr, clusterErr, kubeletErr); err != nil {
		return nil, err
	}

	const discover, configure, getNodes = "kubenest:cluster-info", "kubenest:join-configuration", "kubenest:get-nodes"
	joiners := named(rbacv1.GroupKind, BootstrapGroup)
	return []runtime.ApplyConfiguration{
		// The controller manager adds a signature for each token to this ConfigMap, under keys of its own.
		coreac.ConfigMap(clusterInfo, metav1.NamespacePublic).WithData(map[string]string{"kubeconfig": string(discovery)}),
		rbacac.Role(discover, metav1.NamespacePublic).WithRules(get("configmaps", clusterInfo)),
		grantIn(metav1.NamespacePublic, discover, named(rbacv1.UserKind, user.Anonymous)),

		coreac.ConfigMap(kubeadmconfig.Name, namespace).WithData(map[string]string{"ClusterConfiguration": string(cluster)}),
		coreac.ConfigMap(kubeletConfig, namespace).WithData(map[string]string{"kubelet": string(kubelet)}),
		rbacac.Role(configure, namespace).WithRules(get("configmaps", kubeadmconfig.Name, kubeletConfig)),
		grantIn(namespace, configure, joiners, named(rbacv1.GroupKind, user.NodesGroup)),

		// kubeadm refuses to join under the name of a Node that is Ready.
		rbacac.ClusterRole(getNodes).WithRules(get("nodes")),
		grant(getNodes, getNodes, joiners),
		grant("kubenest:kubelet-bootstrap", "system:node-bootstrapper", joiners),
		grant("kubenest:kubelet-bootstrap-approval", "system:certificates.k8s.io:certificatesigningrequests:nodeclient", joiners),
	}, nil
}

func get(resource string, names ...string) *rbacac.PolicyRuleApplyConfiguration {
	return rbacac.PolicyRule().WithAPIGroups(corev1.GroupName).WithResources(resource).WithResourceNames(names...).WithVerbs("get")
}
