package virtualcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// readRetained returns nil if no cluster of this name has left its roots.
func (p *pass) readRetained(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: p.meta(p.names.RetainedSecret())}
	if err := p.host.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil || secret.Labels[v1alpha1.LabelRetainedFrom] != p.names.Name {
		return nil, client.IgnoreNotFound(err)
	}
	return secret, nil
}

// retainData lets the claims outlive a deleted cluster, and copies its roots. The Secret itself cannot be saved from a
// deletion in the foreground, which has begun with it.
func (p *pass) retainData(ctx context.Context, fate backupplan.Fate) error {
	if fate.Doomed {
		// An event in the namespace would be refused.
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.names.Namespace}}
		p.events.Eventf(namespace, nil, corev1.EventTypeWarning, "DataNotKept", "Delete",
			"The namespace is being deleted, so the deletionPolicy of VirtualCluster %s cannot be followed: no backup is taken, and its keys and claims go", p.names.Name)
		log.FromContext(ctx).Info("The namespace is being deleted, so the cluster's data is neither backed up nor retained")
		if p.cluster.Status.Host != hosts.Root {
			// The namespace there stays.
			return p.removeData(ctx)
		}
		return p.removeObjects(ctx)
	}
	if err := p.copyRoots(ctx); err != nil {
		return err
	}
	if fate.Because != "" {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "DataRetained", "Delete", "The data is retained for a later cluster of this name, since %s", fate.Because)
	}
	return p.removeObjects(ctx)
}

func (p *pass) copyRoots(ctx context.Context) error {
	if retained, err := p.readRetained(ctx); retained != nil || err != nil || p.cluster.Status.Pinned == nil {
		return err
	}
	roots, err := p.readSecret(ctx, p.names.RootSecret())
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	remains := backupplan.Remains(p.cluster)
	if source, intact := migration.IntactSource(&p.cluster.Status); intact && p.sparesCopies {
		remains.Status.Host = source
	}
	record, err := json.Marshal(remains)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: p.meta(p.names.RetainedSecret()), Data: map[string][]byte{backupplan.RemainsKey: record}}
	secret.Labels = map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy, v1alpha1.LabelRetainedFrom: p.names.Name}
	secret.Annotations = map[string]string{v1alpha1.AnnotationFormat: roots.Annotations[v1alpha1.AnnotationFormat]}
	maps.Copy(secret.Data, roots.Data)
	switch err := p.host.Create(ctx, secret); {
	case apierrors.IsAlreadyExists(err):
		return condition.Stalled("NameTaken", "Secret %s is someone else's, and is needed to retain the cluster's keys; remove it", secret.Name).RetryIn(rootsRetry)
	case err != nil:
		return fmt.Errorf("create Secret %s: %w", secret.Name, err)
	}
	return nil
}

// adoptRetained takes over what retainData left of an earlier cluster of this name. It comes before the defaults are pinned.
func (p *pass) adoptRetained(ctx context.Context) error {
	status := &p.cluster.Status
	secret, err := p.readRetained(ctx)
	if secret == nil || status.Endpoint != "" && status.CACertHash != "" {
		return err
	}
	startEmpty := fmt.Sprintf("To start empty instead, delete Secret %s and the claims with the label %s=%s", secret.Name, v1alpha1.LabelVirtualCluster, p.names.Name)
	var former v1alpha1.VirtualCluster
	if json.Unmarshal(secret.Data[backupplan.RemainsKey], &former) != nil || former.APIVersion != v1alpha1.GroupVersion.String() || former.Status.Pinned == nil {
		return condition.Stalled("RetainedDataDamaged", "The key %s of Secret %s is damaged, or of a newer Kubenest. %s", backupplan.RemainsKey, secret.Name, startEmpty)
	}
	p.inheritFrom(&former)
	if status.Pinned == nil {
		if err := backupplan.MaySucceed(p.cluster.Spec, &former); err != nil {
			return condition.Stalled("RetainedDataDiffers", "An earlier cluster of this name has left its data, and %v. %s", err, startEmpty)
		}
		status.Upgrade.APIServer, status.Datastore.Formed = former.Status.DataVersion(), former.Status.Datastore.Formed
	}
	roots, err := p.readSecret(ctx, p.names.RootSecret())
	if !apierrors.IsNotFound(err) {
		return err
	}
	delete(secret.Data, backupplan.RemainsKey)
	roots.Labels, roots.OwnerReferences, roots.Data = p.names.Labels(), []metav1.OwnerReference{*p.objects.Owner}, secret.Data
	roots.Annotations = map[string]string{v1alpha1.AnnotationFormat: secret.Annotations[v1alpha1.AnnotationFormat]}
	if err := p.host.Create(ctx, roots); err != nil {
		return fmt.Errorf("create Secret %s: %w", roots.Name, err)
	}
	p.events.Eventf(p.cluster, nil, corev1.EventTypeNormal, "DataAdopted", "Reconcile", "The cluster takes over the data and the keys that an earlier one of this name has left")
	return nil
}

// releaseRetained ends an adoption once the cluster runs on the data. Until then its deletion leaves all as it was.
func (p *pass) releaseRetained(ctx context.Context) error {
	secret, err := p.readRetained(ctx)
	if secret == nil || p.connection == nil {
		return err
	}
	return p.deleteExactly(ctx, secret)
}
