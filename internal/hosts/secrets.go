package hosts

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// labelCopy marks a member's copy of a Secret of the root.
const labelCopy = "kosmos.io/copy"

// Share gives a member copies of these Secrets, of which it reads the name, type and data, and removes the other copies
// with these labels. The root needs none.
func (s *Site) Share(ctx context.Context, owner metav1.OwnerReference, ownLabels map[string]string, secrets []corev1.Secret) error {
	a := s.away
	if a == nil {
		return nil
	}
	marks := labels.Merge(ownLabels, labels.Set{labelCopy: "true"})
	var copies corev1.SecretList
	if err := a.List(ctx, &copies, client.InNamespace(a.namespace), client.MatchingLabels(marks)); err != nil {
		return err
	}
	for _, original := range secrets {
		wanted := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: original.Name, Labels: maps.Clone(marks), OwnerReferences: []metav1.OwnerReference{owner}},
			Type:       original.Type, Data: maps.Clone(original.Data),
		}
		var present *corev1.Secret
		if i := slices.IndexFunc(copies.Items, func(secret corev1.Secret) bool { return secret.Name == original.Name }); i >= 0 {
			present = &copies.Items[i]
		}
		if err := a.put(ctx, present, wanted); err != nil {
			return err
		}
	}
	for i := range copies.Items {
		if spare := &copies.Items[i]; spare.DeletionTimestamp == nil && !slices.ContainsFunc(secrets, func(secret corev1.Secret) bool { return secret.Name == spare.Name }) {
			if err := a.delete(ctx, spare, client.Preconditions{UID: &spare.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete Secret %s in Cluster %s: %w", spare.Name, a.name, err)
			}
		}
	}
	return nil
}

// put makes present, which may be nil, like wanted. A Secret that is no copy is never replaced.
func (a *away) put(ctx context.Context, present, wanted *corev1.Secret) error {
	var err error
	if present != nil {
		if owner, _ := OwnerOf(present); present.Type == wanted.Type && maps.EqualFunc(present.Data, wanted.Data, bytes.Equal) && owner.UID == wanted.OwnerReferences[0].UID {
			return nil
		}
	}
	switch {
	case present == nil:
		err = a.create(ctx, wanted)
	case present.Type != wanted.Type:
		if err = a.delete(ctx, present, client.Preconditions{UID: &present.UID}); client.IgnoreNotFound(err) == nil {
			err = a.create(ctx, wanted)
		}
	default:
		a.hideOwner(wanted)
		patch := client.MergeFromWithOptions(present.DeepCopy(), client.MergeFromWithOptimisticLock{})
		present.Data, present.Annotations = wanted.Data, labels.Merge(present.Annotations, wanted.Annotations)
		err = a.patch(ctx, present, patch)
	}
	if apierrors.IsAlreadyExists(err) {
		return &apply.ForeignError{Kind: "Secret", Name: wanted.Name + " in Cluster " + a.name}
	} else if err != nil {
		return fmt.Errorf("copy Secret %s to Cluster %s: %w", wanted.Name, a.name, err)
	}
	return nil
}

// ForPulling tells that a kubelet takes secret as a pull secret. No other is copied for being named as one: whoever
// names it may have no right to read it.
func ForPulling(secret *corev1.Secret) bool {
	return secret.Type == corev1.SecretTypeDockerConfigJson || secret.Type == corev1.SecretTypeDockercfg
}

// forJobs tells that the operator has made secret, or that it has opted in for backups.
func forJobs(secret *corev1.Secret) bool {
	return secret.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy || secret.Labels[v1alpha1.LabelBackupsFor] != ""
}

// startJob gives a Job copies of its own of the root's Secrets, so that a member has a backup's key no longer than that.
func (a *away) startJob(ctx context.Context, job *batchv1.Job, options ...client.CreateOption) error {
	owner, owned := OwnerOf(job)
	if !owned {
		return fmt.Errorf("the Job %s has no owner, so nothing would remove it from Cluster %s", job.Name, a.name)
	}
	copies, err := a.copiesFor(ctx, job)
	if err != nil {
		return err
	}
	// They come first, or the kubelet would back off. Until the Job has them, they go with its owner.
	for _, secret := range copies {
		secret.OwnerReferences = []metav1.OwnerReference{owner}
		present := &corev1.Secret{}
		if err := a.Get(ctx, client.ObjectKeyFromObject(secret), present); apierrors.IsNotFound(err) {
			present = nil
		} else if err != nil {
			return err
		}
		if err := a.put(ctx, present, secret); err != nil {
			return err
		}
	}
	if err := a.create(ctx, job, options...); err != nil {
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			for _, secret := range copies {
				_ = a.delete(ctx, secret) // It still goes with its owner.
			}
		}
		return err
	}
	adoption := client.RawPatch(client.Merge.Type(), fmt.Appendf(nil,
		`{"metadata":{"ownerReferences":[{"apiVersion":"batch/v1","kind":"Job","name":%q,"uid":%q}]}}`, job.Name, job.UID))
	for _, secret := range copies {
		if err := a.patch(ctx, secret, adoption); err != nil {
			// The Job runs all the same, and its caller must know that.
			log.FromContext(ctx).Error(err, "A Job's copy of a Secret stays until the Job's owner goes", "secret", secret.Name, "host", a.name)
		}
	}
	return nil
}

// copiesFor points job at the copies that it returns.
func (a *away) copiesFor(ctx context.Context, job *batchv1.Job) (copies []*corev1.Secret, _ error) {
	replace := func(use string, name *string, allowed func(*corev1.Secret) bool, items []corev1.KeyToPath) error {
		var original corev1.Secret
		if err := a.root.Live.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: *name}, &original); err != nil || !allowed(&original) {
			return client.IgnoreNotFound(err)
		}
		maps.DeleteFunc(original.Data, func(key string, _ []byte) bool {
			return len(items) > 0 && !slices.ContainsFunc(items, func(item corev1.KeyToPath) bool { return item.Key == key })
		})
		if *name = job.Name + "-" + use; !ForPulling(&original) {
			// Other types need keys that may have been left out.
			original.Type = corev1.SecretTypeOpaque
		}
		copies = append(copies, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: *name, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}},
			Type:       original.Type, Data: original.Data,
		})
		return nil
	}
	pod := job.Spec.Template.Spec.DeepCopy()
	for _, volume := range pod.Volumes {
		if source := volume.Secret; source != nil {
			if err := replace("volume-"+volume.Name, &source.SecretName, forJobs, source.Items); err != nil {
				return nil, err
			}
		}
	}
	for i := range pod.ImagePullSecrets {
		if err := replace(fmt.Sprint("pull-", i), &pod.ImagePullSecrets[i].Name, ForPulling, nil); err != nil {
			return nil, err
		}
	}
	job.Spec.Template.Spec = *pod
	return copies, nil
}
