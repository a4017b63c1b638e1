package backup

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;create;patch

// claimFactor is the size of the default claim, in volumes of etcd. A database fills at most half of one, so this
// holds the seven backups that are kept by default and the one being taken.
const claimFactor = 4

// chooseLocation makes the default claim and key if they are needed.
func (p *pass) chooseLocation(ctx context.Context) (*v1alpha1.BackupLocation, error) {
	settings, names := p.cluster.Spec.Backup, tenant.NamesOf(p.cluster)
	location := &v1alpha1.BackupLocation{
		Storage:   *settings.Storage.DeepCopy(),
		File:      fmt.Sprintf("%s/%s/%s-%.8s.tar.age", names.Namespace, names.Name, p.now().UTC().Format("20060102T150405Z"), p.backup.UID),
		KeySecret: cmp.Or(settings.KeySecret, names.BackupKeySecret()),
	}
	if settings.Storage.S3 == nil && settings.Storage.Volume == nil {
		location.Storage.Volume = &v1alpha1.VolumeStorage{ClaimName: names.BackupClaim()}
		if err := p.ensureClaim(ctx, names.BackupClaim()); err != nil {
			return nil, err
		}
	}
	if settings.KeySecret == "" {
		return location, p.ensureKey(ctx, location.KeySecret)
	}
	return location, nil
}

// lasting has no owner and none of the tenant's labels, so that nothing takes the object for a part of the cluster.
func (p *pass) lasting(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.cluster.Namespace, Name: name, Labels: map[string]string{v1alpha1.LabelBackupsFor: p.cluster.Name}}
}

// createMissing tells whether it has created object. It looks first, since a full quota refuses even what exists.
func (p *pass) createMissing(ctx context.Context, kind string, object client.Object) (bool, error) {
	err := p.live.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	// The cache selects by a label that this lacks, so every later read of its kind would wait for it in vain.
	if err := p.host.Create(ctx, object, client.DisableReadYourWritesConsistency); err != nil {
		return false, fmt.Errorf("create %s %s: %w", kind, object.GetName(), err)
	}
	return true, nil
}

func (p *pass) ensureClaim(ctx context.Context, name string) error {
	pinned := p.cluster.Status.Pinned
	size, err := resource.ParseQuantity(pinned.EtcdSize)
	if err != nil {
		return fmt.Errorf("status.pinned.etcdSize: %w", err)
	}
	if grown := resource.NewQuantity(2*backupplan.Quota(p.cluster.Spec, pinned), resource.BinarySI); grown.Cmp(size) > 0 {
		size = *grown
	}
	size.Mul(claimFactor)
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: p.lasting(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
	}}
	if pinned.EtcdStorageClass != "" {
		claim.Spec.StorageClassName = new(pinned.EtcdStorageClass)
	}
	if created, err := p.createMissing(ctx, "PersistentVolumeClaim", claim); created || err != nil {
		return err
	}
	return p.expandClaim(ctx, name, size)
}

// expandClaim follows a raised quota. A host that refuses does not fail the backup, which may well fit.
func (p *pass) expandClaim(ctx context.Context, name string, size resource.Quantity) error {
	var claim corev1.PersistentVolumeClaim
	if err := p.live.Get(ctx, p.named(name), &claim); err != nil {
		return err
	}
	if p.cluster.Spec.Datastore.Quota == "" || claim.Labels[v1alpha1.LabelBackupsFor] != p.cluster.Name || claim.Status.Phase != corev1.ClaimBound ||
		claim.Spec.Resources.Requests.Storage().Cmp(size) >= 0 || claim.Status.Capacity.Storage().Cmp(size) >= 0 {
		return nil
	}
	patch := client.MergeFrom(claim.DeepCopy())
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = size
	err := p.host.Patch(ctx, &claim, patch, client.DisableReadYourWritesConsistency)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "BackupVolumeTooSmall", "Backup",
			"PersistentVolumeClaim %s needs %s for spec.datastore.quota; let the host expand it, keep fewer backups, or set spec.backup.storage: %v", name, &size, err)
		return nil
	}
	return err
}

func (p *pass) ensureKey(ctx context.Context, name string) error {
	key, err := backupkey.Generate()
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: p.lasting(name), Data: map[string][]byte{v1alpha1.BackupKeyKey: key}}
	secret.Annotations = map[string]string{v1alpha1.AnnotationFormat: backupkey.Format}
	created, err := p.createMissing(ctx, "Secret", secret)
	if created {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "NewBackupKey", "Backup",
			"Secret %s holds a new key, which opens no earlier backup and without which no later one opens. Keep a copy outside the host: kosmosctl backup key %s -n %s",
			name, p.cluster.Name, p.cluster.Namespace)
	}
	return err
}

// checkLocation also reads the key, to spare a Job that could only fail.
func (p *pass) checkLocation(ctx context.Context, location v1alpha1.BackupLocation) error {
	if err := p.check.Write(ctx, location); err != nil {
		return err
	}
	var secret corev1.Secret
	if err := p.live.Get(ctx, p.named(location.KeySecret), &secret); err != nil {
		return err
	}
	if _, err := backupkey.Parse(secret.Data[v1alpha1.BackupKeyKey]); err != nil {
		return condition.Stalled("SecretUnusable", "The key in Secret %s cannot be used: %v", secret.Name, err)
	}
	return nil
}
