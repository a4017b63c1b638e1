package agents_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a Fleet and the one agent, n2, that it leads to.
type rig struct {
	agentapi.Agent
	authority *pki.Authority
	fleet     *agents.Fleet
	news      chan struct{}
	listener  net.Listener
	key       *ecdsa.PrivateKey

	mu          sync.Mutex
	certificate []byte
	// certified counts the certificates that the agent was given.
	certified int
	// forgetful makes it go on serving its old certificate.
	forgetful bool
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{
		authority: must(pki.NewAuthority("agents", time.Now().Add(-2*year))),
		news:      make(chan struct{}, 1),
		listener:  must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")),
		key:       must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)),
	}
	t.Cleanup(func() { r.listener.Close() })
	r.fleet = agents.NewFleet(t.Context(), r.authority, r.listener.Addr().(*net.TCPAddr).Port, func(types.NamespacedName) {
		select {
		case r.news <- struct{}{}:
		default:
		}
	})
	return r
}

// serve starts the agent with a DER certificate for its key. It admits only the operator, as a real one does.
func (r *rig) serve(t *testing.T, certificate []byte) *http.Server {
	r.certificate = certificate
	server := &http.Server{Handler: agentapi.NewHandler(r), ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			leaf, _ := r.served()
			return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: r.key}, nil
		},
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := agentapi.VerifyOperator(state.PeerCertificates, agentapi.PinOf(r.authority.Certificate))
			return err
		},
	}}
	go func() { _ = server.ServeTLS(r.listener, "", "") }()
	t.Cleanup(func() { server.Close() })
	return server
}

func (r *rig) Inspect(ctx context.Context, req *agentapi.InspectRequest) (*agentapi.Status, error) {
	if req.Known != "" {
		select {
		case <-ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
	return &agentapi.Status{Revision: "1", NodeName: "n2"}, nil
}

func (r *rig) Certify(_ context.Context, req *agentapi.CertifyRequest) (*agentapi.Status, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.certified++; !r.forgetful {
		r.certificate = der(req.Certificate)
	}
	return &agentapi.Status{}, nil
}

func (r *rig) served() (leaf *x509.Certificate, certified int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return must(x509.ParseCertificate(r.certificate)), r.certified
}

func der(certificatePEM []byte) []byte {
	block, _ := pem.Decode(certificatePEM)
	return block.Bytes
}

func (r *rig) issue(authority *pki.Authority, name string, age, validity time.Duration) []byte {
	return der(must(authority.Sign(pki.Server(name, validity, agentapi.ServerName(name)), r.key.Public(), time.Now().Add(-age))))
}

// await returns the first answer of Link that done accepts. It asks again only when the Fleet says that there is news.
func (r *rig) await(t *testing.T, voucher *x509.Certificate, done func(error) bool) (*agents.Link, error) {
	t.Helper()
	for patience := time.After(time.Minute); ; {
		link, err := r.fleet.Link(agents.Target{GlobalNode: "n2", Address: "127.0.0.1", Voucher: voucher})
		if !errors.Is(err, observe.ErrPending) && done(err) {
			return link, err
		}
		select {
		case <-r.news:
		case <-patience:
			t.Fatalf("gave up waiting; the last answer was %v", err)
		}
	}
}

func anything(error) bool { return true }

func voucherOf(token agentapi.Token, left time.Duration) *x509.Certificate {
	return must(x509.ParseCertificate(must(token.Voucher(time.Now().Add(-time.Hour), time.Now().Add(left)))))
}

func TestEnrolsByVoucher(t *testing.T) {
	r, token := newRig(t), must(agentapi.NewToken())
	r.serve(t, must(token.Vouch("n2", r.key.Public())))
	if link, err := r.await(t, voucherOf(token, time.Hour), anything); err != nil || link.Status.NodeName != "n2" {
		t.Fatalf("got %+v, %v", link, err)
	}
	if _, err := r.await(t, nil, anything); err != nil {
		t.Errorf("once the voucher is spent: %v", err)
	}

	leaf, certified := r.served()
	roots := x509.NewCertPool()
	roots.AddCert(r.authority.Certificate)
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: agentapi.ServerName("n2")}); err != nil || certified != 1 {
		t.Errorf("after %d certificates: %v", certified, err)
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err == nil {
		t.Error("the agent's certificate is good for a client too")
	}
}

func TestRefuses(t *testing.T) {
	t.Parallel()
	token, other := must(agentapi.NewToken()), must(agentapi.NewToken())
	vouched := func(token agentapi.Token, name string) func(*rig) []byte {
		return func(r *rig) []byte { return must(token.Vouch(name, r.key.Public())) }
	}
	fresh, stranger := voucherOf(token, time.Hour), must(pki.NewAuthority("agents", time.Now()))
	for name, c := range map[string]struct {
		certificate func(*rig) []byte
		voucher     *x509.Certificate
		want        string
	}{
		"an expired voucher":            {vouched(token, "n2"), voucherOf(token, -time.Minute), "expired"},
		"a spent token":                 {vouched(token, "n2"), nil, "unknown authority"},
		"a wrong token":                 {vouched(other, "n2"), fresh, "unknown authority"},
		"the token under another name":  {vouched(token, "n3"), fresh, "valid for n3"},
		"another machine's certificate": {func(r *rig) []byte { return r.issue(r.authority, "n3", 0, year) }, fresh, "valid for n3"},
		"another host's certificate":    {func(r *rig) []byte { return r.issue(stranger, "n2", 0, year) }, fresh, "unknown authority"},
		"an expired certificate":        {func(r *rig) []byte { return r.issue(r.authority, "n2", year+day, year) }, nil, "expired"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.serve(t, c.certificate(r))
			_, err := r.await(t, c.voucher, anything)
			if _, certified := r.served(); err == nil || !strings.Contains(err.Error(), c.want) || certified > 0 {
				t.Errorf("got %v and %d certificates, want %q and none", err, certified, c.want)
			}
		})
	}
}

func TestRenewsOnlyWhenDue(t *testing.T) {
	t.Parallel()
	for age, want := range map[time.Duration]int{240 * day: 0, 245 * day: 1} {
		t.Run(age.String(), func(t *testing.T) {
			r := newRig(t)
			r.serve(t, r.issue(r.authority, "n2", age, year))
			_, err := r.await(t, nil, anything)
			if leaf, certified := r.served(); err != nil || certified != want || time.Now().After(r.authority.Due(leaf)) {
				t.Errorf("got %v after %d renewals, until %s; want %d", err, certified, leaf.NotAfter, want)
			}
		})
	}
}

func TestRenewsWhileLinked(t *testing.T) {
	r := newRig(t)
	// It is due in two seconds, and good for a day more.
	r.serve(t, r.issue(r.authority, "n2", 2*day-2*time.Second, 3*day))
	_, _ = r.await(t, nil, func(err error) bool {
		_, certified := r.served()
		return err == nil && certified > 0
	})
	if leaf, certified := r.served(); certified != 1 || time.Until(leaf.NotAfter) < year-day {
		t.Errorf("after %d renewals it is good until %s", certified, leaf.NotAfter)
	}
}

func TestAnAgentThatDropsItsCertificateGetsNoLink(t *testing.T) {
	r, token := newRig(t), must(agentapi.NewToken())
	r.forgetful = true
	r.serve(t, must(token.Vouch("n2", r.key.Public())))
	if _, err := r.await(t, voucherOf(token, time.Hour), anything); err == nil || !strings.Contains(err.Error(), "does not serve the certificate") {
		t.Errorf("got %v", err)
	}
}

func TestAnAgentThatDies(t *testing.T) {
	r := newRig(t)
	server := r.serve(t, r.issue(r.authority, "n2", 0, year))
	if _, err := r.await(t, nil, anything); err != nil {
		t.Fatal(err)
	}
	server.Close()
	if link, err := r.await(t, nil, func(err error) bool { return err != nil }); link != nil {
		t.Errorf("got a link along with %v", err)
	}
}

func TestASilentAgentBlocksNobody(t *testing.T) {
	// The listener takes connections, and nothing reads them.
	r := newRig(t)
	if _, err := r.fleet.Link(agents.Target{GlobalNode: "n2", Address: "127.0.0.1"}); !errors.Is(err, observe.ErrPending) {
		t.Errorf("the first answer is %v, want ErrPending", err)
	}
	if _, err := r.await(t, nil, anything); err == nil {
		t.Error("got a link")
	}
}
