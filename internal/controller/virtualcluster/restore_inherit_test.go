package virtualcluster

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (b *backupBench) testRestoreWaits() {
	t := b.t
	b.start("")
	b.step(func(p *pass, ctx context.Context) {
		backup := &v1alpha1.VirtualClusterBackup{ObjectMeta: p.meta("safety")}
		must(t, p.askForBackup(ctx, backup))
		backup.Status.ClusterUID, backup.Status.StartTime = p.cluster.UID, new(metav1.Now())
		must(t, b.host.Status().Update(ctx, backup))

		restore := &v1alpha1.VirtualClusterRestore{ObjectMeta: p.meta("back"), Spec: v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: b.name, Backup: "old"}}
		must(t, b.host.Create(ctx, restore))
		roots, err := p.readSecret(ctx, p.names.RootSecret())
		must(t, err)
		manifest := backuptask.Manifest{Cluster: *p.cluster, Roots: roots.Data}
		manifest.KubernetesVersion = "v1.33.4"
		content, err := json.Marshal(manifest)
		must(t, err)
		must(t, b.host.Create(ctx, &corev1.Secret{ObjectMeta: p.meta(restorejob.HandoverName(restore.UID)), Data: map[string][]byte{backuptask.ManifestKey: content}}))
		p.cluster.Status.Restore = &v1alpha1.RestoreRecord{Name: restore.Name, UID: restore.UID, Stage: v1alpha1.RestorePreparing, As: v1alpha1.RestoreAsOriginal, StartTime: metav1.Now()}
		p.cluster.Status.Restore.Source.Location = v1alpha1.BackupLocation{
			Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "old"}}, File: "old.tar.age", KeySecret: "old",
		}
	})
	prepare := func(age time.Duration) (err error) {
		b.step(func(p *pass, ctx context.Context) {
			p.cluster.Status.Restore.StartTime = metav1.NewTime(time.Now().Add(-age))
			err = p.inheritFromBackup(ctx)
		})
		return err
	}
	if err := prepare(0); err == nil {
		t.Error("the restore does not wait for the backup")
	} else if obstacle, _ := condition.Of(err); obstacle.Reason != "WaitingForBackup" {
		t.Error(err)
	}
	must(t, prepare(backupPatience))
	b.end("")
	must(t, prepare(0))
}
