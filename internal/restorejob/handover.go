// Package restorejob builds the Jobs of a restore, and the Secret through which the first hands a backup's manifest over.
package restorejob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// LabelVerifies holds the name of the Handover that a Job fills.
	LabelVerifies = "kosmos.io/verifies-for"
	// deadline ends a Job that hangs.
	deadline = 2 * time.Hour
)

// HandoverName names a restore's Secret, and the account that may patch it. Nobody can take it beforehand.
func HandoverName(restore types.UID) string { return "restore-" + string(restore) }

// Handover is a Secret that the verifying Job alone may patch, and cannot keep.
type Handover struct {
	Secret  *corev1.Secret
	Account *corev1.ServiceAccount
	Role    *rbacv1.Role
	Binding *rbacv1.RoleBinding
}

// HandoverOf returns the objects that restore owns.
func HandoverOf(restore *v1alpha1.VirtualClusterRestore) Handover {
	name := HandoverName(restore.UID)
	return Handover{
		Secret:  &corev1.Secret{ObjectMeta: ownedBy(restore, name)},
		Account: &corev1.ServiceAccount{ObjectMeta: ownedBy(restore, name)},
		Role: &rbacv1.Role{ObjectMeta: ownedBy(restore, name), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{name}, Verbs: []string{"patch"}},
		}},
		Binding: &rbacv1.RoleBinding{
			ObjectMeta: ownedBy(restore, name),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: restore.Namespace, Name: name}},
		},
	}
}

// Revoke deletes the rights, and leaves the account. No cache has them.
func (h Handover) Revoke(ctx context.Context, host client.Writer) error {
	for _, right := range []client.Object{h.Binding, h.Role} {
		if err := host.Delete(ctx, right, client.DisableReadYourWritesConsistency); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("take the rights of the verifying Job away: %w", err)
		}
	}
	return nil
}

func ownedBy(restore *v1alpha1.VirtualClusterRestore, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: restore.Namespace, Name: name, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(restore, v1alpha1.GroupVersion.WithKind("VirtualClusterRestore"))},
	}
}

// Verification is one attempt at reading a backup.
type Verification struct {
	Image    string
	Site     v1alpha1.JobSite
	Location v1alpha1.BackupLocation
	// SHA256 is empty if the checksum is not known.
	SHA256  string
	Attempt int
}

// Job returns the Job, which restore owns.
func (v Verification) Job(restore *v1alpha1.VirtualClusterRestore) (*batchv1.Job, error) {
	name, pod := HandoverName(restore.UID), backupjob.NewPod(v.Image, v.Site)
	task := backuptask.Task{Verb: backuptask.Verify, SHA256: v.SHA256, Handover: &backuptask.Handover{Namespace: restore.Namespace, Secret: name}}
	pod.Spec.WithServiceAccountName(name).WithAutomountServiceAccountToken(true).WithContainers(pod.Container(backupjob.Step{Task: task, Location: &v.Location}))
	meta := ownedBy(restore, fmt.Sprintf("%s-verify-%d", name, v.Attempt))
	meta.Labels[LabelVerifies] = name
	return pod.Job(meta, restore.Spec.VirtualCluster, deadline)
}

// ErrNoManifest means that a Handover's Secret is gone, or holds nothing that can be read.
var ErrNoManifest = errors.New("the Secret with the backup's manifest is gone or damaged")

// Manifest returns what has been handed over to a restore. live must read from the API server.
func Manifest(ctx context.Context, live client.Reader, namespace string, restore types.UID) (*backuptask.Manifest, error) {
	var secret corev1.Secret
	if err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: HandoverName(restore)}, &secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read the backup's manifest: %w", err)
	}
	var manifest backuptask.Manifest
	// The decoder's error could quote a key.
	if json.Unmarshal(secret.Data[backuptask.ManifestKey], &manifest) != nil {
		return nil, ErrNoManifest
	}
	return &manifest, nil
}
