package plugins

import (
	"encoding/base64"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	proxyKubeconfigVariable = "KUBE_PROXY_KUBECONFIG"
	tokenDir                = "/var/run/secrets/kubernetes.io/serviceaccount/"
	maxKeepalivedReplicas   = 3
)

// HostVariables are for templates of objects in the host.
func HostVariables(t *tenant.Tenant, options []v1alpha1.PluginOption) manifest.Variables {
	variables := manifest.Variables{}
	for _, option := range options {
		variables[option.Name] = option.Value
	}
	maps.Copy(variables, manifest.Variables{"Name": t.Name, "Namespace": t.Namespace, "ImageRepository": t.Images.Repository})
	return variables
}

// TenantVariables are for templates of objects in a tenant. All but Kubenest have Kosmos's names.
func TenantVariables(t *tenant.Tenant, access tenant.Access, dnsMetricsPort int32, options []v1alpha1.PluginOption) (manifest.Variables, error) {
	route := access.APIServerRoute()
	kubeconfig, err := pki.Kubeconfig(t.Name, components.KubeProxy,
		clientcmdv1.Cluster{Server: "https://" + route.Endpoints()[0], CertificateAuthority: tokenDir + corev1.ServiceAccountRootCAKey},
		clientcmdv1.AuthInfo{TokenFile: tokenDir + corev1.ServiceAccountTokenKey})
	if err != nil {
		return nil, err
	}
	variables := HostVariables(t, options)
	maps.Copy(variables, manifest.Variables{
		proxyKubeconfigVariable: base64.StdEncoding.EncodeToString(kubeconfig),
		"HostNodeAddress":       access.Entries[0].Address.String(),
		"PillarLocalDNS":        t.Network.LocalDNSIP().String(),
		"PillarClusterDNS":      t.Network.DNSIP().String(),
		"PillarDNSDomain":       t.Network.DNSDomain,
		"PillarDNSServer":       "",
		"Kubenest": map[string]any{
			"KubernetesVersion": t.Versions.Addons,
			"APIServerHost":     route.Addresses[0].String(),
			"APIServerPort":     strconv.Itoa(int(route.Port)),
			"PodCIDR":           tenant.JoinRanges(t.Network.Pods),
			"ServiceCIDR":       tenant.JoinRanges(t.Network.Services),
		},
	})
	for name, port := range map[string]int32{"DNSPort": access.DNS.UDP, "DNSTCPPort": access.DNS.TCP, "MetricsPort": dnsMetricsPort} {
		if port != 0 {
			variables[name] = strconv.Itoa(int(port))
		}
	}
	if access.VIP.IsValid() {
		replicas := 0
		if len(t.Machines.Policies) > 0 {
			replicas = min(t.Machines.Policies[0].Count, maxKeepalivedReplicas)
		}
		variables["Vip"], variables["KeepalivedReplicas"] = access.VIP.String(), strconv.Itoa(replicas)
	}
	return variables, nil
}

// fillProxyKubeconfig does what Kosmos does to a component's ConfigMap named kube-proxy, with a kubeconfig that
// uses the pod's ServiceAccount where Kosmos's is the admin's.
func fillProxyKubeconfig(objects []*manifest.Object, variables manifest.Variables) error {
	encoded, _ := variables[proxyKubeconfigVariable].(string)
	kubeconfig, err := base64.StdEncoding.DecodeString(encoded)
	for _, object := range objects {
		if err == nil && object.GetKind() == "ConfigMap" && object.GetName() == components.KubeProxy {
			err = unstructured.SetNestedField(object.Object, string(kubeconfig), "data", "kubeconfig.conf")
		}
	}
	return err
}
