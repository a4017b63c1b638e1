package virtualcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// backupPatience is how long a restore waits for a backup that is running.
const backupPatience = 5 * time.Minute

// heritage is what a new cluster takes from an earlier one, whose backup or retained data it gets.
type heritage struct {
	pinned  *v1alpha1.Pinned
	version string
	// address is zero for a copy, and once the cluster has an address.
	address restoreplan.Address
	// backup is nil for retained data.
	backup *backuptask.Manifest
}

func (p *pass) inheritFrom(former *v1alpha1.VirtualCluster) {
	if p.heritage = (heritage{pinned: former.Status.Pinned, version: former.Status.Pinned.KubernetesVersion}); p.cluster.Status.Endpoint == "" {
		p.heritage.address = restoreplan.AddressOf(former)
	}
}

// inheritFromBackup gives a cluster the roots of its backup, and has the next steps take its defaults and addresses.
// It comes before them all, since a cluster that has lost its roots gets no further.
func (p *pass) inheritFromBackup(ctx context.Context) error {
	status := &p.cluster.Status
	status.DataID = restoreplan.DataID(p.cluster)
	if status.Restore == nil || status.Restore.Stage.Ended() {
		return p.awaitRestore(ctx)
	}
	if err := p.enterRestoreStage(ctx, status.Restore.Stage); err != nil || status.Restore.Stage != v1alpha1.RestorePreparing {
		return err
	}
	wanted, err := p.restoreWanted(ctx)
	if err != nil {
		return err
	}
	backup, err := restorejob.Manifest(ctx, p.live, p.names.Namespace, status.Restore.UID)
	if !wanted || errors.Is(err, restorejob.ErrNoManifest) {
		why := restoreDeleted
		if wanted {
			why = "The Secret with the backup's manifest was deleted"
		}
		return p.firstOf(p.callOff(ctx, why), p.awaitRestore(ctx))
	} else if err != nil {
		return err
	}
	if err := restoreplan.Complete(backup); err != nil {
		return err
	}
	// One that has begun may be the only copy of the data that is about to go. New roots would spoil it.
	if err := p.backupsEnded(ctx); err != nil && !p.elapsed(status.Restore.StartTime.Time, backupPatience) {
		return err
	}
	p.inheritFrom(&backup.Cluster)
	if p.heritage.backup, p.heritage.version = backup, backup.KubernetesVersion; status.Restore.As == v1alpha1.RestoreAsCopy {
		p.heritage.address = restoreplan.Address{}
	}
	if status.Pinned == nil {
		status.Upgrade.APIServer = backup.KubernetesVersion
	}
	return p.inheritRoots(ctx, backup.Roots)
}

// awaitRestore keeps a cluster that is to be restored from pinning defaults, making roots or starting empty.
func (p *pass) awaitRestore(ctx context.Context) error {
	switch status := &p.cluster.Status; {
	case status.Pinned != nil:
		return nil
	case status.Restore != nil:
		return p.lacksData()
	case p.heritage.pinned != nil:
		return nil
	}
	var restores v1alpha1.VirtualClusterRestoreList
	var claims corev1.PersistentVolumeClaimList
	if err := errors.Join(p.host.List(ctx, &restores, index.Restoring(p.key), client.UnsafeDisableDeepCopy), p.listOwn(ctx, &claims)); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool {
		return claim.Labels[v1alpha1.LabelComponent] == string(tenant.PartEtcd) && claim.DeletionTimestamp == nil
	}):
		// It has data, as when a backup of the host has brought it back without its status.
		return nil
	case len(restores.Items) > 0:
		return condition.Waiting("AwaitingRestore", "Waiting for a backup to be verified; `kubectl get vcrestore -o wide` says how far that is")
	case p.cluster.Spec.AwaitRestore:
		return condition.Stalled("AwaitingRestore", "spec.awaitRestore is set, and no restore is under way; run `kosmosctl restore %s`, or unset the field to start without one", p.names.Name)
	}
	return nil
}

// pin returns the defaults for a cluster that has none yet.
func (p *pass) pin() (*v1alpha1.Pinned, error) {
	if p.heritage.pinned == nil {
		return tenant.Pin(p.cluster.Spec, p.defaults())
	}
	pinned, err := restoreplan.Host{Defaults: p.defaults(), AllowedRepositories: p.AllowedRepositories}.Pin(p.cluster.Spec, p.heritage.pinned, p.heritage.version)
	if err != nil || p.heritage.backup == nil {
		return pinned, err
	}
	// The spec may have been edited since it was judged.
	return pinned, restoreplan.Fit(&v1alpha1.VirtualCluster{ObjectMeta: p.cluster.ObjectMeta, Spec: p.cluster.Spec, Status: v1alpha1.VirtualClusterStatus{Pinned: pinned}}, p.heritage.backup)
}

// inheritRoots only adds to roots that work, so that the cluster can still go back to its present data.
func (p *pass) inheritRoots(ctx context.Context, backup pki.Files) error {
	if p.cluster.Status.CACertHash == "" {
		return p.replaceRoots(ctx, backup)
	}
	_, err := p.ensureRoots(ctx)
	if obstacle, ok := errors.AsType[*condition.Obstacle](err); ok && (obstacle.Reason == "RootsLost" || obstacle.Reason == "RootsDamaged") {
		return p.replaceRoots(ctx, backup)
	} else if err != nil {
		return err
	}
	secret, err := p.readSecret(ctx, p.names.RootSecret())
	if err != nil {
		return err
	}
	files, err := pki.RootsForRestore(secret.Data, backup)
	if err != nil {
		return err
	}
	return apply.Edit(ctx, p.host, secret, func() { secret.Data = files })
}

func (p *pass) replaceRoots(ctx context.Context, files pki.Files) (err error) {
	status := &p.cluster.Status
	if status.Restore.As == v1alpha1.RestoreAsCopy {
		if files, err = pki.RootsForCopy(files, time.Now()); err != nil {
			return err
		}
	}
	roots, err := pki.ParseRoots(files)
	if err != nil {
		return err
	}
	// These roots may not open the present data.
	status.Restore.NoWayBack = true
	if err := p.save(ctx); err != nil {
		return err
	}
	secret, err := p.readSecret(ctx, p.names.RootSecret())
	if apierrors.IsNotFound(err) {
		secret.Labels, secret.OwnerReferences, secret.Data = p.names.Labels(), []metav1.OwnerReference{*p.objects.Owner}, files
		err = p.host.Create(ctx, secret)
	} else if err == nil {
		err = apply.Edit(ctx, p.host, secret, func() { secret.Data = files })
	}
	if err != nil {
		return fmt.Errorf("write the backup's roots: %w", err)
	}
	p.reportRoots(roots)
	return p.save(ctx)
}
