package backupjob

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/stored"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// recheck is how often a refusal is looked at again, since users' Secrets and claims are not watched.
const recheck = 10 * time.Second

// CheckImage stalls an operator that has no image of kubenest-backup to give a Job.
func CheckImage(image string) error {
	if image == "" {
		return condition.Stalled("NoBackupImage", "The operator runs without --backup-image; an admin can install it again from the chart")
	}
	return nil
}

// Check tells whether the Secrets and the claim of a location exist and have opted in. Whoever names them may have no
// right to them, and with a key of their own choice would get the cluster's CAs. A refusal is a stalled Obstacle with a retry.
type Check struct {
	// Live must read from the API server: the cache has only what the operator runs.
	Live      client.Reader
	Namespace string
	// Cluster is the one that the objects must have opted in for if they are to be written with. Reading only suggests it.
	Cluster string
}

// Read checks what verifying or restoring a backup needs.
func (c Check) Read(ctx context.Context, location v1alpha1.BackupLocation) error {
	if err := c.storage(ctx, location.Storage, false); err != nil {
		return err
	}
	return c.secret(ctx, location.KeySecret, false, v1alpha1.BackupKeyKey)
}

// Write checks what taking a backup needs.
func (c Check) Write(ctx context.Context, location v1alpha1.BackupLocation) error {
	if err := c.storage(ctx, location.Storage, true); err != nil {
		return err
	}
	return c.secret(ctx, location.KeySecret, true, v1alpha1.BackupKeyKey)
}

// Remove checks what deleting a backup's file needs.
func (c Check) Remove(ctx context.Context, location v1alpha1.BackupLocation) error {
	return c.storage(ctx, location.Storage, true)
}

func (c Check) storage(ctx context.Context, storage v1alpha1.BackupStorage, write bool) error {
	if storage.S3 != nil {
		return c.secret(ctx, storage.S3.CredentialsSecret, write, v1alpha1.S3AccessKeyIDKey, v1alpha1.S3SecretAccessKeyKey)
	}
	claim := &corev1.PersistentVolumeClaim{}
	if err := c.get(ctx, "PersistentVolumeClaim", storage.Volume.ClaimName, claim, write); err != nil {
		return err
	}
	if claim.DeletionTimestamp != nil {
		return refusal("PersistentVolumeClaimUnusable", "PersistentVolumeClaim %s is being deleted", claim.Name)
	}
	return nil
}

func (c Check) secret(ctx context.Context, name string, write bool, keys ...string) error {
	secret := &corev1.Secret{}
	if err := c.get(ctx, "Secret", name, secret, write); err != nil {
		return err
	}
	if err := stored.CheckFormat("Secret", secret, backupkey.Format); err != nil {
		return refusal("UnknownFormat", "%v", err)
	}
	for _, key := range keys {
		if len(secret.Data[key]) == 0 {
			return refusal("SecretUnusable", "Secret %s lacks the key %s; add it", name, key)
		}
	}
	return nil
}

// get says the same of an object that is missing and of one that has not opted in, so as not to tell which exist.
func (c Check) get(ctx context.Context, kind, name string, object client.Object, write bool) error {
	if err := c.Live.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: name}, object); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("read %s %s: %w", kind, name, err)
	}
	if allowed := object.GetLabels()[v1alpha1.LabelBackupsFor]; allowed != "" && (!write || allowed == c.Cluster || allowed == v1alpha1.AnyCluster) {
		return nil
	}
	return refusal(kind+"Unusable", "%s %s is missing or has not opted in; once it exists, run `kubectl -n %s label --overwrite %s %s %s=%s`",
		kind, name, c.Namespace, strings.ToLower(kind), name, v1alpha1.LabelBackupsFor, c.Cluster)
}

func refusal(reason, format string, args ...any) error {
	return condition.Stalled(reason, format, args...).RetryIn(recheck)
}
