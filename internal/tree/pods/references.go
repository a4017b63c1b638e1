package pods

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/memberrights"
)

const (
	// podsByReference is an index of the pods that have not ended, in the root and in members.
	podsByReference = "reference"
	// rootCACopy is the name of the root's kube-root-ca.crt in a member, which has one of its own.
	rootCACopy = "master-root-ca.crt"
)

// reference is a pod's to a ConfigMap or Secret.
type reference struct {
	kind *configKind
	// original is its name in the root, and copied that in the member.
	original, copied client.ObjectKey
	optional         bool
}

// reference takes either name.
func (k *configKind) reference(namespace, name string) reference {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	r := reference{kind: k, original: key, copied: key}
	if k == configMaps && (name == memberrights.RootCAConfigMap || name == rootCACopy) {
		r.original.Name, r.copied.Name = memberrights.RootCAConfigMap, rootCACopy
	}
	return r
}

func (r reference) key() string { return r.kind.name + "/" + r.copied.String() }

func indexReferences(object client.Object) (keys []string) {
	if pod := object.(*corev1.Pod); !condition.PodEnded(pod) {
		for _, r := range referencesOf(pod) {
			keys = append(keys, r.key())
		}
	}
	return keys
}

// referencesOf names each object once.
func referencesOf(pod *corev1.Pod) (references []reference) {
	visitReferences(&pod.Spec, func(kind *configKind, name *string, optional *bool) {
		r := kind.reference(pod.Namespace, *name)
		r.optional = optional != nil && *optional
		if at := slices.IndexFunc(references, func(other reference) bool { return other.kind == kind && other.copied == r.copied }); at >= 0 {
			references[at].optional = references[at].optional && r.optional
		} else if *name != "" {
			references = append(references, r)
		}
	})
	return references
}

func renameRootCA(spec *corev1.PodSpec) {
	visitReferences(spec, func(kind *configKind, name *string, _ *bool) { *name = kind.reference("", *name).copied.Name })
}

type visitor func(kind *configKind, name *string, optional *bool)

func visitReferences(spec *corev1.PodSpec, visit visitor) {
	for i := range spec.ImagePullSecrets {
		visit(secrets, &spec.ImagePullSecrets[i].Name, new(true))
	}
	for container := range containers(spec) {
		visitEnvironment(container, visit)
	}
	for i := range spec.Volumes {
		visitVolume(&spec.Volumes[i].VolumeSource, visit)
	}
	for source := range projections(spec) {
		if ref := source.ConfigMap; ref != nil {
			visit(configMaps, &ref.Name, ref.Optional)
		}
		if ref := source.Secret; ref != nil {
			visit(secrets, &ref.Name, ref.Optional)
		}
	}
}

func visitEnvironment(container *corev1.Container, visit visitor) {
	for _, source := range container.EnvFrom {
		if ref := source.ConfigMapRef; ref != nil {
			visit(configMaps, &ref.Name, ref.Optional)
		}
		if ref := source.SecretRef; ref != nil {
			visit(secrets, &ref.Name, ref.Optional)
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			visit(configMaps, &ref.Name, ref.Optional)
		}
		if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			visit(secrets, &ref.Name, ref.Optional)
		}
	}
}

func visitVolume(volume *corev1.VolumeSource, visit visitor) {
	var credentials *corev1.LocalObjectReference
	switch {
	case volume.ConfigMap != nil:
		visit(configMaps, &volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.Secret != nil:
		visit(secrets, &volume.Secret.SecretName, volume.Secret.Optional)
	case volume.AzureFile != nil:
		visit(secrets, &volume.AzureFile.SecretName, nil)
	case volume.CSI != nil:
		credentials = volume.CSI.NodePublishSecretRef
	case volume.ISCSI != nil:
		credentials = volume.ISCSI.SecretRef
	case volume.FlexVolume != nil:
		credentials = volume.FlexVolume.SecretRef
	case volume.CephFS != nil:
		credentials = volume.CephFS.SecretRef
	case volume.RBD != nil:
		credentials = volume.RBD.SecretRef
	case volume.Cinder != nil:
		credentials = volume.Cinder.SecretRef
	case volume.ScaleIO != nil:
		credentials = volume.ScaleIO.SecretRef
	case volume.StorageOS != nil:
		credentials = volume.StorageOS.SecretRef
	}
	if credentials != nil {
		visit(secrets, &credentials.Name, nil)
	}
}

func containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

func projections(spec *corev1.PodSpec) iter.Seq[*corev1.VolumeProjection] {
	return func(yield func(*corev1.VolumeProjection) bool) {
		for i := range spec.Volumes {
			projected := spec.Volumes[i].Projected
			for j := 0; projected != nil && j < len(projected.Sources); j++ {
				if !yield(&projected.Sources[j]) {
					return
				}
			}
		}
	}
}
