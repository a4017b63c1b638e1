package upgrade

import (
	"encoding/json"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// PartTrial labels the Jobs and pods that try a version out.
const PartTrial tenant.Part = "upgrade"

// Program is a component as it runs now, with the image that it is to get.
type Program struct {
	// Pod has the component as its first container.
	Pod   corev1.PodSpec
	Image string
}

// Trial returns a Job that pulls the new images, and has each program read its present flags and exit. It touches no
// data, and finds a wrong tag, a removed flag and a removed feature gate while the old pods still serve. It runs where
// the first program may, and on node unless that is empty. Its name changes with its content.
func Trial(names tenant.Names, programs []Program, node string) *batchv1.Job {
	like := programs[0].Pod.DeepCopy()
	pod := corev1.PodSpec{
		// The kubelet then goes on trying, so that a cause which is removed needs nothing more.
		RestartPolicy:                corev1.RestartPolicyOnFailure,
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		SecurityContext: like.SecurityContext, ImagePullSecrets: like.ImagePullSecrets, NodeSelector: like.NodeSelector, Tolerations: like.Tolerations,
	}
	if like.Affinity != nil {
		pod.Affinity = &corev1.Affinity{NodeAffinity: like.Affinity.NodeAffinity}
	}
	if node != "" {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
			}}},
		}}}
	}
	for _, program := range programs {
		now := program.Pod.Containers[0].DeepCopy()
		pod.Containers = append(pod.Containers, corev1.Container{
			Name: now.Name, Image: program.Image, ImagePullPolicy: now.ImagePullPolicy, SecurityContext: now.SecurityContext,
			Command: now.Command, Args: append(slices.Clip(now.Args), "--version"), Env: now.Env, EnvFrom: now.EnvFrom,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
				Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("256Mi")},
			},
		})
	}
	content, _ := json.Marshal(pod) // A PodSpec always marshals.
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.Workload(PartTrial) + "-" + checksum.Of(content)[:8], Labels: names.PartLabels(PartTrial)},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(math.MaxInt32)),
			Template:     corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: names.PartLabels(PartTrial)}, Spec: pod},
		},
	}
}
