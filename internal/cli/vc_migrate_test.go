package cli_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func testMigrate(t *testing.T, h testHost) {
	vc, east := cluster("default", "nomad"), &v1alpha1.Cluster{ObjectMeta: named("", "east")}
	h.create(t, vc, east)
	defer h.delete(t, vc, east)
	kosmosctl(t, "migrate nomad").exits(2, "--to must name")
	kosmosctl(t, "migrate nomad --to west").exits(1, "there is no Cluster west")
	kosmosctl(t, "migrate nomad --to east --max-freeze 1s").exits(1, "from 10s to 1h")
	contains(t, kosmosctl(t, "migrate nomad --to "+v1alpha1.RootCluster).exits(0), "is on "+v1alpha1.RootCluster)

	reach := func(id string, stage v1alpha1.MigrationStage, message string) {
		t.Helper()
		fetch(t, h, vc).Status.ObservedGeneration = vc.Generation
		vc.Status.Conditions = []metav1.Condition{{
			Type: v1alpha1.ConditionMigrated, Status: metav1.ConditionFalse, Reason: "Test", Message: message, LastTransitionTime: metav1.Now(),
		}}
		vc.Status.Migration = &v1alpha1.MigrationRecord{
			ID: id, To: "east", Request: &v1alpha1.HostChoice{Name: "east"}, Stage: stage, StartTime: metav1.Now(), Failure: message,
		}
		if stage == v1alpha1.MigrationCompleted {
			vc.Status.Host, vc.Status.Endpoint, vc.Status.Migration.FreezeDuration = "east", "https://192.0.2.1:20000", &metav1.Duration{Duration: 7240 * time.Millisecond}
		}
		must(t, h.Status().Update(t.Context(), vc))
	}
	failing := kosmosctl(t, "migrate nomad --to east --max-freeze 30s")
	failing.says("has not seen the change")
	reach("0000000a", v1alpha1.MigrationCopying, "the snapshot is on its way")
	failing.says("✓ Freeze writes")
	reach("0000000a", v1alpha1.MigrationFailed, "the disk is full")
	failing.exits(1, "✗ Copy the data", "stays where it was: the disk is full")

	again := kosmosctl(t, "migrate nomad --to east")
	again.says("has not seen the change")
	if fetch(t, h, vc).Annotations[v1alpha1.AnnotationRetryMigration] != "0000000a" || vc.Spec.Migration.MaxFreeze.Duration != 30*time.Second {
		t.Errorf("the second attempt is asked for with %v and %+v", vc.Annotations, vc.Spec.Migration)
	}
	reach("0000000b", v1alpha1.MigrationPreparing, "the volume is coming")
	again.says("the volume is coming")
	contains(t, kosmosctl(t, "migrate nomad --wait=false --to "+v1alpha1.RootCluster).exits(0), "is called back")
	reach("0000000b", v1alpha1.MigrationCalledOff, "spec.host has changed")
	again.exits(1, "spec.host has changed")

	last := kosmosctl(t, "migrate nomad --to east")
	last.says("has not seen the change")
	reach("0000000c", v1alpha1.MigrationCompleted, "")
	last.exits(0, "✓ Repoint the machines", "frozen for 7.2s", "https://192.0.2.1:20000", "get kubeconfig nomad -n default")
}
