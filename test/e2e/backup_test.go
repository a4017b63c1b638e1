//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// backupSpace also shows the backups when its story fails, and lets clusters go whose last backup would.
func backupSpace(t *testing.T, name string) space {
	t.Helper()
	s := furtherSpace(t, name)
	t.Cleanup(func() {
		if t.Failed() {
			objects, _ := host.try("", "get", "vcbackup,jobs,pvc,events", "-n", s.name, "-o", "wide")
			clusters, _ := host.try("", "get", "vc", "-n", s.name, "-o", "jsonpath={.items[*].status}")
			t.Log("\n" + objects + "\n" + clusters)
		}
		for _, vc := range strings.Fields(s.kubectl(t, "get", "vc", "-o", "name")) {
			s.kubectl(t, "patch", vc, "--type=merge", "-p", "spec: {deletionPolicy: Delete}")
		}
	})
	return s
}

// backupCommand runs kosmosctl backup.
func (s space) backupCommand(args ...string) (string, error) {
	return try("", "kosmosctl", slices.Concat([]string{"backup"}, args, []string{"-n", s.name})...)
}

func (s space) backupsWith(t *testing.T, options ...client.ListOption) []v1alpha1.VirtualClusterBackup {
	t.Helper()
	var backups v1alpha1.VirtualClusterBackupList
	check(t, host.List(t.Context(), &backups, append(options, client.InNamespace(s.name))...))
	return backups.Items
}

// bucketStorage returns the spec's storage for a bucket, whose credentials it gives to the namespace.
func (s space) bucketStorage(t *testing.T, b *bucket) string {
	t.Helper()
	check(t, host.Create(t.Context(), &corev1.Secret{Data: b.Credentials(), ObjectMeta: metav1.ObjectMeta{
		Namespace: s.name, Name: "bucket", Labels: map[string]string{v1alpha1.LabelBackupsFor: v1alpha1.AnyCluster},
	}}))
	return fmt.Sprintf("storage: {s3: {endpoint: '%s', bucket: %s, credentialsSecret: bucket}}", b.Endpoint, b.Name)
}

func TestLongBackups(t *testing.T) {
	s, b := backupSpace(t, "backups"), newBucket(t)
	s.apply(t, "ledger", "")
	s.ready(t, "ledger")
	keyFile := filepath.Join(t.TempDir(), "key")
	storage := s.bucketStorage(t, b)

	step(t, "with no settings, a backup goes to a volume", func(t *testing.T) {
		must(s.backupCommand("create", "ledger", "--name", "on-volume", "--verify"))(t)
		wantIn(t, s.kubectl(t, "get", "vcbackup", "on-volume"), "Completed", "iB", "v1.", "Intact")
		must(s.backupCommand("key", "ledger", "--file", keyFile))(t)
	})
	t.Run("one in a bucket is verified, and found damaged", func(t *testing.T) {
		s.patch(t, "ledger", "backup: {"+storage+"}")
		must(s.backupCommand("create", "ledger", "--name", "in-bucket"))(t)
		wantIn(t, must(s.backupCommand("verify", "in-bucket"))(t), "Intact")
		file, local := b.Files()[0], filepath.Join(t.TempDir(), "backup")
		content := b.Read(file)
		check(t, os.WriteFile(local, content, 0o600))
		wantIn(t, must(s.backupCommand("verify", "--file", local, "--key-file", keyFile))(t), "backups/ledger")

		content[len(content)/2] ^= 1
		b.Write(file, content)
		_, err := s.backupCommand("verify", "in-bucket")
		wantRefusal(t, err, "Damaged")
		must(s.backupCommand("delete", "in-bucket"))(t)
		if files := b.Files(); len(files) > 0 {
			t.Errorf("the bucket still has %v", files)
		}
	})
	t.Run("a schedule keeps only its newest, although the operator is killed", func(t *testing.T) {
		scheduled, kill := client.HasLabels{v1alpha1.LabelScheduledBy}, operatorKiller(t)
		s.patch(t, "ledger", "backup: {schedule: '* * * * *', retention: {keep: 1}, "+storage+"}")
		var first v1alpha1.VirtualClusterBackup
		eventually(t, "the first is asked for", func() error {
			backups := s.backupsWith(t, scheduled)
			if len(backups) > 0 {
				first = backups[0]
			}
			return expect(len(backups) > 0, "there is none")
		})
		kill()
		s.reaches(t, "ledger", v1alpha1.ConditionBackedUp, "BackedUp")
		eventually(t, "a later one has replaced it", func() error {
			backups, files := s.backupsWith(t, scheduled), b.Files()
			return expect(len(backups) == 1 && backups[0].Name != first.Name && backups[0].Good() && slices.Equal(files, []string{backups[0].Status.Location.File}),
				"there are %+v and the files %v", backups, files)
		})
		s.patch(t, "ledger", "backup: {schedule: null, retention: null}")
		wantIn(t, must(s.backupCommand("list", "ledger"))(t), "on-volume")
	})
	t.Run("a deletion waits until its last backup is stored", func(t *testing.T) {
		s.patch(t, "ledger", "deletionPolicy: Backup, backup: {"+storage+"}")
		_, err := host.try("", "delete", "namespace", s.name, "--dry-run=server")
		wantRefusal(t, err, "deletionPolicy Backup")
		s.kubectl(t, "label", "secret", "bucket", v1alpha1.LabelBackupsFor+"-")
		_, err = try("", "kosmosctl", "delete", "vc", "ledger", "-n", s.name)
		wantRefusal(t, err, "The last backup failed", "has not opted in")
		s.open(t, "ledger").kubectl(t, "get", "--raw", "/readyz")

		final := fmt.Sprintf("ledger-final-%.8s", s.get(t, "ledger").UID)
		s.kubectl(t, "label", "secret", "bucket", v1alpha1.LabelBackupsFor+"=ledger")
		s.kubectl(t, "delete", "vcbackup", final)
		s.kubectl(t, "wait", "--for=delete", "vc/ledger", "--timeout="+patience.String())
		for _, backup := range []string{final, "on-volume"} {
			wantIn(t, must(s.backupCommand("verify", backup))(t), "Intact")
		}
		wantIn(t, must(try("", "sh", "-c", `kubectl delete namespace "$0" --dry-run=server 2>&1`, s.name))(t), "lose their key", "ledger-backups")
		eventually(t, "only the backups, their claim and their key are left", func() error {
			left := strings.Fields(s.kubectl(t, "get", "pods,jobs,secrets,pvc,services", "-o", "name"))
			return expect(slices.Equal(left, []string{"secret/bucket", "secret/ledger-backup-key", "persistentvolumeclaim/ledger-backups"}), "there are %v", left)
		})
	})
}

func TestLongRetainedData(t *testing.T) {
	s := backupSpace(t, "retained")
	s.apply(t, "archive", "deletionPolicy: Retain, network: {serviceCIDRs: [10.77.0.0/16]}")
	original := s.ready(t, "archive")
	original.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=word=swordfish")

	step(t, "the data outlives a deletion in the foreground", func(t *testing.T) {
		s.kubectl(t, "delete", "vc", "archive", "--cascade=foreground", "--timeout="+patience.String())
		wantIn(t, s.kubectl(t, "get", "secrets,pvc", "-o", "name"), "secret/archive-retained", "archive-etcd-0")
	})
	step(t, "a cluster that does not fit it neither starts nor deletes it", func(t *testing.T) {
		s.apply(t, "archive", "network: {serviceCIDRs: [10.88.0.0/16]}")
		wantIn(t, s.reaches(t, "archive", v1alpha1.ConditionStalled, "RetainedDataDiffers"), "10.77.0.0/16")
		kosmosctl(t, "delete", "vc", "archive", "-n", s.name)
	})
	step(t, "the next takes it over, and the old kubeconfig works", func(t *testing.T) {
		s.apply(t, "archive", "")
		s.reaches(t, "archive", v1alpha1.ConditionReady, "Ready")
		wantIn(t, original.kubectl(t, "get", "secret", "kept", "-o", "go-template={{.data.word | base64decode}}"), "swordfish")
	})
	step(t, "with the policy Delete, nothing remains", func(t *testing.T) {
		kosmosctl(t, "delete", "vc", "archive", "-n", s.name)
		s.wantGone(t, "archive")
	})
}
