// Package agents holds the operator's connection to each node-agent, and enrols and re-certifies agents over it.
package agents

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/connrotation"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
)

const (
	certificateValidity = 365 * 24 * time.Hour
	// CallTimeout bounds every call but the long poll.
	CallTimeout = 5 * time.Second
)

// Target says how to reach an agent.
type Target struct {
	GlobalNode, Address string
	// Voucher is that of a join token that is still unused, if there is one.
	Voucher *x509.Certificate
}

// Link leads to an agent that is enrolled and answers.
type Link struct {
	agentapi.Agent
	Status agentapi.Status
}

// Fleet holds the links.
type Fleet struct {
	authority *pki.Authority
	port      int
	links     *observe.Set[*Link]

	mu       sync.Mutex
	identity *tls.Config
}

// NewFleet returns a Fleet whose links end with ctx. It calls changed with the name of a GlobalNode whose agent has news.
func NewFleet(ctx context.Context, authority *pki.Authority, port int, changed func(types.NamespacedName)) *Fleet {
	return &Fleet{authority: authority, port: port, links: observe.NewSet[*Link](ctx, changed)}
}

// Link returns the link to an agent with its latest Status, or why there is none. It does not block.
func (f *Fleet) Link(target Target) (*Link, error) {
	identity := [][]byte{[]byte(target.Address)}
	if target.Voucher != nil {
		identity = append(identity, target.Voucher.Raw)
	}
	return f.links.Ensure(types.NamespacedName{Name: target.GlobalNode}, checksum.Of(identity...), func(ctx context.Context, report func(*Link)) error {
		return f.follow(ctx, target, report)
	})
}

// Find is an agentapi.Finder for the links that Link has made.
func (f *Fleet) Find(globalNode string) (agentapi.Agent, error) {
	link, err := f.links.Get(types.NamespacedName{Name: globalNode})
	if err != nil {
		return nil, err
	}
	return link.Agent, nil
}

// Forget ends the link to a GlobalNode's agent.
func (f *Fleet) Forget(globalNode string) { f.links.Stop(types.NamespacedName{Name: globalNode}) }

// errCertified ends a session, so that the next one sees the agent's new certificate.
var errCertified = errors.New("the agent does not serve the certificate that it was given")

func (f *Fleet) follow(ctx context.Context, target Target, report func(*Link)) error {
	var served atomic.Pointer[x509.Certificate]
	dialer := connrotation.NewDialer(dialAbortively)
	defer dialer.CloseAll()
	transport, err := f.transport(target, dialer, &served)
	if err != nil {
		return err
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	agent := agentapi.NewClient(&http.Client{Transport: transport, CheckRedirect: stay}, "https://"+net.JoinHostPort(target.Address, strconv.Itoa(f.port)))

	// A move makes a burst of news. The root of a lent machine could make it for ever, and each costs the host a write.
	pace := rate.NewLimiter(1, 20)
	var verified *x509.Certificate
	for known := ""; ; {
		status, err := inspect(ctx, agent, known)
		if err != nil {
			return err
		}
		cert := served.Load()
		if cert != verified && cert.CheckSignatureFrom(f.authority.Certificate) != nil || time.Now().After(f.authority.Due(cert)) {
			return f.certify(ctx, agent, target, cert)
		}
		verified = cert
		if status.Revision != known {
			known = status.Revision
			report(&Link{Agent: agent, Status: *status})
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
}

// dialAbortively makes a connection that drops what is unsent when it is closed. Otherwise the kernel would still
// deliver an order, long given up on, when a partition heals.
func dialAbortively(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := (&net.Dialer{Timeout: CallTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if err := connection.(*net.TCPConn).SetLinger(0); err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	return connection, nil
}

func inspect(ctx context.Context, agent agentapi.Agent, known string) (*agentapi.Status, error) {
	timeout := CallTimeout
	if known != "" {
		timeout += agentapi.LongPoll
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return agent.Inspect(ctx, &agentapi.InspectRequest{Known: known})
}

// certify signs the key that the agent proved it holds in the handshake. The certificate is good for serving
// as that agent and nothing else.
func (f *Fleet) certify(ctx context.Context, agent agentapi.Agent, target Target, served *x509.Certificate) error {
	cert, err := f.authority.Sign(pki.Server(target.GlobalNode, certificateValidity, agentapi.ServerName(target.GlobalNode)), served.PublicKey, time.Now())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	if _, err := agent.Certify(ctx, &agentapi.CertifyRequest{Certificate: cert}); err != nil {
		return fmt.Errorf("give the agent its certificate: %w", err)
	}
	return errCertified
}

// operatorIdentity returns a copy of what all links share.
func (f *Fleet) operatorIdentity() (*tls.Config, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.identity != nil && time.Since(pki.IssueTime(f.identity.Certificates[0].Leaf)).Abs() < time.Hour {
		return f.identity.Clone(), nil
	}
	pair, err := f.authority.Issue(pki.Client(agentapi.OperatorName, certificateValidity), time.Now())
	if err != nil {
		return nil, err
	}
	// The agent knows the CA only by its pin, so the CA comes along.
	pair.Cert = slices.Concat(pair.Cert, f.authority.Cert)
	f.identity, err = pki.TLSClient(f.authority.Cert, pair, "")
	return f.identity.Clone(), err
}

func (f *Fleet) transport(target Target, dialer *connrotation.Dialer, served *atomic.Pointer[x509.Certificate]) (*http.Transport, error) {
	identity, err := f.operatorIdentity()
	if err != nil {
		return nil, err
	}
	identity.ServerName = agentapi.ServerName(target.GlobalNode)
	if target.Voucher != nil {
		identity.RootCAs = identity.RootCAs.Clone()
		identity.RootCAs.AddCert(target.Voucher)
	}
	identity.VerifyConnection = func(state tls.ConnectionState) error {
		served.Store(state.PeerCertificates[0])
		return nil
	}
	return &http.Transport{
		TLSClientConfig: identity, ForceAttemptHTTP2: true, TLSHandshakeTimeout: CallTimeout,
		DialContext: dialer.DialContext,
		// A ping finds a dead machine long before a poll would, and costs far less.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: CallTimeout},
		// An order still under way when the session ends must not leave its connection open for ever.
		IdleConnTimeout: time.Minute,
	}, nil
}
