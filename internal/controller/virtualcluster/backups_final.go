package virtualcluster

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// settleFate decides what becomes of a deleted cluster's data. It holds the deletion back, with the control plane still
// running, until any last backup is stored.
func (p *pass) settleFate(ctx context.Context) (backupplan.Fate, error) {
	var namespace corev1.Namespace
	if err := p.host.Get(ctx, client.ObjectKey{Name: p.names.Namespace}, &namespace); client.IgnoreNotFound(err) != nil {
		return backupplan.Fate{}, err
	}
	retained, err := p.readRetained(ctx)
	if err != nil {
		return backupplan.Fate{}, err
	}
	var etcd appsv1.StatefulSet
	err = p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.Workload(tenant.PartEtcd)}, &etcd)
	if client.IgnoreNotFound(err) != nil {
		return backupplan.Fate{}, err
	}
	p.cluster.Status.Backups.NextScheduleTime = nil
	fate := backupplan.FateOf(p.cluster, backupplan.Surroundings{
		Retained: retained != nil, NamespaceEnds: namespace.DeletionTimestamp != nil,
		EtcdStopped: !tenant.StoreOf(p.cluster).Shared() && (err != nil || etcd.DeletionTimestamp != nil),
	})
	if fate.Policy != v1alpha1.DeletionBackup {
		return fate, nil
	}
	return fate, p.lastBackup(ctx)
}

func (p *pass) lastBackup(ctx context.Context) error {
	const otherWays = "set spec.deletionPolicy to Retain or Delete"
	backup := &v1alpha1.VirtualClusterBackup{ObjectMeta: p.meta(fmt.Sprintf("%s-final-%.8s", p.names.Name, p.cluster.UID))}
	err := p.host.Get(ctx, client.ObjectKeyFromObject(backup), backup)
	if apierrors.IsNotFound(err) {
		err = p.askForBackup(ctx, backup)
	}
	switch {
	case err != nil:
		return err
	case backup.Spec.VirtualCluster != p.names.Name || backup.CreationTimestamp.Before(p.cluster.DeletionTimestamp):
		return condition.Stalled("LastBackupFailed", "The last backup needs the name of VirtualClusterBackup %s; delete that, or %s", backup.Name, otherWays)
	case backup.Good():
		status := &p.cluster.Status.Backups
		status.Final, status.LastSuccess, status.LastSuccessTime = backup.Name, backup.Name, backup.Status.CompletionTime
		return p.save(ctx)
	case meta.IsStatusConditionTrue(backup.Status.Conditions, v1alpha1.ConditionStalled) || backup.Ended() && !backup.Discarded():
		return condition.Stalled("LastBackupFailed", "The last backup failed, so the cluster stays, though its etcd is no longer repaired. Mend the cause and delete VirtualClusterBackup %s to try again, or %s. %s",
			backup.Name, otherWays, backupplan.Message(backup))
	}
	return condition.Waiting("TakingLastBackup", "Waiting for the last backup, %s: %s", backup.Name, backupplan.Message(backup))
}

// removalStart is when a deletion could begin to take the cluster apart.
func (p *pass) removalStart() time.Time {
	if backups := p.cluster.Status.Backups; backups.Final != "" && backups.LastSuccessTime != nil {
		return backups.LastSuccessTime.Time
	}
	return p.cluster.DeletionTimestamp.Time
}
