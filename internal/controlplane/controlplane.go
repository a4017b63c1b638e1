// Package controlplane builds the host objects of a tenant's control plane. It does no I/O, and equal input
// gives equal objects. Package revision adds the user's settings to them.
package controlplane

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Plane holds all that a control plane is made from.
type Plane struct {
	*tenant.Tenant
	Access      tenant.Access
	Credentials *pki.Credentials
}

// Secrets returns every Secret but the one with the roots.
func (p Plane) Secrets() []*coreac.SecretApplyConfiguration {
	secret := func(name string, files pki.Files) *coreac.SecretApplyConfiguration {
		return coreac.Secret(name, p.Namespace).WithAnnotations(map[string]string{v1alpha1.AnnotationFormat: pki.Format}).WithData(files)
	}
	secrets := []*coreac.SecretApplyConfiguration{
		secret(p.EtcdCertSecret(), p.Credentials.Etcd),
		secret(p.CertSecret(), p.Credentials.Control),
		secret(p.AdminSecret(), pki.Files{v1alpha1.KubeconfigKey: p.Credentials.AdminKubeconfig}),
		secret(p.InternalAdminSecret(), pki.Files{v1alpha1.KubeconfigKey: p.Credentials.InternalKubeconfig}),
	}
	if p.Store.Shared() {
		return secrets[1:]
	}
	return secrets
}

// pod returns a pod with no containers. It has no credential for the host, and runs where nothing is lent.
func (p Plane) pod(part tenant.Part) *coreac.PodSpecApplyConfiguration {
	return podspec.Placed(p.unplacedPod(part), p.Settings.Placement)
}

func (p Plane) unplacedPod(part tenant.Part) *coreac.PodSpecApplyConfiguration {
	pod := podspec.Restricted().WithAutomountServiceAccountToken(false).WithAffinity(coreac.Affinity().
		WithNodeAffinity(onlyOn(p.eligibleNodes())).WithPodAntiAffinity(podspec.Apart(p.PartLabels(part))))
	for _, key := range toleratedTaints(p.Tenant) {
		pod.WithTolerations(tolerate(key))
	}
	for _, secret := range p.ImagePullSecrets {
		pod.WithImagePullSecrets(coreac.LocalObjectReference().WithName(secret.Name))
	}
	return pod
}

func (p Plane) deployment(part tenant.Part, replicas int32, checksum string, pod *coreac.PodSpecApplyConfiguration) *appsac.DeploymentApplyConfiguration {
	labels := p.PartLabels(part)
	return appsac.Deployment(p.Workload(part), p.Namespace).WithLabels(labels).WithSpec(appsac.DeploymentSpec().
		WithReplicas(replicas).WithRevisionHistoryLimit(2).WithSelector(podspec.Selector(labels)).
		WithTemplate(podspec.Template(labels, checksum, pod)))
}

func number(n int32) string { return strconv.Itoa(int(n)) }

// cipherSuites are the TLS 1.2 suites with forward secrecy and authenticated encryption.
var cipherSuites = strings.Join([]string{
	"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
	"TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
}, ",")

func https(port int32, path string) *coreac.HTTPGetActionApplyConfiguration {
	return podspec.Get(corev1.URISchemeHTTPS, port, path)
}

func http(port int32, path string) *coreac.HTTPGetActionApplyConfiguration {
	return podspec.Get(corev1.URISchemeHTTP, port, path)
}
