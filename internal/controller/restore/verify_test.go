package restore

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/restorejob"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestABackupThatIsToBeDiscardedIsStillRead(t *testing.T) {
	host := apitest.Start(t).Client
	name := metav1.ObjectMeta{Namespace: "default", Name: "oldest"}
	backup := &v1alpha1.VirtualClusterBackup{ObjectMeta: name, Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: "shop"}}
	if err := host.Create(t.Context(), backup); err != nil {
		t.Fatal(err)
	}
	p := &pass{reconciler: &reconciler{}, live: host, restore: &v1alpha1.VirtualClusterRestore{ObjectMeta: name, Spec: v1alpha1.VirtualClusterRestoreSpec{Backup: name.Name}}}
	if _, err := p.locate(t.Context()); err == nil {
		t.Error("a backup is read before it is stored")
	}
	backup.Status.SHA256, backup.Status.CompletionTime = "sum", new(metav1.Now())
	backup.Status.Location = &v1alpha1.BackupLocation{File: "file", KeySecret: "key", Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "backups"}}}
	condition.Set(&backup.Status.Conditions, 1, v1alpha1.ConditionReady, false, v1alpha1.ReasonDiscarding, "The file stays")
	if err := host.Status().Update(t.Context(), backup); err != nil {
		t.Fatal(err)
	}
	if got, err := p.locate(t.Context()); err != nil || got.SHA256 != "sum" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARestoreWithoutAnImageStallsBeforeItMakesAnything(t *testing.T) {
	p := &pass{reconciler: &reconciler{}, restore: &v1alpha1.VirtualClusterRestore{}}
	p.report(p.startVerifying(t.Context(), restorejob.Verification{}))
	status := p.restore.Status
	if stalled := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled); stalled == nil || stalled.Reason != "NoBackupImage" || status.Stage.Ended() {
		t.Errorf("got %+v, want it stalled with NoBackupImage, and not ended", status)
	}
}
