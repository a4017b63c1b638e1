package backupjob

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOpensAKeyOfFormat1AndNoNewer(t *testing.T) {
	secret := fixture.Read[corev1.Secret](t, "testdata/format-1/backup-key.yaml")
	check := func() error {
		live := fake.NewClientBuilder().WithObjects(secret.DeepCopy()).Build()
		return Check{Live: live, Namespace: "team", Cluster: "t1"}.secret(t.Context(), "t1-backup-key", true, v1alpha1.BackupKeyKey)
	}
	if err := check(); err != nil {
		t.Error(err)
	}
	if keys, err := backupkey.Parse(secret.Data[v1alpha1.BackupKeyKey]); err != nil || backupkey.Fingerprint(keys[0]) != "5f63f31d8a5279e6" {
		t.Errorf("got another key, or %v", err)
	}
	secret.Annotations[v1alpha1.AnnotationFormat] = "2"
	if err := check(); err == nil || !strings.Contains(err.Error(), `Secret t1-backup-key has format "2"`) {
		t.Errorf("a newer format: got %v", err)
	}
}
