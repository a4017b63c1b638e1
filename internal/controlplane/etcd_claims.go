package controlplane

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/tenant"
)

const (
	// EtcdVolumeDir is where a member mounts its volume.
	EtcdVolumeDir = "/var/lib/etcd"
	// EtcdDataDir holds a member's data. A volume's root may hold lost+found, and has a mode that etcd refuses.
	EtcdDataDir = EtcdVolumeDir + "/data"

	etcdVolume = "etcd-data"
)

// EtcdClaimName names a member's PersistentVolumeClaim.
func EtcdClaimName(names tenant.Names, ordinal int32) string {
	return etcdVolume + "-" + names.EtcdMember(ordinal)
}

// EtcdClaim returns a member's claim as the StatefulSet would make it. It has no owner, so that deleting the
// StatefulSet by mistake loses no data.
func (p Plane) EtcdClaim(ordinal int32) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: EtcdClaimName(p.Names, ordinal), Labels: p.PartLabels(tenant.PartEtcd)},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: p.Etcd.Size}},
		},
	}
	if p.Etcd.StorageClass != "" {
		claim.Spec.StorageClassName = new(p.Etcd.StorageClass)
	}
	return claim
}

func (p Plane) etcdClaimTemplate() *coreac.PersistentVolumeClaimApplyConfiguration {
	claim := p.EtcdClaim(0)
	spec := coreac.PersistentVolumeClaimSpec().WithAccessModes(claim.Spec.AccessModes...).
		WithResources(coreac.VolumeResourceRequirements().WithRequests(claim.Spec.Resources.Requests))
	spec.StorageClassName = claim.Spec.StorageClassName
	return (&coreac.PersistentVolumeClaimApplyConfiguration{}).WithName(etcdVolume).WithLabels(claim.Labels).WithSpec(spec)
}

var claimName = regexp.MustCompile(`^` + etcdVolume + `-(.+)-etcd-[0-9]+$`)

// TenantOfClaim returns the name of the tenant whose etcd has a PersistentVolumeClaim of this name.
func TenantOfClaim(claim string) (string, bool) {
	if match := claimName.FindStringSubmatch(claim); match != nil {
		return match[1], true
	}
	return "", false
}
