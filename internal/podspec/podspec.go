// Package podspec holds the pieces that the pods of control planes and of add-ons share.
package podspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ChecksumAnnotation holds a digest of the files that a pod reads once, so that new content replaces the pod.
const ChecksumAnnotation = "kosmos.io/inputs"

// HeadroomVariable tells a Go program by how many percent its heap may grow between collections.
const HeadroomVariable = "GOGC"

// nonRoot is the user of the distroless images.
const nonRoot = 65532

// Restricted returns a pod that meets the restricted Pod Security level.
func Restricted() *coreac.PodSpecApplyConfiguration {
	return coreac.PodSpec().WithEnableServiceLinks(false).WithSecurityContext(coreac.PodSecurityContext().
		WithRunAsNonRoot(true).WithRunAsUser(nonRoot).WithRunAsGroup(nonRoot).
		WithFSGroup(nonRoot).WithFSGroupChangePolicy(corev1.FSGroupChangeOnRootMismatch).
		WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)))
}

// Container returns a container with a read-only root and no capabilities but those given.
func Container(name, image, program string, capabilities ...corev1.Capability) *coreac.ContainerApplyConfiguration {
	return coreac.Container().WithName(name).WithImage(image).WithCommand(program).
		WithImagePullPolicy(corev1.PullIfNotPresent).
		WithTerminationMessagePolicy(corev1.TerminationMessageFallbackToLogsOnError).
		WithSecurityContext(coreac.SecurityContext().
			WithAllowPrivilegeEscalation(false).WithReadOnlyRootFilesystem(true).
			WithCapabilities(coreac.Capabilities().WithDrop("ALL").WithAdd(capabilities...)))
}

// BindService is a file capability of the upstream kube-apiserver and CoreDNS programs. The kernel refuses to
// start them without it, whatever port they use.
const BindService corev1.Capability = "NET_BIND_SERVICE"

// Resources returns the user's requests and limits.
func Resources(user v1alpha1.Resources) *coreac.ResourceRequirementsApplyConfiguration {
	resources := coreac.ResourceRequirements()
	if len(user.Requests) > 0 {
		resources.WithRequests(rounded(user.Requests))
	}
	if len(user.Limits) > 0 {
		resources.WithLimits(rounded(user.Limits))
	}
	return resources
}

// rounded returns amounts as the API server stores them, so that they do not look like drift.
func rounded(amounts corev1.ResourceList) corev1.ResourceList {
	result := amounts.DeepCopy()
	for name, amount := range result {
		amount.RoundUp(resource.Milli)
		result[name] = amount
	}
	return result
}

// Requests returns requests with no limits.
func Requests(cpu, memory string) *coreac.ResourceRequirementsApplyConfiguration {
	return coreac.ResourceRequirements().WithRequests(corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cpu),
		corev1.ResourceMemory: resource.MustParse(memory),
	})
}

// Placed gives pod the user's node selector and tolerations.
func Placed(pod *coreac.PodSpecApplyConfiguration, placement v1alpha1.Placement) *coreac.PodSpecApplyConfiguration {
	for _, user := range placement.Tolerations {
		toleration := coreac.Toleration().WithKey(user.Key).WithOperator(cmp.Or(user.Operator, corev1.TolerationOpEqual))
		pod.WithTolerations(toleration.WithValue(user.Value).WithEffect(user.Effect))
	}
	return pod.WithNodeSelector(placement.NodeSelector)
}

// Get returns an HTTP probe's request.
func Get(scheme corev1.URIScheme, port int32, path string) *coreac.HTTPGetActionApplyConfiguration {
	return coreac.HTTPGetAction().WithScheme(scheme).WithPort(intstr.FromInt32(port)).WithPath(path)
}

// Probed gives container its probes. It asks every second while the program starts, so that no time is lost,
// and is slow to kill one that is merely busy.
func Probed(container *coreac.ContainerApplyConfiguration, ready, live *coreac.HTTPGetActionApplyConfiguration) *coreac.ContainerApplyConfiguration {
	return container.WithStartupProbe(Probe(ready, 1, 600)).WithReadinessProbe(Probe(ready, 3, 3)).WithLivenessProbe(Probe(live, 15, 6))
}

// Probe makes request every period seconds, and fails after so many failures in a row.
func Probe(request *coreac.HTTPGetActionApplyConfiguration, period, failures int32) *coreac.ProbeApplyConfiguration {
	return coreac.Probe().WithHTTPGet(request).WithPeriodSeconds(period).WithFailureThreshold(failures).WithTimeoutSeconds(10)
}

// Port returns a named TCP port.
func Port(name string, number int32) *coreac.ContainerPortApplyConfiguration {
	return coreac.ContainerPort().WithName(name).WithContainerPort(number).WithProtocol(corev1.ProtocolTCP)
}

// ServicePort returns a TCP port of a Service that leads to the containers' port of the same name.
func ServicePort(name string, number int32) *coreac.ServicePortApplyConfiguration {
	return coreac.ServicePort().WithName(name).WithPort(number).WithProtocol(corev1.ProtocolTCP).WithTargetPort(intstr.FromString(name))
}

// FieldEnv returns a variable that holds a field of the pod.
func FieldEnv(name, fieldPath string) *coreac.EnvVarApplyConfiguration {
	return coreac.EnvVar().WithName(name).WithValueFrom(coreac.EnvVarSource().
		WithFieldRef(coreac.ObjectFieldSelector().WithAPIVersion("v1").WithFieldPath(fieldPath)))
}

// Mount returns a read-only mount.
func Mount(volume, path string) *coreac.VolumeMountApplyConfiguration {
	return coreac.VolumeMount().WithName(volume).WithMountPath(path).WithReadOnly(true)
}

// ConfigMapVolume returns a volume that holds a ConfigMap.
func ConfigMapVolume(volume, configMap string) *coreac.VolumeApplyConfiguration {
	return coreac.Volume().WithName(volume).WithConfigMap(coreac.ConfigMapVolumeSource().WithName(configMap))
}

// SecretVolume returns a volume that holds all of a Secret, whatever keys it gains.
func SecretVolume(volume, secret string) *coreac.VolumeApplyConfiguration {
	return coreac.Volume().WithName(volume).WithSecret(coreac.SecretVolumeSource().WithSecretName(secret).WithDefaultMode(0o440))
}

// Selector selects pods by labels.
func Selector(labels map[string]string) *metaac.LabelSelectorApplyConfiguration {
	return metaac.LabelSelector().WithMatchLabels(labels)
}

// Apart prefers to put pods with these labels on different nodes.
func Apart(labels map[string]string) *coreac.PodAntiAffinityApplyConfiguration {
	return coreac.PodAntiAffinity().WithPreferredDuringSchedulingIgnoredDuringExecution(coreac.WeightedPodAffinityTerm().WithWeight(100).
		WithPodAffinityTerm(coreac.PodAffinityTerm().WithTopologyKey(corev1.LabelHostname).WithLabelSelector(Selector(labels))))
}

// Template returns a pod template whose pods are replaced when checksum changes.
func Template(labels map[string]string, checksum string, pod *coreac.PodSpecApplyConfiguration) *coreac.PodTemplateSpecApplyConfiguration {
	return coreac.PodTemplateSpec().WithLabels(labels).WithAnnotations(map[string]string{ChecksumAnnotation: checksum}).WithSpec(pod)
}

// NoLeaf keeps a pod off leaf Nodes, whatever it tolerates.
func NoLeaf() *coreac.NodeSelectorRequirementApplyConfiguration {
	return coreac.NodeSelectorRequirement().WithKey(v1alpha1.LeafNode).WithOperator(corev1.NodeSelectorOpNotIn).WithValues("true")
}
