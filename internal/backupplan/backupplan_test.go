package backupplan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var noon = time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)

func schedule(t *testing.T, expression, key string) backupplan.Schedule {
	t.Helper()
	parsed, err := backupplan.ParseSchedule(expression, key)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestEachTimeOfAScheduleIsDueOnceAndSoonAfter(t *testing.T) {
	for expression, period := range map[string]time.Duration{"* * * * *": time.Minute, "*/10 * * * *": 10 * time.Minute, "@hourly": time.Hour, " 0 12  * * * ": 24 * time.Hour} {
		lags := map[time.Duration]bool{}
		for tenant := range 50 {
			s := schedule(t, expression, fmt.Sprint("team/t", tenant))
			// The operator's own zone must not matter.
			last := noon.Add(-time.Second).In(time.FixedZone("east", 5*3600+1800))
			for slot := noon; slot.Before(noon.Add(5 * period)); slot = slot.Add(period) {
				last = s.After(last)
				lag := last.Sub(slot)
				if lags[lag] = true; lag < 0 || lag > min(5*time.Minute, period/2) {
					t.Fatalf("%q: the backup for %s is due at %s", expression, slot, last)
				}
			}
		}
		if len(lags) < 15 {
			t.Errorf("%q: 50 clusters start at only %d different times", expression, len(lags))
		}
	}
}

func TestSchedulesThatNeverCome(t *testing.T) {
	for _, expression := range []string{"0 0 30 2 *", "0 5-3 * * *", "0 0 * *", ""} {
		if _, err := backupplan.ParseSchedule(expression, "a/b"); err == nil {
			t.Errorf("%q was accepted", expression)
		}
	}
	if next := schedule(t, "0 0 29 2 *", "a/b").After(noon); next.Year() != 2032 {
		t.Errorf("the next leap day is %s", next)
	}
}

// history has a backup for each letter, the newest first and an hour apart: good, failed, damaged, running, being discarded (x),
// stuck at that (s), manual, and of an earlier cluster.
func history(t *testing.T, retention, letters string) backupplan.History {
	t.Helper()
	cluster := tenanttest.Cluster(t, "t", "backup: {schedule: '@hourly', retention: {"+retention+"}}")
	backups := make([]v1alpha1.VirtualClusterBackup, len(letters))
	for i, letter := range letters {
		backup, at := &backups[len(letters)-1-i], metav1.NewTime(noon.Add(-time.Duration(i)*time.Hour))
		backup.Name, backup.CreationTimestamp = fmt.Sprint(i), at
		backup.Labels = map[string]string{v1alpha1.LabelScheduledBy: string(cluster.UID)}
		backup.Status = v1alpha1.VirtualClusterBackupStatus{ClusterUID: cluster.UID, SHA256: "sum", CompletionTime: &at}
		switch letter {
		case 'f':
			backup.Status.SHA256 = ""
		case 'd':
			condition.Set(&backup.Status.Conditions, 1, v1alpha1.ConditionVerified, false, "Damaged", "")
		case 'r':
			backup.Status = v1alpha1.VirtualClusterBackupStatus{}
		case 'x':
			backup.Annotations = map[string]string{v1alpha1.AnnotationDiscard: "true"}
		case 's':
			condition.Set(&backup.Status.Conditions, 1, v1alpha1.ConditionReady, false, v1alpha1.ReasonDiscardFailed, "")
		case 'm':
			backup.Labels = nil
		case 'e':
			backup.Labels[v1alpha1.LabelScheduledBy], backup.Status.ClusterUID = "earlier", "earlier"
		}
	}
	return backupplan.HistoryOf(cluster, backups)
}

func TestRetention(t *testing.T) {
	for _, c := range []struct {
		retention, backups, expired string
		next                        time.Duration
	}{
		{"", "ggggggggg", "78", 0},
		{"keep: 2", "rgmgmge", "5", 0},
		{"keep: 1", "geee", "", 0},
		{"keep: 1", "mg", "", 0},
		{"keep: 2", "xgsgg", "4", 0},
		{"keep: 1", "fffffg", "34", 0},
		{"keep: 1", "ddddgg", "5", 0},
		{"keep: 1", "gddff", "4", 0},
		{"maxAge: 150m", "ggggm", "3", 30 * time.Minute},
		{"maxAge: 1m", "ffgfg", "34", 0},
	} {
		expired, next := history(t, c.retention, c.backups).Expired(noon)
		var got string
		for _, backup := range expired {
			got += backup.Name
		}
		if got != c.expired || next != c.next {
			t.Errorf("{%s} of %s expires %q and more in %s, want %q and %s", c.retention, c.backups, got, next, c.expired, c.next)
		}
	}
}

func TestHealth(t *testing.T) {
	for backups, want := range map[string]string{
		"": "NoBackupYet", "e": "NoBackupYet", "r": "NoBackupYet", "rg": "BackedUp", "gf": "BackedUp", "mf": "BackedUp", "xg": "BackedUp",
		"fg": "BackupFailed", "rfg": "BackupFailed", "dg": "BackupUnusable", "mr": "Overdue", "ggs": "RetentionFailed",
	} {
		if got := history(t, "", backups).Health(noon); got.Reason != want {
			t.Errorf("%q: got %+v, want %s", backups, got, want)
		}
	}
}

func TestFate(t *testing.T) {
	for _, c := range []struct{ spec, circumstances, want string }{
		{"", "", "Delete"},
		{"", "namespace", "Delete"},
		{"", "retained", "Retain it is the retained data"},
		{"deletionPolicy: Retain", "", "Retain"},
		{"deletionPolicy: Retain", "foreground", "Retain"},
		{"deletionPolicy: Retain", "empty", "Delete"},
		{"deletionPolicy: Retain", "unseen", "Retain"},
		{"deletionPolicy: Retain, sleep: true", "rootsOnly", "Retain"},
		{"deletionPolicy: Backup, sleep: true", "rootsOnly", "Retain a sleeping cluster"},
		{"deletionPolicy: Backup", "rootsOnly", "Retain a cluster that is starting"},
		{"deletionPolicy: Backup", "stopped", "Retain a cluster that is starting"},
		{"deletionPolicy: Backup", "stored stopped", "Delete"},
		{"deletionPolicy: Retain", "namespace", "doomed Retain"},
		{"deletionPolicy: Backup", "", "Backup"},
		{"deletionPolicy: Backup", "empty", "Delete"},
		{"deletionPolicy: Backup", "unseen", "Retain a cluster that is starting"},
		{"deletionPolicy: Backup", "restoring", "Retain a cluster that is starting or being restored"},
		{"deletionPolicy: Backup", "frozen", "Retain a cluster that a migration"},
		{"deletionPolicy: Backup", "foreground", "Retain a deletion in the foreground"},
		{"deletionPolicy: Backup", "namespace", "doomed Retain"},
		{"deletionPolicy: Backup, sleep: true", "", "Retain a sleeping cluster"},
		{"deletionPolicy: Backup, sleep: true", "stored namespace", "Delete"},
	} {
		cluster, has := tenanttest.Cluster(t, "t", c.spec), func(what string) bool { return strings.Contains(c.circumstances, what) }
		status := &cluster.Status
		status.CACertHash, status.KubernetesVersion, status.Datastore.Endpoints = "hash", "v1.34.3", []string{"etcd"}
		switch {
		case has("empty"):
			status.KubernetesVersion, status.Datastore.Size = "", 3
		case has("rootsOnly"):
			*status = v1alpha1.VirtualClusterStatus{Pinned: status.Pinned, CACertHash: "hash"}
		case has("unseen"):
			*status = v1alpha1.VirtualClusterStatus{}
		case has("restoring"):
			status.Operations = []v1alpha1.Operation{{Kind: v1alpha1.OperationRestore}}
		case has("frozen"):
			status.Migration = &v1alpha1.MigrationRecord{Stage: v1alpha1.MigrationCalledOff, FreezeStart: &metav1.MicroTime{}}
		case has("foreground"):
			cluster.Finalizers = []string{metav1.FinalizerDeleteDependents}
		case has("stored"):
			status.Backups.Final = "t-final"
		}
		fate := backupplan.FateOf(cluster, backupplan.Surroundings{Retained: has("retained"), NamespaceEnds: has("namespace"), EtcdStopped: has("stopped")})
		got := strings.TrimSpace(fmt.Sprint(fate.Policy, " ", fate.Because))
		if fate.Doomed {
			got = "doomed " + got
		}
		if !strings.HasPrefix(got, c.want) || fate.Because != "" && len(strings.Fields(c.want)) < 3 {
			t.Errorf("{%s} %s: got %q, want %q", c.spec, c.circumstances, got, c.want)
		}
	}
}

func TestAnHeirNeedsRoomForTheData(t *testing.T) {
	for _, c := range []struct {
		former, heir string
		fits         bool
	}{{"8Gi", "", false}, {"8Gi", "7Gi", false}, {"8Gi", "8192Mi", true}, {"16Mi", "", true}} {
		former := tenanttest.Cluster(t, "t", "kubeInKubeConfig: {etcdUnitSize: 1Gi}, datastore: {quota: "+c.former+"}")
		err := backupplan.MaySucceed(tenanttest.Spec(t, "datastore: {quota: '"+c.heir+"'}"), backupplan.Remains(former))
		if (err == nil) != c.fits || err != nil && !strings.Contains(err.Error(), "spec.datastore.quota must be at least "+c.former) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestWhoMaySucceedARetainedCluster(t *testing.T) {
	former := tenanttest.Cluster(t, "t", "kubernetesVersion: v1.31.2, network: {serviceCIDRs: [10.5.0.0/16]}, images: {etcdVersion: 3.6.5-0}")
	former.Status.Upgrade.APIServer = "v1.32.4"
	for spec, want := range map[string]string{
		"":                                       "",
		"kubernetesVersion: v1.33.0":             "",
		"network: {serviceCIDRs: [10.5.0.0/16]}": "",
		"datastore: {replicas: 5}":               "",
		"kubernetesVersion: v1.32.3":             "spec.kubernetesVersion must be v1.32.4",
		"kubernetesVersion: v1.34.0":             "spec.kubernetesVersion must be v1.32.4",
		"network: {serviceCIDRs: [10.6.0.0/16]}": "spec.network.serviceCIDRs must be [10.5.0.0/16]",
		"network: {podCIDRs: [10.6.0.0/16]}":     "spec.network.podCIDRs",
		"network: {dnsDomain: other.local}":      "spec.network.dnsDomain",
		"datastore: {shared: big}":               "spec.datastore.shared",
		"images: {etcdVersion: 3.5.21-0}":        "spec.images.etcdVersion",
	} {
		err := backupplan.MaySucceed(tenanttest.Spec(t, spec), backupplan.Remains(former))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want %q", spec, err, want)
		}
	}
}
