package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

func TestEveryOutcomeReachesTheResultFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "result")
	for fields, want := range map[string]backuptask.Failure{
		fmt.Sprintf(`"verb": "remove", "file": "f", "storage": {"dir": %q}`, dir): "",
		`"verb": "remove", "file": "f"`:                                           backuptask.InvalidTask,
		`"verb": "remove", "ofALaterRelease": true`:                               backuptask.InvalidTask,
		fmt.Sprintf(`"verb": %q`, strings.Repeat("<é", 5000)):                     backuptask.InvalidTask,
	} {
		err := Main(t.Context(), fmt.Sprintf(`{%s, "resultFile": %q}`, fields, path), io.Discard)
		content := must(os.ReadFile(path))
		var result backuptask.Result
		must(0, json.Unmarshal(content, &result))
		if result.Failure != want || (err == nil) != (want == "") || (result.Message == "") != (want == "") || len(content) > maxResult {
			t.Errorf("%.50s: got %.200s and %.100v", fields, content, err)
		}
		must(0, os.Remove(path))
	}
}

func TestReadsASecretAsTheKubeletMountsIt(t *testing.T) {
	site := newSite(t)
	must(0, site.Write(map[string][]byte{"mount/..2026_01_02/ca.key": []byte("new"), "mount/..2026_01_02/added": []byte("too"), "mount/..2026_01_01/ca.key": []byte("old")}))
	must(0, os.Symlink("..2026_01_02", site.Path("mount/..data")))
	must(0, os.Symlink("..data/ca.key", site.Path("mount/ca.key")))
	if diff := cmp.Diff(map[string][]byte{"ca.key": []byte("new"), "added": []byte("too")}, must(readSecret(site.Path("mount")))); diff != "" {
		t.Error(diff)
	}
}

func TestHandoverNeedsOnlyToPatchItsSecret(t *testing.T) {
	ctx, server, site := t.Context(), apitest.Start(t), newSite(t)
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "handover"}
	account, secret := &corev1.ServiceAccount{ObjectMeta: meta}, &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"kept": []byte("x")}}
	for _, object := range []client.Object{account, secret,
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{meta.Name}, Verbs: []string{"patch"}}}},
		&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: meta.Name}}},
	} {
		must(0, server.Client.Create(ctx, object))
	}
	var token authenticationv1.TokenRequest
	must(0, server.Client.SubResource("token").Create(ctx, account, &token))
	must(0, site.Write(map[string][]byte{"account/token": []byte(token.Status.Token), "account/ca.crt": server.Config.CAData}))
	to := host{address: must(url.Parse(server.Config.Host)).Host, accountDir: site.Path("account")}

	manifest := []byte(strings.Repeat("m", 1_000_000))
	eventually(t, func(ctx context.Context) error {
		return handOver(ctx, to, backuptask.Handover{Namespace: meta.Namespace, Secret: meta.Name}, manifest)
	})
	must(0, server.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret))
	if string(secret.Data[backuptask.ManifestKey]) != string(manifest) || string(secret.Data["kept"]) != "x" {
		t.Errorf("the Secret holds %.20s", secret.Data)
	}
	for name, want := range map[string]string{"other": "403 Forbidden", "../other": "not the name of a Secret"} {
		if err := handOver(ctx, to, backuptask.Handover{Namespace: meta.Namespace, Secret: name}, manifest); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
