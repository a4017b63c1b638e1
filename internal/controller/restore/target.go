package restore

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// findTarget asks the API server, since a refusal is final and a cache may be behind.
func (p *pass) findTarget(ctx context.Context) error {
	names, cluster := tenant.Names{Namespace: p.restore.Namespace, Name: p.restore.Spec.VirtualCluster}, &v1alpha1.VirtualCluster{}
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: names.Namespace, Name: names.Name}, cluster); err == nil {
		p.target.Cluster = cluster
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	if record := cluster.Status.Restore; record != nil {
		var other v1alpha1.VirtualClusterRestore
		if err := p.host.Get(ctx, client.ObjectKey{Namespace: names.Namespace, Name: record.Name}, &other); client.IgnoreNotFound(err) != nil {
			return err
		}
		p.target.Busy = other.UID == record.UID && other.DeletionTimestamp == nil && !other.Status.Stage.Ended()
	}
	if p.target.Started() {
		return nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := p.siteOn(ctx, cluster.Status.Host).Live.List(ctx, &claims, client.InNamespace(names.Namespace), client.MatchingLabels(names.PartLabels(tenant.PartEtcd))); err != nil {
		return err
	}
	for _, name := range []string{names.RootSecret(), names.RetainedSecret()} {
		var roots corev1.Secret
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: names.Namespace, Name: name}, &roots); client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil && roots.DeletionTimestamp == nil {
			p.target.Leftover = "Secret " + name
			if name == names.RetainedSecret() && roots.Labels[v1alpha1.LabelRetainedFrom] == names.Name {
				p.target.Retained = name
			}
		}
	}
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil {
			p.target.Leftover = "PersistentVolumeClaim " + claim.Name
		}
	}
	return nil
}

func (p *pass) manifest(ctx context.Context) (*backuptask.Manifest, error) {
	backup, err := restorejob.Manifest(ctx, p.live, p.restore.Namespace, p.restore.UID)
	if errors.Is(err, restorejob.ErrNoManifest) {
		return nil, restoreplan.Refuse("ManifestLost", "Secret %s, which held the backup's manifest, is gone or damaged; restore again", restorejob.HandoverName(p.restore.UID))
	} else if err != nil {
		return nil, err
	}
	return backup, restoreplan.Complete(backup)
}

// admit gives the cluster over with one compare-and-swap, so that two restores cannot both have it, and none has a
// cluster that has changed since it was judged.
func (p *pass) admit(ctx context.Context) error {
	backup, err := p.manifest(ctx)
	if err != nil {
		return err
	}
	as, err := p.target.As(p.restore, backup)
	if err != nil {
		return err
	}
	cluster := p.target.Cluster
	if cluster == nil {
		cluster = restoreplan.NewCluster(p.restore, backup, as)
	}
	if err := p.keepToVolume(cluster); err != nil {
		return err
	}
	if p.target.Started() {
		err = restoreplan.Fit(cluster, backup)
	} else {
		err = p.judgeNew(ctx, cluster, backup)
	}
	if err != nil {
		return err
	}
	if err := p.judgeVolumes(ctx); err != nil {
		return err
	}
	if p.target.Cluster == nil {
		if err := p.host.Create(ctx, cluster); err != nil {
			return refusedByHost(err)
		}
		p.target.Cluster = cluster
	}
	cluster.Status.Restore, cluster.Status.DataID = p.target.Record(p.restore, as, metav1.Now()), string(p.restore.UID)
	if err := p.host.Status().Update(ctx, cluster); err != nil {
		return fmt.Errorf("record the restore in the cluster's status: %w", err)
	}
	return p.follow()
}

// judgeNew puts the defaults that cluster would inherit before the host's validation and admission policies.
func (p *pass) judgeNew(ctx context.Context, cluster *v1alpha1.VirtualCluster, backup *backuptask.Manifest) error {
	pinned, err := p.Pin(cluster.Spec, backup.Cluster.Status.Pinned, backup.KubernetesVersion)
	if err != nil {
		return err
	}
	asked, err := p.Asked(cluster.Spec, pinned)
	if err != nil {
		return err
	}
	name := metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name, Labels: cluster.Labels, Annotations: cluster.Annotations}
	trial := &v1alpha1.VirtualCluster{ObjectMeta: *name.DeepCopy(), Spec: *asked.DeepCopy()}
	// The host finds that a name is taken only after it has accepted the rest.
	if err := p.host.Create(ctx, trial, client.DryRunAll, client.DisableReadYourWritesConsistency); client.IgnoreAlreadyExists(err) != nil {
		return refusedByHost(err)
	}
	return restoreplan.Fit(&v1alpha1.VirtualCluster{ObjectMeta: name, Spec: cluster.Spec, Status: v1alpha1.VirtualClusterStatus{Pinned: pinned}}, backup)
}

func refusedByHost(err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return restoreplan.Refuse("SpecRefused", "The host refuses the backup's settings; create the VirtualCluster yourself, with spec.awaitRestore, and restore again: %v", err)
	}
	return fmt.Errorf("create the VirtualCluster: %w", err)
}
