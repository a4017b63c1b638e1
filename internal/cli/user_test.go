package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	clientauthv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubenest-io/kubenest/internal/pki"
)

// answerRequest waits for an approved request, and lets answer fill in its status as a controller manager would.
func answerRequest(t *testing.T, h testHost, answer func(*certificatesv1.CertificateSigningRequest)) {
	t.Helper()
	eventually(t, "an approved request", func() bool {
		var requests certificatesv1.CertificateSigningRequestList
		must(t, h.List(t.Context(), &requests))
		for _, request := range requests.Items {
			if len(request.Status.Conditions) == 1 && request.Status.Certificate == nil {
				answer(&request)
				must(t, h.Status().Update(t.Context(), &request))
				return true
			}
		}
		return false
	})
}

func signRequest(t *testing.T, h testHost, now time.Time) {
	t.Helper()
	answerRequest(t, h, func(request *certificatesv1.CertificateSigningRequest) {
		block, _ := pem.Decode(request.Spec.Request)
		asked, err := x509.ParseCertificateRequest(block.Bytes)
		must(t, err)
		authority, err := pki.NewAuthority("test", now)
		must(t, err)
		ttl := time.Duration(*request.Spec.ExpirationSeconds) * time.Second
		request.Status.Certificate, err = authority.Sign(pki.Client(asked.Subject.CommonName, ttl, asked.Subject.Organization...), asked.PublicKey, now)
		must(t, err)
	})
}

func wantIdentity(t *testing.T, certificate, key []byte, end time.Time, user string, groups ...string) {
	t.Helper()
	pair, err := tls.X509KeyPair(certificate, key)
	must(t, err)
	if got := pair.Leaf; got.Subject.CommonName != user || !slices.Equal(slices.Sorted(slices.Values(got.Subject.Organization)), groups) || !got.NotAfter.Equal(end) {
		t.Errorf("the certificate is for %s until %s", got.Subject, got.NotAfter)
	}
}

func onlyUser(t *testing.T, kubeconfig string) *clientcmdapi.AuthInfo {
	t.Helper()
	file, err := clientcmd.Load([]byte(kubeconfig))
	must(t, err)
	if len(file.AuthInfos) != 1 {
		t.Fatalf("the kubeconfig has %d users", len(file.AuthInfos))
	}
	return file.AuthInfos[file.Contexts[file.CurrentContext].AuthInfo]
}

func TestUsers(t *testing.T) {
	// The host stands in for the tenant.
	h, now := startHost(t), time.Now().Truncate(time.Second)
	admin, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	must(t, err)
	h.create(t, cluster("default", "demo"), &corev1.Secret{ObjectMeta: named("default", "demo-admin-config"), Data: map[string][]byte{"kubeconfig": admin}})

	t.Run("a certificate in the file", func(t *testing.T) {
		const name = "Zoë: {a}, #1"
		get := kosmosctl(t, "get kubeconfig demo --ttl 2h --group cn=ops,dc=example --group dev --user", name)
		signRequest(t, h, now)
		user := onlyUser(t, get.exits(0, "lasts until"))
		wantIdentity(t, user.ClientCertificateData, user.ClientKeyData, now.Add(2*time.Hour), name, "cn=ops,dc=example", "dev")
	})
	t.Run("a signer that fails", func(t *testing.T) {
		get := kosmosctl(t, "get kubeconfig demo --user alice")
		answerRequest(t, h, func(request *certificatesv1.CertificateSigningRequest) {
			request.Status.Conditions = append(request.Status.Conditions,
				certificatesv1.CertificateSigningRequestCondition{Type: certificatesv1.CertificateFailed, Status: corev1.ConditionTrue, Message: "the CA has expired"})
		})
		if out := get.exits(1, "the CA has expired"); out != "" {
			t.Errorf("stdout has %d bytes", len(out))
		}
	})
	t.Run("the plugin", func(t *testing.T) { testPlugin(t, h, now) })
}

func testPlugin(t *testing.T, h testHost, now time.Time) {
	kubeconfig := kosmosctl(t, "get kubeconfig demo --user alice --group dev --exec").exits(0)
	user := onlyUser(t, kubeconfig)
	if user.ClientKeyData != nil {
		t.Error("the kubeconfig holds a key")
	}
	run := func(more ...string) *command { return kosmosctl(t, "", slices.Concat(user.Exec.Args, more)...) }
	// issue runs the plugin as kubectl does: with the tenant's KUBECONFIG, and the entry's variables on top.
	issue := func(signed time.Time) string {
		t.Helper()
		t.Setenv("KUBECONFIG", writeFile(t, kubeconfig))
		for _, variable := range user.Exec.Env {
			t.Setenv(variable.Name, variable.Value)
		}
		plugin := run()
		signRequest(t, h, signed)
		var credential clientauthv1.ExecCredential
		must(t, json.Unmarshal([]byte(plugin.exits(0)), &credential))
		status := credential.Status
		wantIdentity(t, []byte(status.ClientCertificateData), []byte(status.ClientKeyData), signed.Add(time.Hour), "alice", "dev")
		if credential.APIVersion != user.Exec.APIVersion || !status.ExpirationTimestamp.Time.Before(signed.Add(time.Hour)) {
			t.Errorf("the credential is a %s that ends at %s", credential.APIVersion, status.ExpirationTimestamp)
		}
		return plugin.stdout.String()
	}

	issue(now.Add(-59 * time.Minute)) // This one is due at once, so the next run needs another.
	issue(now)
	files, err := filepath.Glob(filepath.Join(os.Getenv("KUBECACHEDIR"), "kosmosctl", "*"))
	if must(t, err); len(files) != 1 {
		t.Fatalf("the cache holds %s", files)
	}
	info, err := os.Stat(files[0])
	if must(t, err); info.Mode().Perm() != 0o600 {
		t.Errorf("the cached key has mode %s", info.Mode())
	}
	must(t, os.WriteFile(files[0], []byte("{"), 0o600))
	issued := issue(now)
	run("--ca-cert-hash=sha256:"+strings.Repeat("0", 64)).exits(1, "another CA")

	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	if run().exits(0) != issued {
		t.Error("without the host, the plugin gave another credential")
	}
	run("--user=bob").exits(1)
	run("--group=admins").exits(1)
}

func TestBadLogins(t *testing.T) {
	isolate(t)
	for said, args := range map[string][]string{
		"--user must have":            {"--user", ""},
		"1 to 256 bytes":              {"--user", strings.Repeat("a", 257)},
		"space at one end":            {"--user", "alice "},
		"cannot be printed":           {"--user", "ali\nce"},
		`"System:admin" is reserved`:  {"--user", "System:admin"},
		`"system:masters" is reserve`: {"--user", "alice", "--group", "system:masters"},
		"from 10m":                    {"--user", "alice", "--ttl", "9m"},
		"to 168h":                     {"--user", "alice", "--ttl", "169h"},
		"--ttl needs --user":          {"--ttl", "1h"},
		"--group needs --user":        {"--group", "dev"},
		"--exec needs --user":         {"--exec"},
	} {
		kosmosctl(t, "get kubeconfig demo", args...).exits(2, said)
	}
	kosmosctl(t, "get credential demo --user system:admin").exits(2, "reserved")
	kosmosctl(t, "get credential demo --user alice").exits(2, "--ca-cert-hash")
}
