package members_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}]
`, cluster, user)
}

const server = "server: 'https://member.test'"

func TestParseKubeconfigReadsFilesAsPeopleSaveThem(t *testing.T) {
	clean := kubeconfig(server, "token: s3cret")
	for name, content := range map[string]string{
		"clean":                     clean,
		"BOM and CRLF":              "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"a document marker":         "---\n" + clean,
		"one context, none current": strings.Replace(clean, "current-context: c\n", "", 1),
		"a token with its newline":  kubeconfig(server, `token: "s3cret\n"`),
	} {
		if config, err := members.ParseKubeconfig([]byte(content)); err != nil || config.Host != "https://member.test" || config.BearerToken != "s3cret" {
			t.Errorf("%s: got %v, %v", name, config, err)
		}
	}
}

func TestParseKubeconfigRefusesByCauseAndQuotesNothing(t *testing.T) {
	for content, want := range map[string]string{
		"token: s3cret\n{": "not a kubeconfig",
		"":                 "current-context",
		kubeconfig(server, "exec: {command: s3cret}"):                             "a program",
		kubeconfig(server, "auth-provider: {name: s3cret}"):                       "a program",
		kubeconfig(server, "tokenFile: s3cret"):                                   "names a file",
		kubeconfig(server, "client-certificate: s3cret, client-key: s3cret"):      "names a file",
		kubeconfig(server+", certificate-authority: ca.crt", "token: s3cret"):     "names a file",
		kubeconfig(server+", insecure-skip-tls-verify: true", "token: s3cret"):    "insecure-skip-tls-verify",
		kubeconfig("server: 'http://member.test'", "token: s3cret"):               "https://",
		kubeconfig(server, "username: admin, password: s3cret"):                   "neither a token nor",
		kubeconfig(server+", proxy-url: 'ftp://u:s3cret@proxy.test'", "token: t"): "incomplete",
	} {
		if _, err := members.ParseKubeconfig([]byte(content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want an error with %q, for:\n%s", err, want, content)
		}
	}
}

func TestATokenIsDueAfterAThirdOfItsLife(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for claims, want := range map[string]string{
		`{"iat": 1893456000, "exp": 1894060800}`: "2030-01-03T08:00:00Z",
		// A member that gives only a day, and whose clock is years behind.
		`{"iat": 1000000000, "exp": 1000086400}`: "2030-01-01T08:00:00Z",
		`{}`:                                     "2030-01-01T00:03:20Z",
	} {
		var secret corev1.Secret
		token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".x"
		config, err := members.Credential{Server: clientcmdv1.Cluster{Server: "https://member.test"}, Token: token}.Store(&secret, now)
		if got := secret.Annotations[v1alpha1.AnnotationRenewAfter]; err != nil || got != want || config.BearerToken != token {
			t.Errorf("%s is due at %s, want %s (%v)", claims, got, want, err)
		}
	}
}

func TestABrokenKubeconfigIsRefusedByLine(t *testing.T) {
	_, err := members.ParseKubeconfig([]byte("users:\n- user:\n\ttoken: secret\n"))
	if want := "it is not a kubeconfig: the YAML breaks at line 3 (line 3 is indented with a tab; use spaces)"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
