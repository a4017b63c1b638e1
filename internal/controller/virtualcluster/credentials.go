package virtualcluster

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// rootsRetry is how often a tenant whose roots are missing looks again: a restored Secret may lack the labels that are watched.
const rootsRetry = 10 * time.Second

// issue brings the tenant's Secrets up to date, and comes back when a certificate is due.
func (p *pass) issue(ctx context.Context) error {
	roots, err := p.ensureRoots(ctx)
	if err != nil {
		return err
	}
	p.roots = roots
	control, err := p.readSecret(ctx, p.names.CertSecret())
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	etcd, err := p.readSecret(ctx, p.names.EtcdCertSecret())
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if p.plane.Credentials, err = roots.Ensure(p.plane.Tenant, p.plane.Access, control.Data, etcd.Data, time.Now()); err != nil {
		return err
	}
	if err := p.joinStore(ctx, control.Data); err != nil {
		return err
	}
	if err := p.reportExpiry(ctx); err != nil {
		return err
	}
	p.retry = condition.Soonest(p.retry, max(time.Second, min(time.Until(p.plane.Credentials.Due), 24*time.Hour)))
	if err := apply.All(ctx, p.objects, p.plane.Secrets()...); err != nil {
		return err
	}
	if err := inOrder(ctx, p.readPullSecrets, p.shareSecrets); err != nil || !p.FillSpecKubeconfig {
		return err
	}
	return apply.Edit(ctx, p.host, p.cluster, func() {
		p.cluster.Spec.Kubeconfig = base64.StdEncoding.EncodeToString(p.plane.Credentials.AdminKubeconfig)
	})
}

func (p *pass) readSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: p.meta(name)}
	return secret, p.objects.Get(ctx, "Secret", secret)
}

// ensureRoots makes the roots once. New ones would lock out every user and machine, and make the Secrets in etcd
// unreadable, so roots that are lost or changed stall the tenant instead.
func (p *pass) ensureRoots(ctx context.Context) (*pki.Roots, error) {
	name, status := p.names.RootSecret(), &p.cluster.Status
	stalled := func(reason, problem string) error {
		return condition.Stalled(reason, "Secret %s, which holds the cluster's CAs and encryption key, %s; restore it from a backup", name, problem).RetryIn(rootsRetry)
	}
	secret, err := p.readSecret(ctx, name)
	if apierrors.IsNotFound(err) {
		if status.CACertHash != "" {
			return nil, stalled("RootsLost", "is missing")
		}
		err = p.createRoots(ctx, secret)
	}
	if err != nil {
		return nil, err
	}
	if format := secret.Annotations[v1alpha1.AnnotationFormat]; format != pki.RootsFormat && format != pki.Format && format != "" {
		return nil, condition.Stalled("UnknownFormat", "Secret %s has format %.16q, and this operator reads formats up to %s; install a newer Kubenest", name, format, pki.RootsFormat)
	}
	roots, err := pki.ParseRoots(secret.Data)
	if err != nil {
		return nil, stalled("RootsDamaged", "is damaged: "+err.Error())
	}
	if problem := mismatch(status, roots); problem != "" {
		return nil, stalled("RootsDamaged", problem)
	}
	p.reportRoots(roots)
	p.rootSecret = secret

	// The finalizer keeps the roots through a deletion by mistake. It cannot be added once one has begun.
	if secret.DeletionTimestamp == nil {
		protected := coreac.Secret(name, secret.Namespace).WithFinalizers(v1alpha1.Finalizer).
			WithAnnotations(map[string]string{v1alpha1.AnnotationFormat: roots.Format()})
		applied, err := apply.Apply[*corev1.Secret](ctx, p.objects, protected)
		if err != nil {
			return nil, err
		}
		if maps.EqualFunc(applied.Data, secret.Data, bytes.Equal) {
			p.rootSecret = applied
		}
	}
	return roots, p.save(ctx)
}

// mismatch says how roots differ from those that the status was written for. They are written first, so they may be a
// stage ahead of it.
func mismatch(status *v1alpha1.VirtualClusterStatus, roots *pki.Roots) string {
	keyName := status.Certificates.EncryptionKeyName
	switch {
	case status.CACertHash == "":
	case !roots.Knows(status.CACertHash):
		return "has another CA than status.caCertHash names"
	case keyName != "" && !roots.Reads(keyName):
		return "lacks the key that status.certificates.encryptionKeyName names"
	}
	return ""
}

func (p *pass) createRoots(ctx context.Context, secret *corev1.Secret) error {
	var claims corev1.PersistentVolumeClaimList
	if err := p.listOwn(ctx, &claims); err != nil {
		return err
	}
	if len(claims.Items) > 0 {
		return condition.Stalled("DataWithoutRoots", "PersistentVolumeClaim %s holds the data of an earlier cluster of this name; restore its Secret %s, or delete the claim",
			claims.Items[0].Name, secret.Name).RetryIn(rootsRetry)
	}
	tokenKey, err := p.tokenKeys.take()
	if err != nil {
		return err
	}
	files, err := pki.NewRootFilesWith(tokenKey, time.Now())
	if err != nil {
		return err
	}
	secret.Labels, secret.OwnerReferences, secret.Data = p.names.Labels(), []metav1.OwnerReference{*p.objects.Owner}, files
	// Unlike an apply, a create can never replace roots that exist.
	if err := p.host.Create(ctx, secret); err != nil {
		return fmt.Errorf("create Secret %s: %w", secret.Name, err)
	}
	return nil
}
