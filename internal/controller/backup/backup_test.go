package backup

import (
	"crypto/sha256"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/archive/buckettest"
	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestBackups(t *testing.T) {
	w := newWorld(t)
	t.Run("by default", w.testDefaults)
	t.Run("one at a time", w.testQueue)
	t.Run("keys that change", w.testRotation)
	t.Run("a restore", w.testRestore)
	t.Run("a restore that does not wait", w.testOvertaken)
	t.Run("a migration", w.testMigration)
	t.Run("a cluster that falls asleep", w.testFallingAsleep)
	t.Run("a store without the data", w.testEmptiedStore)
	t.Run("a raised quota", w.testRaisedQuota)
	t.Run("a cluster that cannot be backed up", w.testUnfitClusters)
	t.Run("what has not opted in", w.testOptIn)
	t.Run("a bucket that refuses", w.testBucket)
	t.Run("a pod that never starts", w.testNoPod)
	t.Run("verification", w.testVerification)
}

func (w *world) testDefaults(t *testing.T) {
	s := w.scene(t, "kubeconfig: c2VjcmV0, imagePullSecrets: [{name: pull}]")
	backup := s.ask("first")
	s.pass(backup)
	s.want(backup, "Reconciling=True/Starting")
	s.run(backup)
	s.want(backup, "Ready=True/Stored", "PersistentVolumeClaim demo-backups")
	content, err := os.ReadFile(s.file(backup))
	must(t, err)
	if status := backup.Status; status.SHA256 != fmt.Sprintf("%x", sha256.Sum256(content)) || status.Bytes != int64(len(content)) ||
		status.KubernetesVersion != "v1.34.3" || status.EtcdVersion == "" || status.Format != 1 || len(status.Conditions) != 1 {
		t.Errorf("the status is %+v", status)
	}
	if cluster := s.open(backup).Manifest.Cluster; cluster.UID != s.cluster.UID || cluster.Spec.Kubeconfig != "" {
		t.Errorf("the backup describes %+v", cluster)
	}
	s.wantNoJob()
	claim, key := &corev1.PersistentVolumeClaim{ObjectMeta: s.meta("demo-backups")}, &corev1.Secret{ObjectMeta: s.meta("demo-backup-key")}
	if !s.exists(claim) || !s.exists(key) || len(claim.OwnerReferences)+len(key.OwnerReferences) > 0 || len(claim.Labels)+len(key.Labels) != 2 {
		t.Errorf("the claim and the key would go with the cluster: %+v, %+v", claim.ObjectMeta, key.ObjectMeta)
	}

	second := s.run(s.ask("second"))
	must(t, s.host.Delete(t.Context(), second))
	must(t, s.host.Delete(t.Context(), s.cluster))
	s.pass(second)
	s.open(second)

	s.annotate(backup, v1alpha1.AnnotationDiscard, "true")
	s.pass(backup)
	s.want(backup, "Ready=False/Discarding")
	if pull := s.jobs()[0].Spec.Template.Spec.ImagePullSecrets; len(pull) != 1 {
		t.Errorf("without its cluster, the Job has the pull secrets %v", pull)
	}
	s.annotate(backup, v1alpha1.AnnotationDiscard, "false")
	s.run(backup)
	if _, err := os.Stat(s.file(backup)); s.exists(backup) || !os.IsNotExist(err) {
		t.Errorf("the discarded backup is still there (%v)", err)
	}
	s.open(second)
}

func (s *scene) open(backup *v1alpha1.VirtualClusterBackup) archive.Report {
	s.t.Helper()
	secret := &corev1.Secret{ObjectMeta: s.meta(backup.Status.Location.KeySecret)}
	s.exists(secret)
	keys, err := backupkey.Parse(secret.Data[v1alpha1.BackupKeyKey])
	must(s.t, err)
	file, err := os.Open(s.file(backup))
	must(s.t, err)
	defer file.Close()
	report, err := archive.Verify(file, keys)
	must(s.t, err)
	return report
}

func (w *world) testQueue(t *testing.T) {
	s := w.scene(t, "")
	first, third := s.ask("b"), s.ask("c")
	s.pass(third)
	s.want(third, "Reconciling=True/Queued")
	s.pass(first)
	// Within the same second, its name would put it first.
	second := s.ask("a")
	s.pass(second)
	s.want(second, "Reconciling=True/Queued")
	s.run(first)
	s.pass(second)
	s.pass(third)
	if jobs := s.jobs(); len(jobs) != 1 {
		t.Errorf("%d Jobs run once the first backup is stored", len(jobs))
	}
}

func (w *world) testRotation(t *testing.T) {
	s := w.scene(t, "")
	backup, roots := s.ask("b"), &corev1.Secret{ObjectMeta: s.meta("demo-ca")}
	s.pass(backup)
	s.work()
	s.edit(roots, func() { roots.Data["root"] = []byte("second") })
	s.pass(backup)
	if backup.Ended() {
		t.Fatal("a backup with the old roots was accepted")
	}
	s.run(backup)
	if got := string(s.open(backup).Manifest.Roots["root"]); got != "second" || !backup.Good() || len(backup.Status.Failures) > 0 {
		t.Errorf("the backup holds the %s roots, and has the status %+v", got, backup.Status)
	}
}

func (w *world) testRestore(t *testing.T) {
	s := w.scene(t, "")
	backup := s.ask("b")
	s.pass(backup)
	s.restoreAt(v1alpha1.RestorePreparing)
	s.want(s.run(backup), "Ready=True/Stored")

	restore := &v1alpha1.VirtualClusterRestore{ObjectMeta: s.meta("back"), Spec: v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: "copy", Backup: backup.Name}}
	s.create(restore)
	s.annotate(backup, v1alpha1.AnnotationDiscard, "true")
	s.pass(backup)
	s.want(backup, "Ready=False/Discarding", "VirtualClusterRestore back")
	s.wantNoJob()
	must(t, s.host.Delete(t.Context(), restore))
	if s.run(backup); s.exists(backup) {
		t.Error("the backup stays although no restore needs it")
	}
}

func (w *world) testUnfitClusters(t *testing.T) {
	s := w.scene(t, "sleep: true")
	asleep := s.ask("asleep")
	s.pass(asleep)
	s.want(asleep, "Stalled=True/ClusterAsleep", "kosmosctl wake")

	s.edit(s.cluster, func() { s.cluster.Spec.Sleep = false })
	s.setStatus(func(status *v1alpha1.VirtualClusterStatus) { status.KubernetesVersion = "" })
	early := s.ask("early")
	if s.pass(early) == 0 {
		t.Error("nothing would bring the backup to its deadline")
	}
	s.want(early, "Reconciling=True/ClusterNotStarted")
	s.clock = time.Now().Add(startWithin)
	s.pass(early)
	s.want(early, "Stalled=True/DeadlineExceeded", "to start")

	s.setStatus(func(status *v1alpha1.VirtualClusterStatus) {
		status.KubernetesVersion = "v1.34.3"
		condition.Set(&status.Conditions, 1, v1alpha1.ConditionEtcdReady, false, "EtcdUnhealthy", "")
	})
	s.pass(asleep)
	s.want(asleep, "Stalled=True/ClusterAsleep")
	orphan := s.ask("orphan")
	s.clock = time.Now().Add(-time.Minute)
	s.pass(orphan)
	s.want(orphan, "Reconciling=True/WaitingForEtcd")
	s.clock = time.Now().Add(etcdPatience)
	s.pass(orphan)
	s.want(orphan, "Reconciling=True/Starting")
	must(t, s.host.Delete(t.Context(), s.cluster))
	s.pass(orphan)
	s.want(orphan, "Stalled=True/ClusterDeleted")
	s.wantNoJob()

	stray := s.ask("stray")
	s.clock = time.Now().Add(-time.Minute)
	s.pass(stray)
	s.want(stray, "Reconciling=True/ClusterNotFound")
	s.clock = time.Now().Add(applyGrace)
	s.pass(stray)
	s.want(stray, "Stalled=True/ClusterNotFound")
	s.annotate(stray, v1alpha1.AnnotationDiscard, "true")
	if s.pass(stray); s.exists(stray) {
		t.Error("a backup with no file is not discarded at once")
	}
}

func (w *world) testOptIn(t *testing.T) {
	s := w.scene(t, "backup: {keySecret: known, storage: {volume: {claimName: database}}}")
	key := &corev1.Secret{ObjectMeta: s.meta("known"), StringData: map[string]string{"key": "age1public"}}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: s.meta("database"), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
	s.create(key, claim)
	for i, c := range []struct{ claim, key, want, said string }{
		{"", "demo", "PersistentVolumeClaimUnusable", "label --overwrite persistentvolumeclaim database kosmos.io/backups-for=demo"},
		{v1alpha1.AnyCluster, "", "SecretUnusable", "secret known"},
		{"demo", "neighbour", "SecretUnusable", "secret known"},
		{"demo", "demo", "SecretUnusable", "is a public key"},
	} {
		s.edit(claim, func() { claim.Labels = map[string]string{v1alpha1.LabelBackupsFor: c.claim} })
		s.edit(key, func() { key.Labels = map[string]string{v1alpha1.LabelBackupsFor: c.key} })
		backup := s.ask(fmt.Sprint("b", i))
		s.clock = backup.CreationTimestamp.Add(applyGrace)
		s.pass(backup)
		s.want(backup, "Stalled=True/"+c.want, c.said)
		s.wantNoJob()
	}
}

func (w *world) testBucket(t *testing.T) {
	bucket := buckettest.New(t)
	server := httptest.NewServer(bucket)
	t.Cleanup(server.Close)
	s := w.scene(t, fmt.Sprintf("backup: {storage: {s3: {endpoint: '%s', bucket: %s, prefix: p, region: here, credentialsSecret: s3}}}", server.URL, bucket.Name))
	login := &corev1.Secret{ObjectMeta: s.meta("s3"), Data: bucket.Credentials()}
	login.Labels = map[string]string{v1alpha1.LabelBackupsFor: "demo"}
	s.create(login)
	setKey := func(key string) { s.edit(login, func() { login.Data[v1alpha1.S3AccessKeyIDKey] = []byte(key) }) }
	good := s.run(s.ask("good"))
	s.want(good, "Ready=True/Stored", "bucket backups as p/"+s.namespace+"/demo/")

	setKey("revoked")
	bad := s.ask("bad")
	for _, pause := range pauses {
		s.want(s.run(bad), "Reconciling=True/Retrying", "AWS_ACCESS_KEY_ID")
		s.clock = s.clock.Add(pause)
	}
	s.want(s.run(bad), "Stalled=True/StorageFailed")
	s.annotate(bad, v1alpha1.AnnotationDiscard, "true")
	if s.run(bad); s.exists(bad) {
		t.Error("a failed backup stays for as long as its storage fails")
	}

	s.annotate(good, v1alpha1.AnnotationVerify, "1")
	s.want(s.run(good), "Verified=Unknown/StorageFailed")
	setKey("two\nlines")
	s.annotate(good, v1alpha1.AnnotationVerify, "2")
	if s.want(s.run(good), "Verified=Unknown/InvalidTask", "one line"); !good.Good() {
		t.Error("unusable credentials count against the backup")
	}
	setKey("revoked")
	s.annotate(good, v1alpha1.AnnotationDiscard, "true")
	s.want(s.run(good), "Ready=False/DiscardFailed", "AWS_ACCESS_KEY_ID")
	setKey(bucket.AccessKey)
	failed := s.jobs()[0].UID
	s.clock = time.Now().Add(removalRetry)
	_, err := s.operator().Reconcile(t.Context(), requestFor(good))
	must(t, err)
	s.collect()
	s.clock = time.Now()
	if s.pass(good); s.jobs()[0].UID == failed {
		t.Fatal("the removal is not tried again")
	}
	if s.run(good); s.exists(good) || len(bucket.Files()) > 0 {
		t.Errorf("the bucket still has %v", bucket.Files())
	}
}

func (w *world) testNoPod(t *testing.T) {
	s := w.scene(t, "")
	backup := s.ask("b")
	s.pass(backup)
	s.clock = time.Now().Add(podPatience)
	s.pass(backup)
	s.want(backup, "Reconciling=True/Retrying", "kubectl describe job")
	s.wantNoJob()
	s.clock = time.Now().Add(startWithin)
	s.pass(backup)
	s.want(backup, "Stalled=True/DeadlineExceeded", "kubectl describe job")
	var told []string
	for len(s.events.Events) > 0 {
		told = append(told, <-s.events.Events)
	}
	if all := strings.Join(told, "\n"); strings.Count(all, "Warning BackupFailed") != 1 {
		t.Errorf("the events are:\n%s", all)
	}
}

func (w *world) testVerification(t *testing.T) {
	s := w.scene(t, "")
	backup := s.run(s.ask("b"))
	verify := func(request, want string) {
		t.Helper()
		s.annotate(backup, v1alpha1.AnnotationVerify, request)
		s.want(s.run(backup), want)
		s.wantNoJob()
	}
	verify("good", "Verified=True/Intact")
	content, err := os.ReadFile(s.file(backup))
	must(t, err)
	content[len(content)/2] ^= 1
	must(t, os.WriteFile(s.file(backup), content, 0o600))
	verify("flipped", "Verified=False/Damaged")

	s.annotate(backup, v1alpha1.AnnotationVerify, "again")
	if s.pass(backup); backup.Good() {
		t.Error("asking again makes a damaged backup good")
	}
	content[len(content)/2] ^= 1
	must(t, os.WriteFile(s.file(backup), content, 0o600))
	verify("mended", "Verified=True/Intact")

	other, err := backupkey.Generate()
	must(t, err)
	key := &corev1.Secret{ObjectMeta: s.meta("demo-backup-key")}
	s.edit(key, func() { key.Data[v1alpha1.BackupKeyKey] = other })
	verify("other key", "Verified=False/WrongKey")
	must(t, os.Remove(s.file(backup)))
	verify("gone", "Verified=False/NotFound")
}
