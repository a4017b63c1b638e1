package addons

import (
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const (
	proxyName       = "kube-proxy"
	proxyDir        = "/var/lib/kube-proxy"
	proxyKubeconfig = "kubeconfig.conf"
	proxyHealthPort = 10256
	apiServerName   = "kubernetes.default.svc"
	tokenDir        = "/var/run/secrets/kubernetes.io/serviceaccount/"
)

func kubeProxy(t *tenant.Tenant, access tenant.Access) ([]runtime.ApplyConfiguration, error) {
	if t.Supplied.KubeProxy {
		return nil, nil
	}
	// kube-proxy is what makes the kubernetes Service work, so it needs the real addresses. Given a name that has
	// several, it tries each in turn.
	route, pod := access.APIServerRoute(), coreac.PodSpec()
	server := route.Endpoints()[0]
	if len(route.Addresses) > 1 {
		server = net.JoinHostPort(apiServerName, strconv.Itoa(int(route.Port)))
		for _, address := range route.Addresses {
			pod.WithHostAliases(coreac.HostAlias().WithIP(address.String()).WithHostnames(apiServerName))
		}
	}
	kubeconfig, err := pki.Kubeconfig(t.Name, proxyName,
		clientcmdv1.Cluster{Server: "https://" + server, CertificateAuthority: tokenDir + corev1.ServiceAccountRootCAKey},
		clientcmdv1.AuthInfo{TokenFile: tokenDir + corev1.ServiceAccountTokenKey})
	if err != nil {
		return nil, err
	}
	flags := podspec.Flags{
		"kubeconfig":        proxyDir + "/" + proxyKubeconfig,
		"hostname-override": "$(NODE_NAME)",
		"proxy-mode":        t.KubeProxy.Mode,
	}
	if t.Network.Routed {
		// Another CNI plugin may hand out addresses from a range of its own.
		flags["cluster-cidr"] = tenant.JoinRanges(t.Network.Pods)
	}
	const lock, modules = "/run/xtables.lock", "/lib/modules"
	container := podspec.Container(proxyName, t.Images.KubeProxy, "kube-proxy").
		WithSecurityContext(coreac.SecurityContext().WithPrivileged(true)).
		WithArgs(flags.Args(t.KubeProxy.ExtraArgs...)...).
		WithEnv(podspec.FieldEnv("NODE_NAME", "spec.nodeName")).
		WithResources(podspec.Requests("10m", "32Mi")).
		WithVolumeMounts(podspec.Mount("config", proxyDir), podspec.Mount("modules", modules), coreac.VolumeMount().WithName("lock").WithMountPath(lock))
	// /healthz would also fail for a Node that is being deleted.
	healthy := podspec.Get(corev1.URISchemeHTTP, proxyHealthPort, "/livez")
	pod.WithContainers(podspec.Probed(container, healthy, healthy)).WithVolumes(
		podspec.ConfigMapVolume("config", proxyName),
		coreac.Volume().WithName("modules").WithHostPath(coreac.HostPathVolumeSource().WithPath(modules)),
		coreac.Volume().WithName("lock").WithHostPath(coreac.HostPathVolumeSource().WithPath(lock).WithType(corev1.HostPathFileOrCreate)))
	daemonSet := onEveryMachine(proxyName, pod)
	daemonSet.Spec.Template.WithAnnotations(map[string]string{podspec.ChecksumAnnotation: checksum.Of(kubeconfig)})
	return []runtime.ApplyConfiguration{
		coreac.ServiceAccount(proxyName, namespace),
		grant("kubenest:kube-proxy", "system:node-proxier", serviceAccount(proxyName)),
		coreac.ConfigMap(proxyName, namespace).WithData(map[string]string{proxyKubeconfig: string(kubeconfig)}),
		daemonSet,
	}, nil
}
