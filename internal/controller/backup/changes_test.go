package backup

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dormancy"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (s *scene) restoreAt(stage v1alpha1.RestoreStage) {
	s.t.Helper()
	s.setStatus(func(status *v1alpha1.VirtualClusterStatus) {
		status.Restore = &v1alpha1.RestoreRecord{Name: "back", UID: "uid", Stage: stage, As: v1alpha1.RestoreAsOriginal, StartTime: metav1.NewTime(s.clock)}
		status.Restore.Source.Location = v1alpha1.BackupLocation{
			Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "old"}}, File: "old.tar.age", KeySecret: "old",
		}
	})
}

func (w *world) testOvertaken(t *testing.T) {
	for stage, want := range map[v1alpha1.RestoreStage]string{
		v1alpha1.RestoreStopping: "Stalled=True/ClusterRestored", v1alpha1.RestoreCompleted: "Stalled=True/ClusterRestored", v1alpha1.RestoreFailed: "Ready=True/Stored",
	} {
		s := w.scene(t, "")
		backup := s.ask("b")
		s.pass(backup)
		s.work()
		s.restoreAt(stage)
		s.pass(backup)
		s.want(backup, want)
		s.wantNoJob()
	}

	s := w.scene(t, "")
	s.restoreAt(v1alpha1.RestorePreparing)
	later := s.ask("later")
	s.pass(later)
	s.want(later, "Reconciling=True/Restoring")
	s.restoreAt(v1alpha1.RestoreCompleted)
	s.clock = s.clock.Add(time.Second)
	s.want(s.run(later), "Ready=True/Stored")
}

func (w *world) testMigration(t *testing.T) {
	s := w.scene(t, "")
	s.setStatus(func(status *v1alpha1.VirtualClusterStatus) {
		status.Migration = &v1alpha1.MigrationRecord{ID: "00000001", Stage: v1alpha1.MigrationCopying, StartTime: metav1.Now(), FreezeStart: new(metav1.NowMicro())}
	})
	backup := s.ask("b")
	s.pass(backup)
	s.want(backup, "Reconciling=True/Migrating")
	s.wantNoJob()
	s.setStatus(func(status *v1alpha1.VirtualClusterStatus) {
		status.Migration.Stage, status.Migration.FreezeDuration = v1alpha1.MigrationFailed, &metav1.Duration{Duration: time.Minute}
	})
	s.want(s.run(backup), "Ready=True/Stored")
}

func (w *world) testFallingAsleep(t *testing.T) {
	for stage, want := range map[string]string{dormancy.ReturningMachines: "Reconciling=True/Starting", "Stopping": "Stalled=True/ClusterAsleep"} {
		s := w.scene(t, "")
		backup := s.ask("b")
		s.pass(backup)
		s.clock = time.Now().Add(podPatience)
		s.pass(backup)
		s.want(backup, "Reconciling=True/Retrying")
		s.edit(s.cluster, func() { s.cluster.Spec.Sleep = true })
		s.setStatus(func(status *v1alpha1.VirtualClusterStatus) {
			status.Operations = []v1alpha1.Operation{{Kind: v1alpha1.OperationSleep, Stage: stage, StartTime: metav1.Now(), StageTime: metav1.Now()}}
		})
		// The host stamps the next Job with its own time, so the failure is moved back instead of the clock forward.
		s.clock, backup.Status.Failures[0].Time = time.Now(), metav1.NewTime(time.Now().Add(-time.Minute))
		must(t, s.host.Status().Update(t.Context(), backup))
		s.pass(backup)
		s.want(backup, want)
	}
}

func (w *world) testEmptiedStore(t *testing.T) {
	s := w.scene(t, "")
	s.setStatus(func(status *v1alpha1.VirtualClusterStatus) {
		status.Datastore.Prefix = "/kubenest/demo/"
		condition.Set(&status.Conditions, 1, v1alpha1.ConditionEtcdReady, false, "DataLost", "restore its etcd")
	})
	backup := s.ask("b")
	s.clock = time.Now().Add(etcdPatience)
	s.pass(backup)
	s.want(backup, "Stalled=True/NoData", "restore its etcd")
	s.wantNoJob()
}

func (w *world) testRaisedQuota(t *testing.T) {
	for class, want := range map[string]string{"elastic": "16Gi", "rigid": "4Gi"} {
		s := w.scene(t, "kubeInKubeConfig: {etcdUnitSize: 1Gi}")
		s.create(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: "test", AllowVolumeExpansion: new(class == "elastic")})
		s.setStatus(func(status *v1alpha1.VirtualClusterStatus) { status.Pinned.EtcdStorageClass = class })
		s.run(s.ask("before"))
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: s.meta("demo-backups")}
		s.exists(claim)
		claim.Status.Phase = corev1.ClaimBound
		must(t, s.live.Status().Update(t.Context(), claim))
		s.edit(s.cluster, func() { s.cluster.Spec.Datastore.Quota = "2Gi" })
		s.want(s.run(s.ask("after")), "Ready=True/Stored")
		if s.exists(claim); claim.Spec.Resources.Requests.Storage().String() != want {
			t.Errorf("the %s claim asks for %v, want %s", class, claim.Spec.Resources.Requests.Storage(), want)
		}
	}
}
