package controlplane

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

// PartScout is the pod that has the scheduler choose a node for etcd's first volume.
const PartScout tenant.Part = "volume-scout"

// EtcdScout returns a pod that fits wherever one of member would, and has the first member's claim. If it ever runs, it
// prints etcd's version and ends.
func (p Plane) EtcdScout(member *coreac.PodTemplateSpecApplyConfiguration) (*corev1.Pod, error) {
	scout := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Workload(PartScout), Labels: p.PartLabels(PartScout)}}
	content, err := json.Marshal(member.Spec)
	if err == nil {
		err = json.Unmarshal(content, &scout.Spec)
	}
	if err != nil {
		return nil, err
	}
	etcd := scout.Spec.Containers[0]
	scout.Spec.Containers = []corev1.Container{{
		Name: string(PartScout), Image: etcd.Image, ImagePullPolicy: etcd.ImagePullPolicy, Command: etcd.Command, Args: []string{"--version"},
		Resources: etcd.Resources, SecurityContext: etcd.SecurityContext,
	}}
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: EtcdClaimName(p.Names, 0), ReadOnly: true}
	scout.Spec.Volumes = []corev1.Volume{{Name: etcdVolume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	scout.Spec.RestartPolicy = corev1.RestartPolicyNever
	return scout, nil
}
