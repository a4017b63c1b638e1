package controlplane

import (
	"maps"
	"path"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/apiconfig"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// APIServerObjects returns the Deployment of the API server and its konnectivity server, and the ConfigMap that joins them.
func (p Plane) APIServerObjects() (*coreac.ConfigMapApplyConfiguration, *appsac.DeploymentApplyConfiguration, error) {
	keys, tunnelKeys := p.keyring("pki"), p.keyring("tunnel-pki")
	egress, err := p.egressConfig(keys)
	if err != nil {
		return nil, nil, err
	}
	port := p.listenPorts().APIServer
	apiServer := podspec.Container("kube-apiserver", p.Images.APIServer, "kube-apiserver", podspec.BindService).
		WithArgs(p.apiServerFlags(keys).Args()...).
		WithEnv(podspec.FieldEnv("POD_IP", "status.podIP")).
		WithPorts(podspec.Port(portClient, port)).
		WithResources(podspec.Requests("50m", "256Mi")).
		WithVolumeMounts(keys.mount(), podspec.Mount("auth", authDir), podspec.Mount("egress", egressDir), socketMount())
	// Restarting an API server does not cure etcd.
	podspec.Probed(apiServer, https(port, "/readyz"), https(port, "/livez?exclude=etcd"))

	pod := p.pod(tenant.PartAPIServer).WithContainers(apiServer, p.tunnelServer(tunnelKeys))
	pod.WithVolumes(keys.asVolume(), tunnelKeys.asVolume(), podspec.ConfigMapVolume("egress", p.TunnelConfigMap()), socketVolume())
	pod.WithVolumes(podspec.SecretVolume("auth", p.AuthSecret()))
	if p.onHostNetwork() {
		p.pinToEntries(pod.WithHostNetwork(true).WithDNSPolicy(corev1.DNSClusterFirstWithHostNet))
	}
	inputs := checksum.Of([]byte(keys.checksum()), []byte(tunnelKeys.checksum()), egress)
	deployment := p.deployment(tenant.PartAPIServer, p.APIServer.Replicas, inputs, pod)
	deployment.Spec.WithStrategy(p.apiServerStrategy())
	return coreac.ConfigMap(p.TunnelConfigMap(), p.Namespace).WithData(map[string]string{egressFile: string(egress)}), deployment, nil
}

// apiServerStrategy starts a new pod before it stops an old one, unless the old one holds the node's ports.
func (p Plane) apiServerStrategy() *appsac.DeploymentStrategyApplyConfiguration {
	surge, unavailable := intstr.FromInt32(1), intstr.FromInt32(0)
	if p.onHostNetwork() {
		// A replica with no node to run on counts as unavailable, and must not keep a change from the others.
		surge, unavailable = intstr.FromInt32(0), intstr.FromInt32(1+p.APIServer.Replicas-max(1, int32(p.Access.LiveEntries())))
	}
	return appsac.DeploymentStrategy().WithType(appsv1.RollingUpdateDeploymentStrategyType).
		WithRollingUpdate(appsac.RollingUpdateDeployment().WithMaxSurge(surge).WithMaxUnavailable(unavailable))
}

func (p Plane) apiServerFlags(keys *keyring) podspec.Flags {
	issuer := p.tokenIssuer()
	flags := podspec.Flags{
		"service-cluster-ip-range": tenant.JoinRanges(p.Network.Services),
		"allow-privileged":         "true",
		"profiling":                "false",
		// Otherwise open watches hold a stopping server, and its ports, for a minute.
		"shutdown-send-retry-after": "true",

		"tls-cert-file":        keys.control(pki.APIServer.Cert()),
		"tls-private-key-file": keys.control(pki.APIServer.Key()),
		"tls-min-version":      "VersionTLS12",
		"tls-cipher-suites":    cipherSuites,

		"client-ca-file":              keys.control(pki.ClusterCA.Cert()),
		"authentication-config":       path.Join(authDir, apiconfig.AuthenticationFile),
		"authorization-config":        path.Join(authDir, apiconfig.AuthorizationFile),
		"enable-admission-plugins":    "NodeRestriction",
		"enable-bootstrap-token-auth": "true",

		issuerFlag:                 issuer,
		"service-account-jwks-uri": issuer + "/openid/v1/jwks",

		"egress-selector-config-file":     egressDir + "/" + egressFile,
		"kubelet-certificate-authority":   keys.control(pki.ClusterCA.Cert()),
		"kubelet-client-certificate":      keys.control(pki.KubeletClient.Cert()),
		"kubelet-client-key":              keys.control(pki.KubeletClient.Key()),
		"kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",

		"enable-aggregator-routing":          "true",
		"proxy-client-cert-file":             keys.control(pki.FrontProxyClient.Cert()),
		"proxy-client-key-file":              keys.control(pki.FrontProxyClient.Key()),
		"requestheader-client-ca-file":       keys.control(pki.FrontProxyCA.Cert()),
		"requestheader-allowed-names":        pki.FrontProxyUser,
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	}
	maps.Copy(flags, p.exposureFlags())
	maps.Copy(flags, p.datastoreFlags(keys))
	maps.Copy(flags, p.keyFlags(keys))
	return flags
}
