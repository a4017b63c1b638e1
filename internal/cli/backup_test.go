package cli_test

import (
	"bytes"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/archive/buckettest"
	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// answer gives a backup a condition, as the operator would.
func answer(t *testing.T, h testHost, backup *v1alpha1.VirtualClusterBackup, kind string, holds bool, reason string) {
	t.Helper()
	status := &fetch(t, h, backup).Status
	condition.Set(&status.Conditions, 1, kind, holds, reason, "said of "+reason)
	switch {
	case kind == v1alpha1.ConditionVerified:
		status.Verification.Request = backup.Annotations[v1alpha1.AnnotationVerify]
	case holds:
		status.Phase, status.SHA256, status.Size, status.CompletionTime = v1alpha1.BackupCompleted, "sum", "1.5MiB", new(metav1.Now())
		status.Location = &v1alpha1.BackupLocation{File: "f", KeySecret: "own-key", Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "c"}}}
	case reason == "StorageFailed":
		status.Phase, status.CompletionTime = v1alpha1.BackupFailed, new(metav1.Now())
	}
	must(t, h.Status().Update(t.Context(), backup))
}

func TestBackupsInAHost(t *testing.T) {
	h := startHost(t)
	vc := cluster("default", "demo")
	vc.Spec.DeletionPolicy = v1alpha1.DeletionBackup
	good, bad := &v1alpha1.VirtualClusterBackup{ObjectMeta: named("default", "good")}, &v1alpha1.VirtualClusterBackup{ObjectMeta: named("default", "bad")}

	kosmosctl(t, "backup create demo").exits(1, "there is no VirtualCluster demo")
	h.create(t, vc)
	kosmosctl(t, "backup key demo").exits(1, "made for the first backup")
	create := kosmosctl(t, "backup create demo --name good --verify")
	answer(t, h, good, v1alpha1.ConditionReady, false, "Queued")
	create.says("said of Queued")
	answer(t, h, good, v1alpha1.ConditionReady, true, "Stored")
	create.says("✓ Taking the backup")
	answer(t, h, good, v1alpha1.ConditionVerified, true, "Intact")
	contains(t, create.exits(0, "✓ Verifying", "kosmosctl backup key demo -n default"), "virtualclusterbackup.kosmos.io/good created")
	kosmosctl(t, "backup create demo --name good").exits(1, "already exists")
	create = kosmosctl(t, "backup create demo --name bad")
	answer(t, h, bad, v1alpha1.ConditionReady, false, "StorageFailed")
	create.exits(1, "said of StorageFailed")

	verify := kosmosctl(t, "backup verify good")
	verify.says("has not seen the request") // The earlier answer does not count.
	answer(t, h, good, v1alpha1.ConditionVerified, false, "Damaged")
	verify.exits(1, "not verified (Damaged)")

	contains(t, kosmosctl(t, "backup list demo -A -o wide").exits(0), "NAMESPACE", "Completed", "1.5MiB", "Damaged", "said of StorageFailed")
	contains(t, kosmosctl(t, "backup list -o yaml").exits(0), "kind: List", "kind: VirtualClusterBackup", "sha256: sum")
	kosmosctl(t, "backup list other").exits(0, "No backups found")
	contains(t, kosmosctl(t, "__complete backup delete bad", "").exits(0), "good\n")

	kosmosctl(t, "delete vc demo").exits(0, "retained instead of backed up", "Its backups stay (1)", "--backup good")
	key, err := backupkey.Generate()
	must(t, err)
	h.create(t, &corev1.Secret{ObjectMeta: named("default", "own-key"), Data: map[string][]byte{v1alpha1.BackupKeyKey: key}})
	path := filepath.Join(t.TempDir(), "key")
	for range 2 {
		kosmosctl(t, "backup key demo --file", path).exits(0, "own-key")
	}
	if saved, _ := os.ReadFile(path); !bytes.Equal(saved, key) || kosmosctl(t, "backup key demo").exits(0) != string(key) {
		t.Error("another key was saved or printed")
	}
	kosmosctl(t, "backup key demo --file", writeFile(t, "an older key")).exits(1, "holds something else")
	kosmosctl(t, "uninstall --dry-run").exits(0, "records of these backups go: default/good")

	kosmosctl(t, "backup delete good absent").exits(1, "there is no VirtualClusterBackup absent")
	if fetch(t, h, good).Discarded() {
		t.Error("a refused command has discarded a backup")
	}
	deletion := kosmosctl(t, "backup delete good bad")
	deletion.says("has not seen the request")
	kosmosctl(t, "uninstall --dry-run").exits(1, "still at work on VirtualClusterBackup default/bad")
	answer(t, h, good, v1alpha1.ConditionReady, false, v1alpha1.ReasonDiscardFailed)
	h.delete(t, bad)
	if got := deletion.exits(1, "the file of the backup good cannot be deleted"); got != "virtualclusterbackup.kosmos.io/bad deleted\n" {
		t.Errorf("stdout is %q", got)
	}
}

func sealedBackup(t *testing.T, key []byte, name string) []byte {
	t.Helper()
	keys, err := backupkey.Parse(key)
	must(t, err)
	var file bytes.Buffer
	manifest := backuptask.Manifest{Summary: backuptask.Summary{Namespace: "team", Name: name, KubernetesVersion: "v1.34.3"}}
	_, err = archive.WriteKeys(&file, keys, manifest, func(yield func(archive.Key, error) bool) { yield(archive.Key{Name: []byte("k")}, nil) })
	must(t, err)
	return file.Bytes()
}

func TestBackupsWithoutAHost(t *testing.T) {
	isolate(t)
	t.Setenv(v1alpha1.S3AccessKeyIDKey, "")
	key, err := backupkey.Generate()
	must(t, err)
	other, err := backupkey.Generate()
	must(t, err)
	keyFile, content := writeFile(t, string(key)), sealedBackup(t, key, "demo")

	contains(t, kosmosctl(t, "backup verify -o json --key-file", keyFile, "--file", writeFile(t, string(content))).exits(0), `"sha256"`, `"name": "demo"`)
	kosmosctl(t, "backup verify --key-file", keyFile, "--file", writeFile(t, string(content[:len(content)-1]))).exits(1, "✗")
	kosmosctl(t, "backup verify --key-file", writeFile(t, string(other)), "--file", writeFile(t, string(content))).exits(1, "key")
	for _, line := range []string{"backup verify", "backup verify --file f", "backup verify name --key-file k", "backup list --bucket b", "backup list -o xml", "backup create demo --name A"} {
		kosmosctl(t, line).exits(2)
	}

	bucket := buckettest.New(t)
	server := httptest.NewServer(bucket)
	t.Cleanup(server.Close)
	bucket.Write("prod/team/demo/1.tar.age", content)
	bucket.Write("prod/team/neighbour/2.tar.age", sealedBackup(t, other, "neighbour"))
	at := " --endpoint " + server.URL + " --bucket backups --region here --prefix prod "
	kosmosctl(t, "backup list"+at).exits(2, "--credentials-file")
	at += "--credentials-file " + writeFile(t, "AWS_ACCESS_KEY_ID="+bucket.AccessKey+"\r\nAWS_SECRET_ACCESS_KEY="+bucket.SecretKey+"\r\n")
	contains(t, kosmosctl(t, "backup list"+at, "--key-file", keyFile).exits(0), "team/demo/1.tar.age", "v1.34.3", "(WrongKey)")
	listed := kosmosctl(t, "backup list neighbour -n team -o yaml"+at).exits(0)
	contains(t, listed, "file: team/neighbour/2.tar.age")
	lacks(t, listed, "demo")
	contains(t, kosmosctl(t, "backup verify --file team/demo/1.tar.age"+at, "--key-file", keyFile).exits(0, "✓"), "team/demo ")
}
