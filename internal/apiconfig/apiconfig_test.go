package apiconfig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const ownIssuer = "https://own.test"

var secrets = Secrets{
	"token":   CredentialsIn(map[string][]byte{"token": []byte("\ufeffhidden\r\n")}),
	"rotated": {Token: "hidden-too"},
	"lines":   {Token: "hidden\nHeader: a"},
	"half":    {Cert: []byte("hidden")},
	"huge":    {Token: strings.Repeat("hidden", maxCredentials)},
	"empty":   {},
}

func settingsOf(t *testing.T, text string) v1alpha1.APIServer {
	t.Helper()
	var settings v1alpha1.APIServer
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &settings); err != nil {
		t.Fatal(err)
	}
	return settings
}

func firstError(settings v1alpha1.APIServer, version string) error {
	if _, err := Authentication(settings.Authentication, version, []string{ownIssuer}); err != nil {
		return err
	}
	if _, err := (Authorizer{KubernetesVersion: version, Secrets: secrets}).Files(settings.Authorization); err != nil {
		return err
	}
	_, err := NewStartup(settings, secrets, "/")
	return err
}

func jwt(url, username string) string {
	return fmt.Sprintf("authentication: {jwt: [{issuer: {url: %q, audiences: [a, b]}, claimMappings: {username: {expression: %q}}}]}", url, username)
}

func authorizedBy(fields string) string {
	return `authorization: {webhooks: [{name: w, url: "https://w.test", failurePolicy: Deny, ` + fields + `}]}`
}

func TestBadSettingsNameTheirField(t *testing.T) {
	for spec, want := range map[string]string{
		jwt(ownIssuer, "claims.sub"):                                                               "apiServer.authentication.jwt[0].issuer.url",
		jwt("https://a.test", "claims.sub +"):                                                      "jwt[0].claimMappings.username.expression",
		jwt("https://a.test", "claims.email"):                                                      "email_verified",
		jwt("https://a.test", "[0]"+strings.Repeat(".map(a, {a: a})", 60)+"[0]"):                   "must be constants",
		jwt("https://a.test", "[0]"+strings.Repeat(".map(a,[{}].filter(m,m[a]==a)[0])", 60)+"[0]"): "dyn({})",
		authorizedBy("timeout: 31s"):                                                               "webhooks[0].timeout",
		authorizedBy("certificateAuthority: text"):                                                 "webhooks[0].certificateAuthority",
		authorizedBy("matchConditions: [{expression: request.nope}]"):                              "matchConditions[0].expression",
		authorizedBy("credentialsSecret: other"):                                                   v1alpha1.LabelCredentialsFor,
		authorizedBy("credentialsSecret: lines"):                                                   "one word",
		authorizedBy("credentialsSecret: half"):                                                    "not a certificate and its key",
		authorizedBy("credentialsSecret: huge"):                                                    "32 KiB",
		authorizedBy("credentialsSecret: empty"):                                                   "needs the key token",
		`authorization: {webhooks: [{name: rbac}]}`:                                                "Duplicate",
		"audit: {stdout: true, policy: {rules: [{level: All}]}}":                                   "audit.policy.rules[0].level",
		`audit: {webhook: {url: "https://a.test", credentialsSecret: other}}`:                      "audit.webhook.credentialsSecret",
	} {
		err := firstError(settingsOf(t, spec), "v1.34.3")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%.200s: got %v, want %q and no credential", spec, err, want)
		}
	}
}

func TestExpressionsMustSuitTheTenantsVersion(t *testing.T) {
	for _, spec := range []string{
		jwt("https://a.test", "{'a': 'b'}.all(k, v, k != v) ? claims.sub : ''"),
		authorizedBy("matchConditions: [{expression: has(request.resourceAttributes.fieldSelector)}]"),
	} {
		if err := firstError(settingsOf(t, spec), "v1.34.3"); err != nil {
			t.Errorf("%s: %v", spec, err)
		}
		if err := firstError(settingsOf(t, spec), "v1.31.4"); err == nil || !strings.Contains(err.Error(), "newer Kubernetes than v1.31") {
			t.Errorf("%s on v1.31: got %v", spec, err)
		}
	}
}

func authorizers(t *testing.T, spec string) ([]apiserverv1beta1.AuthorizerConfiguration, Files) {
	t.Helper()
	authorizer := Authorizer{KubernetesVersion: "v1.34.3", Dir: "/auth", Secrets: secrets, OwnUsers: []string{"own"}}
	files, err := authorizer.Files(settingsOf(t, spec).Authorization)
	if err != nil {
		t.Fatal(err)
	}
	var config apiserverv1beta1.AuthorizationConfiguration
	if err := json.Unmarshal(files[AuthorizationFile], &config); err != nil {
		t.Fatal(err)
	}
	return config.Authorizers, files
}

func TestWebhooksGoAroundRBAC(t *testing.T) {
	chain, _ := authorizers(t, authorizedBy(`position: AfterRBAC}, {name: first, url: "https://a.test", failurePolicy: NoOpinion`))
	var names []string
	for _, authorizer := range chain {
		names = append(names, authorizer.Name)
	}
	if got := strings.Join(names, " "); got != "node first rbac w" {
		t.Fatalf("got the order %s", got)
	}
	if spared := chain[1].Webhook.MatchConditions[0].Expression; !strings.Contains(spared, `!(request.user in ["own"])`) {
		t.Errorf("got the condition %s", spared)
	}
}

func TestNewCredentialsChangeTheFileThatIsWatched(t *testing.T) {
	chain, files := authorizers(t, authorizedBy("credentialsSecret: token"))
	if kubeconfig := string(files[path.Base(*chain[1].Webhook.ConnectionInfo.KubeConfigFile)]); !strings.Contains(kubeconfig, "token: hidden\n") {
		t.Errorf("got the kubeconfig:\n%s", kubeconfig)
	}
	if _, rotated := authorizers(t, authorizedBy("credentialsSecret: rotated")); string(rotated[AuthorizationFile]) == string(files[AuthorizationFile]) {
		t.Error("the API server would not reload")
	}
}

func TestCheckLoaded(t *testing.T) {
	info := func(topic, content string) string {
		return fmt.Sprintf("apiserver_%s_config_controller_last_config_info{apiserver_id_hash=\"a\",hash=\"sha256:%x\"} 1\n", topic, sha256.Sum256([]byte(content)))
	}
	for metrics, want := range map[string]string{
		info("authentication", "n") + info("authorization", "z") + info("encryption", "e"): "<nil>",
		info("authentication", "old") + info("authorization", "z"):                         "old authentication",
		info("authentication", "n") + info("authorization", "old"):                         "old authorization",
		"an_older_server 1\n":      "<nil>",
		strings.Repeat("a", 1<<20): "cannot ask",
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, metrics) }))
		files := Files{AuthenticationFile: []byte("n"), AuthorizationFile: []byte("z")}
		if err := CheckLoaded(t.Context(), server.Client().Transport, []string{server.Listener.Addr().String()}, files); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.300s: got %v, want %s", metrics, err, want)
		}
		server.Close()
	}
}
