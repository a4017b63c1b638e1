package controlplane

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	cloudControllerProgram = "kubenest-cloud-controller"
	cloudControllerPort    = 10258
)

// CloudController is what the operator adds to a Plane to run its cloud controller.
type CloudController struct {
	// Namespace is the operator's. In the tenant's, whoever may read Secrets or run pods would have the credentials.
	Namespace, Image, CredentialsSecret string
}

// CloudControllerObjects returns the cloud controller and its kubeconfig. While it runs, it follows the credentials
// and the ConfigMap of its own name.
func (p Plane) CloudControllerObjects(c CloudController) (*coreac.SecretApplyConfiguration, *appsac.DeploymentApplyConfiguration) {
	name, kubeconfig := p.Cloud.Controller(), p.Credentials.Control[pki.CloudController.Kubeconfig()]
	container := podspec.Container(string(tenant.PartCloudController), c.Image, "/"+cloudControllerProgram).
		WithArgs(podspec.Flags{
			"kubeconfig":       "/etc/tenant/" + v1alpha1.KubeconfigKey,
			"cloud-config-map": c.Namespace + "/" + name,
			"credentials-dir":  "/etc/cloud",
		}.Args()...).
		WithPorts(podspec.Port("metrics", cloudControllerPort)).
		// What it holds is the tenant's to make large.
		WithResources(podspec.Requests("5m", "32Mi").WithLimits(corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")})).
		WithVolumeMounts(podspec.Mount("tenant", "/etc/tenant"), podspec.Mount("cloud", "/etc/cloud"))
	podspec.Probed(container, http(cloudControllerPort, "/readyz"), http(cloudControllerPort, "/healthz"))

	pod := p.pod(tenant.PartCloudController).WithContainers(container).
		WithServiceAccountName(cloudControllerProgram).WithAutomountServiceAccountToken(true).
		WithVolumes(podspec.SecretVolume("tenant", name), podspec.SecretVolume("cloud", c.CredentialsSecret))
	// The tenant's would name Secrets of the operator's namespace. The ServiceAccount has the operator's own.
	pod.ImagePullSecrets, pod.Affinity.PodAntiAffinity = nil, nil

	labels := map[string]string{v1alpha1.LabelComponent: string(tenant.PartCloudController)}
	maps.Copy(labels, p.LabelsAbroad())
	return coreac.Secret(name, c.Namespace).WithData(pki.Files{v1alpha1.KubeconfigKey: kubeconfig}),
		appsac.Deployment(name, c.Namespace).WithLabels(labels).WithSpec(appsac.DeploymentSpec().
			WithReplicas(1).WithRevisionHistoryLimit(2).WithSelector(podspec.Selector(labels)).
			WithTemplate(podspec.Template(labels, checksum.Of(kubeconfig), pod)))
}
