package rekey_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/rekey"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if (err == nil) != (part == "") || err != nil && !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %q", err, part)
	}
}

// firstFormat returns roots whose encryption key has the name that all had once.
func firstFormat() pki.Files {
	files := must(pki.NewRootFiles(time.Now()))
	delete(files, "history.json")
	return files
}

func advance(roots *pki.Roots, stage v1alpha1.RotationStage) *pki.Roots {
	for roots.Rotation.Stage != stage {
		roots = must(pki.ParseRoots(must(roots.Advance(time.Now()))))
	}
	return roots
}

// server is an API server with the keys of some roots.
type server struct {
	kubernetes.Interface
	config *rest.Config
	etcd   string
}

// serve starts one, on the given etcd or a new one.
func serve(t *testing.T, roots *pki.Roots, etcd string) server {
	t.Helper()
	credentials := must(roots.Ensure(tenanttest.New(t, "t1", ""), tenanttest.Access(), nil, nil, time.Now()))
	var started *envtest.Environment
	config := apitest.Start(t, apitest.WithoutCRDs(), func(env *envtest.Environment) {
		flags, dir := env.ControlPlane.GetAPIServer().Configure(), t.TempDir()
		for flag, content := range map[string][]byte{
			"encryption-provider-config":       credentials.Control[pki.EncryptionConfigFile],
			"service-account-key-file":         credentials.Control[pki.TokenVerifiersFile],
			"service-account-signing-key-file": credentials.Roots[pki.TokenKeyFile],
		} {
			wantError(t, os.WriteFile(filepath.Join(dir, flag), content, 0o600), "")
			flags.Set(flag, filepath.Join(dir, flag))
		}
		if started = env; etcd != "" {
			flags.Set("etcd-servers", etcd)
		}
	}).Config
	if etcd == "" {
		etcd = started.ControlPlane.Etcd.URL.String()
	}
	return server{must(kubernetes.NewForConfig(config)), config, etcd}
}

// addLegacyToken stands in for the controller manager.
func (s server) addLegacyToken(t *testing.T, name string) {
	t.Helper()
	accounts := s.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	must(accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))
	token := must(accounts.CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})).Status.Token
	must(s.CoreV1().Secrets(metav1.NamespaceDefault).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: name}},
		Type:       corev1.SecretTypeServiceAccountToken, StringData: map[string]string{corev1.ServiceAccountTokenKey: token},
	}, metav1.CreateOptions{}))
}

// The data comes from a backup of another cluster, whose key has the same name as this one's.
func TestLongRestoredDataThroughARotation(t *testing.T) {
	const count = 40
	backup := must(pki.ParseRoots(firstFormat()))
	first := serve(t, backup, "")
	for i := range count {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)}, Immutable: new(i%2 == 0), StringData: map[string]string{"a": "b"}}
		must(first.CoreV1().Secrets(metav1.NamespacePublic).Create(t.Context(), secret, metav1.CreateOptions{}))
	}
	first.addLegacyToken(t, "old")

	restored := must(pki.ParseRoots(must(pki.RootsForRestore(firstFormat(), must(backup.Renew(time.Now()))))))
	begun := must(pki.ParseRoots(must(restored.Begin(pki.Rotation{Targets: v1alpha1.RotationTargets()}, time.Now()))))
	switched := advance(begun, v1alpha1.RotationReissue)
	second := serve(t, switched, first.etcd)
	secrets := rekey.Secrets{Endpoints: []string{first.etcd}, Registry: "/registry", Encrypted: switched.EncryptedPrefix()}

	t.Run("a rewrite is done only when etcd shows it", func(t *testing.T) {
		wantError(t, secrets.Rewrite(t.Context(), first, nil), "default/old was written, and is still under an old key")
		elsewhere := secrets
		elsewhere.Registry = "/other"
		wantError(t, elsewhere.Rewrite(t.Context(), second, nil), "no cluster under /other")
		nobody := rest.CopyConfig(second.config)
		nobody.Impersonate.UserName = "nobody"
		wantError(t, secrets.Rewrite(t.Context(), must(kubernetes.NewForConfig(nobody)), nil), "default/old (HTTP status 403)")
		wantError(t, secrets.Rewrite(t.Context(), second, nil), "")
		// Now there is nothing to write.
		wantError(t, secrets.Rewrite(t.Context(), must(kubernetes.NewForConfig(nobody)), nil), "")
	})

	retired := advance(switched, v1alpha1.RotationRetire)
	t.Run("a server tells which stage it has", func(t *testing.T) {
		identity, address := must(rest.TLSConfigFor(second.config)), strings.Trim(strings.TrimPrefix(second.config.Host, "https:"), "/")
		wantError(t, rekey.CheckTokenKeys(t.Context(), nil, identity, address, switched.TokenKeyIDs()), "")
		wantError(t, rekey.CheckTokenKeys(t.Context(), nil, identity, address, retired.TokenKeyIDs()), "other keys")
		wantError(t, rekey.CheckServes(t.Context(), nil, identity, address, retired.Trusted(pki.ClusterCA)), "earlier certificate")
	})

	third := serve(t, retired, first.etcd)
	t.Run("the new key alone reads every Secret", func(t *testing.T) {
		read := must(third.CoreV1().Secrets(metav1.NamespacePublic).List(t.Context(), metav1.ListOptions{})).Items
		if len(read) != count || slices.ContainsFunc(read, func(secret corev1.Secret) bool { return string(secret.Data["a"]) != "b" }) {
			t.Errorf("%d of %d are there, or one has changed", len(read), count)
		}
	})
	t.Run("only tokens of a retired key are taken away", func(t *testing.T) {
		third.addLegacyToken(t, "new")
		wantError(t, rekey.ReissueTokens(t.Context(), third, retired.TokenKeyIDs()), "")
		for _, name := range []string{"old", "new"} {
			secret := must(third.CoreV1().Secrets(metav1.NamespaceDefault).Get(t.Context(), name, metav1.GetOptions{}))
			if _, kept := secret.Data[corev1.ServiceAccountTokenKey]; kept != (secret.Name == "new") {
				t.Errorf("the token of %s was kept: %v", secret.Name, kept)
			}
		}
	})
	t.Run("pods and aggregated servers are told", func(t *testing.T) { testPublished(t, third, switched, retired) })
}

func testPublished(t *testing.T, s server, switched, retired *pki.Roots) {
	configMaps := s.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	must(configMaps.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: rekey.RootCAConfigMap}, Data: map[string]string{"ca.crt": string(switched.Trusted(pki.ClusterCA))},
	}, metav1.CreateOptions{}))
	wantError(t, rekey.CheckPublished(t.Context(), s, switched), "")
	wantError(t, rekey.CheckPublished(t.Context(), s, retired), "has not updated")

	const name, key = "extension-apiserver-authentication", "client-ca-file"
	published := must(configMaps.Get(t.Context(), name, metav1.GetOptions{}))
	others := published.Data[key]
	published.Data[key] += string(switched.Trusted(pki.ClusterCA))
	must(configMaps.Update(t.Context(), published, metav1.UpdateOptions{}))
	wantError(t, rekey.WithdrawCAs(t.Context(), s, retired), "")
	if left := must(configMaps.Get(t.Context(), name, metav1.GetOptions{})).Data[key]; left != others+string(retired.Trusted(pki.ClusterCA)) {
		t.Errorf("%d CAs are left, want the new one and those that are not Kubenest's", strings.Count(left, "BEGIN"))
	}
}
