package cli_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func restoresIn(t *testing.T, h testHost, namespace string) []v1alpha1.VirtualClusterRestore {
	t.Helper()
	var restores v1alpha1.VirtualClusterRestoreList
	must(t, h.List(t.Context(), &restores, client.InNamespace(namespace)))
	return restores.Items
}

func onlyRestoreIn(t *testing.T, h testHost, namespace string) *v1alpha1.VirtualClusterRestore {
	t.Helper()
	eventually(t, "a restore", func() bool { return len(restoresIn(t, h, namespace)) == 1 })
	return &restoresIn(t, h, namespace)[0]
}

// reachRestoreStage writes the status that the operator would.
func reachRestoreStage(t *testing.T, h testHost, restore *v1alpha1.VirtualClusterRestore, stage v1alpha1.RestoreStage, condition, message string) {
	t.Helper()
	restore.Status.Stage = stage
	restore.Status.Conditions = []metav1.Condition{{Type: condition, Status: metav1.ConditionFalse, Reason: "Test", Message: message, LastTransitionTime: metav1.Now()}}
	must(t, h.Status().Update(t.Context(), restore))
}

func TestRestore(t *testing.T) {
	h := startHost(t)
	t.Run("in place", func(t *testing.T) { testRestoreInPlace(t, h) })
	t.Run("from a bucket", func(t *testing.T) { testRestoreFromBucket(t, h) })
	t.Run("usage", func(t *testing.T) {
		for line, want := range map[string]string{
			"":                                      "either --backup or --file",
			"--backup a --file b":                   "either --backup or --file",
			"--backup a --bucket b":                 "go with --file",
			"--backup a --copy --original":          "not both",
			"--file a":                              "either --volume-claim, or",
			"--file a --volume-claim b --ca-file c": "either --volume-claim, or",
			"--file a --endpoint http://x:90":       "either --volume-claim, or",
		} {
			kosmosctl(t, "restore shop "+line).exits(2, want)
		}
	})
}

func testRestoreInPlace(t *testing.T, h testHost) {
	shop := cluster("default", "shop")
	shop.Spec.DeletionProtection = true
	h.create(t, shop, &v1alpha1.VirtualClusterBackup{ObjectMeta: named("default", "nightly"), Spec: v1alpha1.VirtualClusterBackupSpec{VirtualCluster: "shop"}})
	shop.Status = v1alpha1.VirtualClusterStatus{Pinned: tenanttest.Cluster(t, "shop", "").Status.Pinned, DataID: "present"}
	must(t, h.Status().Update(t.Context(), shop))

	kosmosctl(t, "restore shop --backup weekly").exits(1, "no VirtualClusterBackup weekly")
	kosmosctl(t, "restore shop --backup nightly --yes").exits(1, "deletionProtection")
	shop.Spec.DeletionProtection = false
	must(t, h.Update(t.Context(), shop))
	kosmosctlReading(t, strings.NewReader("y\n"), "restore shop --backup nightly").exits(1, "Type its name", "nothing was changed", "--yes")
	if made := restoresIn(t, h, "default"); len(made) > 0 {
		t.Fatalf("it has made %+v", made)
	}

	command := kosmosctlReading(t, strings.NewReader("shop\r\n"), "restore shop --backup nightly")
	restore := onlyRestoreIn(t, h, "default")
	if want := (v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: "shop", Backup: "nightly", Overwrite: "present"}); restore.Spec != want {
		t.Errorf("the spec is %+v, want %+v", restore.Spec, want)
	}
	changed := restore.DeepCopy()
	if changed.Spec.Overwrite = "other"; h.Update(t.Context(), changed) == nil {
		t.Error("the spec can be changed")
	}
	reachRestoreStage(t, h, restore, v1alpha1.RestoreRestoring, v1alpha1.ConditionReady, "etcdutl is at work")
	command.says("etcdutl is at work")
	observe(t, h, shop, "", v1alpha1.ConditionReady)
	restore.Status.Source = &v1alpha1.RestoreSource{Cluster: "default/shop", Location: v1alpha1.BackupLocation{
		File: "file", KeySecret: "key", Storage: v1alpha1.BackupStorage{Volume: &v1alpha1.VolumeStorage{ClaimName: "claim"}},
	}}
	reachRestoreStage(t, h, restore, v1alpha1.RestoreCompleted, v1alpha1.ConditionAddressKept, "It has moved")
	contains(t, command.exits(0, "✓ Stopping the control plane", "warning: It has moved", "✓ Ready", "get kubeconfig shop"), restore.Name+" created")
}

func testRestoreFromBucket(t *testing.T, h testHost) {
	key, err := backupkey.Generate()
	must(t, err)
	const line = "restore shop -n fresh --original --file team/shop/1.age --endpoint http://127.0.0.1:1 --bucket backups"
	keyFile := writeFile(t, string(key))
	credentials := writeFile(t, "\ufeff[default]\r\naws_access_key_id = id\r\nexport AWS_SECRET_ACCESS_KEY='hid=den'\r\n")
	for content, want := range map[string]string{
		"hid=den": "needs the lines", "AWS_ACCESS_KEY_ID=hid=den\nAWS_ACCESS_KEY_ID=b": "twice", strings.Repeat("x", 1<<17): "over 64 KiB",
	} {
		command := kosmosctl(t, line, "--credentials-file", writeFile(t, content))
		command.exits(1, "--credentials-file", want)
		lacks(t, command.stderr.String(), "hid=den")
	}
	kosmosctl(t, line, "--key-file", credentials).exits(1, "--key-file: line 1")
	kosmosctl(t, line+" --addressing sideways").exits(2, "Path or VirtualHost")
	kosmosctl(t, line+" --prefix ../up", "--key-file", keyFile).exits(1, "prefix")
	if h.has(t, &corev1.Namespace{ObjectMeta: named("", "fresh")}) {
		t.Error("a mistake has left a namespace behind")
	}

	command := kosmosctl(t, line, "--key-file", keyFile, "--credentials-file", credentials)
	restore := onlyRestoreIn(t, h, "fresh")
	secret := fetch(t, h, &corev1.Secret{ObjectMeta: named("fresh", restore.Spec.Location.Storage.S3.CredentialsSecret)})
	if got := string(secret.Data[v1alpha1.S3SecretAccessKeyKey]); got != "hid=den" || secret.Labels[v1alpha1.LabelBackupsFor] != "shop" || restore.Spec.As != v1alpha1.RestoreAsOriginal {
		t.Errorf("the secret key is %q, with the labels %v, for %+v", got, secret.Labels, restore.Spec)
	}
	other, err := backupkey.Generate()
	must(t, err)
	kosmosctl(t, line, "--key-file", writeFile(t, string(other))).exits(1, "shop-backup-key exists", "--key-secret")
	reachRestoreStage(t, h, restore, v1alpha1.RestoreFailed, v1alpha1.ConditionReady, "no key fits")
	command.exits(1, "✗ Verifying the backup", "no key fits")
	if h.has(t, secret) || h.has(t, &corev1.Secret{ObjectMeta: named("fresh", "shop-backup-key")}) {
		t.Error("the Secrets of a refused restore are left")
	}
}
