//go:build lab

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	rpc "connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/pki"
)

// wantAgentGuarded shows the agent of n2, which has admin access enabled, each credential that it must refuse.
func wantAgentGuarded(t *testing.T) {
	ca := storedAgentCA(t)
	url := "https://" + globalNode(t, "n2").Spec.NodeIP + ":5678"
	with := func(version uint16, certificates ...tls.Certificate) *http.Client {
		config := &tls.Config{ServerName: agentapi.ServerName("n2"), RootCAs: x509.NewCertPool(), Certificates: certificates, MaxVersion: version}
		config.RootCAs.AddCert(ca.Certificate)
		transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}
		t.Cleanup(transport.CloseIdleConnections)
		return &http.Client{Transport: transport, Timeout: patience}
	}
	operatorOf := func(ca *pki.Authority) tls.Certificate {
		pair := must(ca.Issue(pki.Client(agentapi.OperatorName, time.Hour), time.Now()))(t)
		return must(tls.X509KeyPair(slices.Concat(pair.Cert, ca.Cert), pair.Key))(t)
	}
	adminOf := func(machine string) tls.Certificate {
		var pass agentapi.Pass
		check(t, json.Unmarshal([]byte(kosmosctl(t, "node", "pass", "exec", machine)), &pass))
		return must(tls.X509KeyPair(pass.Certificates, pass.Key))(t)
	}
	var n3 struct {
		Data struct{ Key, Certificate []byte }
	}
	check(t, json.Unmarshal([]byte(on(t, "n3", "cat", "/var/lib/kubenest/enrolment.json")), &n3))
	otherAgent := tls.Certificate{Certificate: [][]byte{n3.Data.Certificate, ca.Certificate.Raw}, PrivateKey: must(x509.ParseECPrivateKey(n3.Data.Key))(t)}
	operator := with(tls.VersionTLS13, operatorOf(ca))

	const served, unknown = "", "unauthenticated"
	for name, test := range map[string]struct {
		client          *http.Client
		operator, shell string
	}{
		"no certificate": {with(tls.VersionTLS13), unknown, unknown},
		"another CA":     {with(tls.VersionTLS13, operatorOf(must(pki.NewAuthority("other", time.Now()))(t))), unknown, unknown},
		"TLS 1.2":        {with(tls.VersionTLS12, operatorOf(ca)), "protocol version", "protocol version"},
		"another agent":  {with(tls.VersionTLS13, otherAgent), unknown, unknown},
		"the operator":   {operator, served, unknown},
		"an admin of n2": {with(tls.VersionTLS13, adminOf("n2")), unknown, served},
		"an admin of n3": {with(tls.VersionTLS13, adminOf("n3")), unknown, "permission_denied"},
	} {
		want := func(what string, err error, refusal string) {
			if (err == nil) != (refusal == served) || err != nil && !strings.Contains(err.Error(), refusal) {
				t.Errorf("%s, %s: got %v, want the refusal %q", name, what, err, refusal)
			}
		}
		_, err := agentapi.NewClient(test.client, url).CheckPort(t.Context(), &agentapi.PortRequest{Port: 8443})
		want("the operator's API", err, test.operator)
		_, err = agentapi.NewAdminClient(test.client, url).Exec(t.Context(), agentapi.Command{Args: []string{"true"}}).Wait(io.Discard, io.Discard)
		want("a shell", err, test.shell)
	}
	_, err := agentapi.NewClient(operator, url).Inspect(t.Context(), &agentapi.InspectRequest{Known: strings.Repeat("x", agentapi.MaxMessageBytes)})
	check(t, expect(rpc.CodeOf(err) == rpc.CodeResourceExhausted, "an oversized request: got %v", err))

	page, err := with(tls.VersionTLS13).Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil))(t))
	check(t, err)
	defer page.Body.Close()
	metrics := string(must(io.ReadAll(page.Body))(t))
	wantIn(t, metrics, `kubenest_agent_phase{phase="Settled"} 1`, `kubenest_agent_refused_requests_total{reason="out_of_scope"} 1`)
	if expiry := time.Unix(int64(sum(t, metrics, `^kubenest_agent_certificate_expiration_timestamp_seconds `)), 0); !expiry.After(time.Now()) {
		t.Errorf("the agent says that its certificate expires at %s", expiry)
	}
}
