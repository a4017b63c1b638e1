package pki

import (
	"bytes"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// made is when the fixtures were. Their rotation began an hour later.
var made = time.Date(2026, time.January, 2, 3, 4, 5, 0, time.UTC)

const storedCAHash = "sha256:dd9f7f8c9f2c62c97f639896e5e0e2319b86c5d591e91c21a962083a71585c56"

func storedFiles(t *testing.T, name string) Files {
	t.Helper()
	return fixture.Read[corev1.Secret](t, "testdata/"+name+".yaml").Data
}

func TestOpensRootsOfFormat1(t *testing.T) {
	roots := opened(t)(storedFiles(t, "format-1/ca"), nil)
	if roots.Format() != "1" || roots.CAHash() != storedCAHash || roots.EncryptedPrefix() != "k8s:enc:secretbox:v1:key1:" || !roots.Renewed.Equal(made) {
		t.Errorf("got format %s, the CA %s and the history %+v", roots.Format(), roots.CAHash(), roots.History)
	}
}

func TestFinishesARotationOfFormat2(t *testing.T) {
	const (
		successor = "sha256:3cf151ae3a2b3216750032468b73c62b84debf022a43dff7b282fd2eb83e39b2"
		nextKey   = "key-41de250ebff0043d"
	)
	for name, stage := range map[string]v1alpha1.RotationStage{"format-2/ca-trust": "Trust", "format-2/ca-overlap": "Overlap"} {
		files := storedFiles(t, name)
		roots := opened(t)(files, nil)
		fixture.Keeps(t, files["history.json"], roots.History)
		if roots.Format() != "2" || roots.Rotation == nil || roots.Rotation.Stage != stage {
			t.Fatalf("%s: got format %s and the rotation %+v", name, roots.Format(), roots.Rotation)
		}
		cas := bytes.Count(roots.Trusted(EtcdPeerCA), []byte("BEGIN CERTIFICATE"))
		if cas != 2 || len(roots.tokenKeys) != 2 || !roots.Reads("key1") || !roots.Reads(nextKey) || !roots.Knows(storedCAHash) || !roots.Knows(successor) {
			t.Errorf("%s lacks the old or the new: %d CAs, %d token keys, %+v", name, cas, len(roots.tokenKeys), roots.History)
		}
		for roots.Rotation != nil {
			roots = opened(t)(roots.Advance(made.Add(2 * time.Hour)))
		}
		if roots.CAHash() != successor || roots.EncryptionKeyName != nextKey || roots.Reads("key1") {
			t.Errorf("%s ends with the CA %s and the history %+v", name, roots.CAHash(), roots.History)
		}
	}
}

// New certificates would restart every tenant's control plane when the operator is upgraded.
func TestKeepsCertificatesOfFormat1(t *testing.T) {
	before := &Credentials{Control: storedFiles(t, "format-1/cert"), Etcd: storedFiles(t, "format-1/etcd-cert")}
	after := ensure(t, opened(t)(storedFiles(t, "format-1/ca"), nil), "datastore: {replicas: 1}", tenanttest.Access(), before, made.Add(time.Hour))
	kept := leavesOf(after)
	for name, pair := range leavesOf(before) {
		if !bytes.Equal(kept[name].Cert, pair.Cert) || !bytes.Equal(kept[name].Key, pair.Key) {
			t.Errorf("%s was replaced", name)
		}
	}
	kubeconfig, err := clientcmd.RESTConfigFromKubeConfig(storedFiles(t, "format-1/admin-config")[v1alpha1.KubeconfigKey])
	must(t, err)
	if kubeconfig.Host != "https://192.0.2.1:20000" || !bytes.Equal(kubeconfig.CertData, kept[Admin].Cert) {
		t.Errorf("the admin's kubeconfig leads to %s as %s", kubeconfig.Host, parse(t, kubeconfig.CertData).Subject)
	}
}
