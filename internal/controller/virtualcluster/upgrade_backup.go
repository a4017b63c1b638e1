package virtualcluster

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// annotationDataID on an upgrade's backup holds the cluster's status.dataID at the time of asking.
	annotationDataID = "kosmos.io/data-id"
	// upgradeBackupLife is how long after its end a backup still serves as the way back from an upgrade.
	upgradeBackupLife = time.Hour
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterbackups,verbs=get;list;watch;create

// upgradeBackupName differs for each edit of the spec, so that no upgrade takes an earlier one's backup for its own.
// replaced is the backup that has become outdated, if there is one.
func (p *pass) upgradeBackupName(replaced types.UID) string {
	if p.skipsBackup() {
		return ""
	}
	return p.names.Name + "-upgrade-" + checksum.Of(fmt.Append(nil, p.cluster.UID, "/", p.cluster.Generation, replaced))[:8]
}

func (p *pass) skipsBackup() bool {
	return p.cluster.Spec.Upgrade.SkipBackupFor == p.cluster.Status.Upgrade.To
}

// backUpAndCheck returns nil once there is a recent backup of the present data, unless the spec does without, and the
// checks still pass: a backup takes time, and the spec and the cluster may have changed in it.
func (p *pass) backUpAndCheck(ctx context.Context, machines []upgrade.Machine) error {
	plan := &p.cluster.Status.Upgrade
	if p.skipsBackup() {
		return p.checkUpgrade(ctx, machines)
	}
	if plan.Backup == "" {
		// The spec has just stopped doing without.
		plan.Backup = p.upgradeBackupName("")
		return p.atStage("it has begun")
	}
	backup := &v1alpha1.VirtualClusterBackup{ObjectMeta: p.meta(plan.Backup), Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: p.names.Name}}
	if err := p.awaitUpgradeBackup(ctx, backup); err != nil {
		return err
	}
	// The checks come before the age, so that a long wait for them does not take a backup every hour.
	if err := p.checkUpgrade(ctx, machines); err != nil {
		return err
	}
	ended := backup.Status.CompletionTime
	if backup.Annotations[annotationDataID] != restoreplan.DataID(p.cluster) || ended != nil && time.Since(ended.Time) > upgradeBackupLife {
		plan.Backup = p.upgradeBackupName(backup.UID)
		return p.atStage("the backup %s is over an hour old or from before a restore, so another is taken", backup.Name)
	}
	return nil
}

// awaitUpgradeBackup creates or reads backup, and returns nil once it is stored.
func (p *pass) awaitUpgradeBackup(ctx context.Context, backup *v1alpha1.VirtualClusterBackup) error {
	err := p.host.Get(ctx, client.ObjectKeyFromObject(backup), backup)
	if apierrors.IsNotFound(err) {
		metav1.SetMetaDataAnnotation(&backup.ObjectMeta, annotationDataID, restoreplan.DataID(p.cluster))
		err = p.host.Create(ctx, backup)
	}
	if err != nil {
		return fmt.Errorf("ask for the VirtualClusterBackup %s: %w", backup.Name, err)
	}
	failed := func(cause string) error {
		return p.stalledAtStage(v1alpha1.ReasonBackupFailed, "the backup has failed. To try again, `kubectl delete vcbackup %s -n %s`; to do without, set spec.upgrade.skipBackupFor to %s. %s",
			backup.Name, backup.Namespace, p.cluster.Status.Upgrade.To, cause)
	}
	ready, stalled := meta.FindStatusCondition(backup.Status.Conditions, v1alpha1.ConditionReady), meta.FindStatusCondition(backup.Status.Conditions, v1alpha1.ConditionStalled)
	switch {
	case backup.Spec.VirtualCluster != p.names.Name:
		return failed("One of another cluster has its name")
	case stalled != nil && stalled.Status == metav1.ConditionTrue:
		return failed(stalled.Message)
	case ready == nil:
		return p.atStage("waiting for the VirtualClusterBackup %s", backup.Name)
	case ready.Status != metav1.ConditionTrue:
		return p.atStage("waiting for the VirtualClusterBackup %s: %s", backup.Name, ready.Message)
	}
	return nil
}
