package server

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/metrics"
	"github.com/kubenest-io/kubenest/node-agent/internal/testca"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type certifier struct {
	agentapi.Agent
	store enrolment.Store
}

func (c certifier) Certify(ctx context.Context, req *agentapi.CertifyRequest) (*agentapi.Status, error) {
	return &agentapi.Status{}, c.store.Certify(ctx, req.Certificate)
}

type fixture struct {
	*testing.T
	store enrolment.Store
	ca    *testca.CA
	url   string
	tls   *tls.Config
}

func start(t *testing.T) *fixture { return startWith(t, Options{}) }

func startWith(t *testing.T, options Options) *fixture {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	f := &fixture{T: t, store: enrolment.Store{Dir: t.TempDir()}, ca: testca.New(t), url: "https://" + listener.Addr().String()}
	f.tls = &tls.Config{ServerName: agentapi.ServerName("n2"), RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{f.ca.Client(agentapi.OperatorName)}}
	f.tls.RootCAs.AddCert(f.ca.Certificate)
	options.Metrics = metrics.New(f.store)
	done := make(chan error)
	go func() { done <- Serve(t.Context(), listener, f.store, certifier{store: f.store}, options) }()
	t.Cleanup(func() { must(t, <-done) })
	return f
}

// begin starts an attempt with a new token, which the client trusts.
func (f *fixture) begin(deadline time.Time) (agentapi.Token, enrolment.Enrolment) {
	token, err := agentapi.NewToken()
	must(f.T, err)
	der, err := token.Voucher(time.Now(), time.Now().Add(time.Hour))
	must(f.T, err)
	voucher, err := x509.ParseCertificate(der)
	must(f.T, err)
	f.tls.RootCAs.AddCert(voucher)
	attempt, err := f.store.Begin("n2", agentapi.PinOf(f.ca.Certificate), token, deadline)
	must(f.T, err)
	return token, attempt
}

func (f *fixture) client() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: f.tls.Clone(), DisableKeepAlives: true}}
}

func (f *fixture) get(path string) (int, *x509.Certificate, error) {
	request, err := http.NewRequestWithContext(f.Context(), http.MethodGet, f.url+path, nil)
	must(f.T, err)
	response, err := f.client().Do(request)
	if err != nil {
		return 0, nil, err
	}
	return response.StatusCode, response.TLS.PeerCertificates[0], response.Body.Close()
}

func (f *fixture) expect(path string, want int) *x509.Certificate {
	f.Helper()
	got, served, err := f.get(path)
	if err != nil || got != want {
		f.Fatalf("%s: got %d, %v; want %d", path, got, err, want)
	}
	return served
}

func (f *fixture) certify(certificate []byte) error {
	_, err := agentapi.NewClient(f.client(), f.url).Certify(f.Context(), &agentapi.CertifyRequest{Certificate: certificate})
	return err
}

func issue(ca *testca.CA, name string, key crypto.PublicKey) []byte {
	return testca.PEM(ca.Issue(&x509.Certificate{DNSNames: []string{agentapi.ServerName(name)}}, key))
}

func TestEnrolment(t *testing.T) {
	f, later := start(t), time.Now().Add(time.Hour)
	token, attempt := f.begin(later)
	key := f.expect("/readyz", http.StatusServiceUnavailable).PublicKey
	for name, bad := range map[string][]byte{
		"name": issue(f.ca, "n3", key), "CA": issue(testca.New(t), "n2", key), "key": issue(f.ca, "n2", f.ca.Certificate.PublicKey), "format": nil,
	} {
		if err := f.certify(bad); connect.CodeOf(err) != connect.CodeInvalidArgument {
			t.Errorf("wrong %s: got %v", name, err)
		}
	}
	must(t, f.certify(issue(f.ca, "n2", key)))
	must(t, f.expect("/readyz", http.StatusOK).CheckSignatureFrom(f.ca.Certificate))
	repeated, err := f.store.Begin("n2", attempt.Pin, token, later)
	if err != nil || !f.store.Succeeded(attempt) || !f.store.Succeeded(repeated) {
		t.Errorf("not enrolled: %v", err)
	}

	f.begin(time.Now().Add(-time.Second))
	f.expect("/readyz", http.StatusOK)
	f.begin(later)
	f.expect("/readyz", http.StatusServiceUnavailable)
	if fellBack, err := f.store.Abandon(); err != nil || !fellBack || f.store.TokenID() != token.ID() {
		t.Errorf("Abandon = %t, %v", fellBack, err)
	}

	second, _ := f.begin(later)
	if f.store.TokenID() != token.ID() {
		t.Error("a token counts as spent before it has enrolled the agent")
	}
	must(t, f.certify(issue(f.ca, "n2", f.expect("/healthz", http.StatusOK).PublicKey)))
	f.expect("/readyz", http.StatusOK)
	if f.store.TokenID() != second.ID() {
		t.Error("the new token did not enrol the agent again")
	}
}

func TestOnlyTheOperatorIsObeyed(t *testing.T) {
	f := start(t)
	f.begin(time.Now())
	if err := f.certify(make([]byte, agentapi.MaxMessageBytes)); connect.CodeOf(err) != connect.CodeResourceExhausted {
		t.Errorf("oversized request: got %v", err)
	}
	for name, certificates := range map[string][]tls.Certificate{
		"no certificate": nil, "another CA": {testca.New(t).Client(agentapi.OperatorName)}, "another name": {f.ca.Client("n3")},
	} {
		f.tls.Certificates = certificates
		if err := f.certify(nil); connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("%s: got %v", name, err)
		}
		f.expect("/healthz", http.StatusOK)
	}
	f.tls.MaxVersion = tls.VersionTLS12
	if _, _, err := f.get("/healthz"); err == nil {
		t.Error("TLS 1.2 was accepted")
	}
}
