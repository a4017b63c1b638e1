package migration

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const kindConfigMap, kindSecret, kindClaim = "ConfigMap", "Secret", "PersistentVolumeClaim"

// Need is an object in a pod's namespace without which it cannot start.
type Need struct{ Kind, Name string }

// Blank returns an empty object of its kind.
func (n Need) Blank() client.Object {
	return map[string]client.Object{kindConfigMap: &corev1.ConfigMap{}, kindSecret: &corev1.Secret{}, kindClaim: &corev1.PersistentVolumeClaim{}}[n.Kind]
}

type needs []Need

func (all *needs) add(kind, name string, optional *bool) {
	if !ptr.Deref(optional, false) {
		*all = append(*all, Need{kind, name})
	}
}

// Needs returns those of the pods that are not being deleted, each once and in order.
func Needs(pods []corev1.Pod) []Need {
	var all needs
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		for _, volume := range pod.Spec.Volumes {
			all.addVolume(volume)
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			all.addEnvironment(container)
		}
	}
	slices.SortFunc(all, func(a, b Need) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(all)
}

func (all *needs) addVolume(volume corev1.Volume) {
	switch {
	case volume.ConfigMap != nil:
		all.add(kindConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.Secret != nil:
		all.add(kindSecret, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.PersistentVolumeClaim != nil:
		all.add(kindClaim, volume.PersistentVolumeClaim.ClaimName, nil)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				all.add(kindConfigMap, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
			if source.Secret != nil {
				all.add(kindSecret, source.Secret.Name, source.Secret.Optional)
			}
		}
	}
}

func (all *needs) addEnvironment(container corev1.Container) {
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			all.add(kindConfigMap, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
		}
		if source.SecretRef != nil {
			all.add(kindSecret, source.SecretRef.Name, source.SecretRef.Optional)
		}
	}
	for _, variable := range container.Env {
		switch source := variable.ValueFrom; {
		case source == nil:
		case source.ConfigMapKeyRef != nil:
			all.add(kindConfigMap, source.ConfigMapKeyRef.Name, source.ConfigMapKeyRef.Optional)
		case source.SecretKeyRef != nil:
			all.add(kindSecret, source.SecretKeyRef.Name, source.SecretKeyRef.Optional)
		}
	}
}
