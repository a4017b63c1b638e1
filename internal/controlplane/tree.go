package controlplane

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const (
	treeHealthPort      = 8081
	treeAgentHealthPort = 8093
	treeTokenDir        = "/var/run/secrets/konnectivity"
)

// Tree is what the operator adds to a Plane to run the tenant's own ClusterTree.
type Tree struct {
	Image string
	// TunnelAccount is the UID of the service account of the tunnel's agents.
	TunnelAccount types.UID
	// APIServer is the template that the API servers run, with the user's settings.
	APIServer *coreac.PodTemplateSpecApplyConfiguration
}

// TreeObjects returns the tenant's ClusterTree, and the token of the agent through which the API servers reach it.
func (p Plane) TreeObjects(tree Tree) (*coreac.SecretApplyConfiguration, *appsac.DeploymentApplyConfiguration, error) {
	token, err := p.Credentials.TreeTunnelToken(pki.TunnelAccount{Issuer: p.issuerIn(tree.APIServer), Namespace: metav1.NamespaceSystem, UID: tree.TunnelAccount})
	if err != nil {
		return nil, nil, err
	}
	keys, agentKeys := p.keyring("pki"), p.keyring("tunnel-pki")
	pod := p.pod(tenant.PartTree).WithContainers(p.treeManager(tree.Image, keys), p.treeAgent(agentKeys))
	pod.WithVolumes(keys.asVolume(), agentKeys.asVolume(), podspec.SecretVolume("token", p.TreeTunnelSecret()))
	// The agent does not exit on SIGTERM. This is the manager's time to give up its lease.
	pod.WithTerminationGracePeriodSeconds(3)
	deployment := p.deployment(tenant.PartTree, 1, checksum.Of([]byte(keys.checksum()), token), pod)
	// Of two agents for one address, the tunnel might choose that of the pod that does not lead.
	deployment.Spec.WithStrategy(appsac.DeploymentStrategy().WithType(appsv1.RecreateDeploymentStrategyType))
	return coreac.Secret(p.TreeTunnelSecret(), p.Namespace).WithData(pki.Files{corev1.ServiceAccountTokenKey: token}), deployment, nil
}

// issuerIn returns an issuer whose tokens the API server accepts.
func (p Plane) issuerIn(apiServer *coreac.PodTemplateSpecApplyConfiguration) string {
	for _, container := range apiServer.Spec.Containers {
		if issuers := podspec.FlagValues(container.Args, issuerFlag); len(issuers) > 0 {
			return podspec.Unescape(issuers[0])
		}
	}
	return p.tokenIssuer()
}

func (p Plane) treeManager(image string, keys *keyring) *coreac.ContainerApplyConfiguration {
	container := podspec.Container("manager", image, "/kubenest-clustertree").
		WithArgs(podspec.Flags{
			"kubeconfig":            keys.control(pki.Tree.Kubeconfig()),
			"install-crds":          "true",
			"cluster-controller":    "true",
			"multi-cluster-service": "true",
			"daemonset-controller":  "true",
			"reserved-namespaces":   metav1.NamespaceSystem + "," + tenant.TreeNamespace,
			"root-cluster-domain":   p.Network.DNSDomain,
			"leaf-node-ip":          tenant.TreeKubeletIP,
			"tls-cert-file":         keys.control(pki.TreeKubelet.Cert()),
			"tls-private-key-file":  keys.control(pki.TreeKubelet.Key()),
			// What the API server publishes still holds the CAs that a rotation has retired.
			"client-ca-file": keys.control(pki.ClusterCA.Cert()),
		}.Args()...).
		WithPorts(podspec.Port("metrics", 8080)).
		// What it holds is the tenant's to make large.
		WithResources(podspec.Requests("10m", "48Mi").WithLimits(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")})).
		WithVolumeMounts(keys.mount())
	return podspec.Probed(container, http(treeHealthPort, "/readyz"), http(treeHealthPort, "/healthz"))
}

// treeAgent is given only the leaf Nodes' address to serve, so the tunnel does not lead into the host's network.
func (p Plane) treeAgent(keys *keyring) *coreac.ContainerApplyConfiguration {
	container := podspec.Container(tenant.TunnelAgent, p.Images.TunnelAgent, "/proxy-agent").
		WithArgs(podspec.Flags{
			"proxy-server-host":          p.Host(p.TunnelEndpointsService()),
			"proxy-server-port":          number(p.listenPorts().TunnelAgent),
			"ca-cert":                    keys.control(pki.ClusterCA.Cert()),
			"service-account-token-path": treeTokenDir + "/" + corev1.ServiceAccountTokenKey,
			"agent-identifiers":          "host=" + tenant.TreeKubeletIP,
			"health-server-port":         number(treeAgentHealthPort),
			"admin-bind-address":         "127.0.0.1",
			"keepalive-time":             "30s",
			"sync-interval-cap":          "2s",
			"sync-forever":               "true",
		}.Args()...).
		WithResources(podspec.Requests("5m", "16Mi")).
		WithVolumeMounts(keys.mount(), podspec.Mount("token", treeTokenDir))
	return podspec.Probed(container, http(treeAgentHealthPort, "/readyz"), http(treeAgentHealthPort, "/healthz"))
}

// tunnelStrategies reach a kubelet through the agent on its own machine, so that one sick machine does not hide
// another, and all else through any agent but the tree's.
func (p Plane) tunnelStrategies() string {
	if p.Tree {
		return "destHost,defaultRoute"
	}
	return "destHost,default"
}
