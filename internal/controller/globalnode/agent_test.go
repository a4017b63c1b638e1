package globalnode_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
)

// agent is an enrolled node-agent on loopback, which carries out each order at once and touches nothing.
type agent struct {
	agentapi.Agent
	request []byte

	mu     sync.Mutex
	status agentapi.Status
	joined agentapi.JoinRequest
}

func startAgent(t *testing.T, listener net.Listener, ca *pki.Authority, machine, node string) *agent {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	subject := pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, key)
	must(t, err)
	a := &agent{
		request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
		status:  agentapi.Status{Revision: "0", AgentVersion: "test", NodeName: node, Renames: true, KubeletVersion: "v1.34.3", Cluster: agentapi.Home, Phase: agentapi.Settled},
	}
	pair, err := ca.Issue(pki.Server(machine, 24*time.Hour, agentapi.ServerName(machine)), time.Now())
	must(t, err)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	must(t, err)
	server := &http.Server{Handler: agentapi.NewHandler(a), ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { server.Close() })
	return a
}

func (a *agent) now() (agentapi.Status, agentapi.JoinRequest) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status, a.joined
}

func (a *agent) change(change func(*agentapi.Status)) *agentapi.Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.status)
	a.status.Revision += "."
	return new(a.status)
}

func (a *agent) obey(order agentapi.Order, change func(*agentapi.Status)) (*agentapi.Status, error) {
	if status, _ := a.now(); order.Epoch != status.Epoch+1 {
		return nil, connect.NewError(connect.CodeAborted, errors.New("stale"))
	}
	return a.change(func(status *agentapi.Status) { status.Epoch++; change(status) }), nil
}

func (a *agent) Inspect(ctx context.Context, req *agentapi.InspectRequest) (*agentapi.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, agentapi.LongPoll)
	defer cancel()
	for {
		if status, _ := a.now(); status.Revision != req.Known || !observe.Pause(ctx, 20*time.Millisecond) {
			return &status, nil
		}
	}
}

func (a *agent) Leave(_ context.Context, order *agentapi.Order) (*agentapi.Status, error) {
	return a.obey(*order, func(status *agentapi.Status) { status.Cluster = agentapi.NoCluster })
}

func (a *agent) Prepare(context.Context, *agentapi.Order) (*agentapi.SigningRequests, error) {
	return &agentapi.SigningRequests{Client: a.request, Serving: a.request}, nil
}

func (a *agent) Join(_ context.Context, req *agentapi.JoinRequest) (*agentapi.Status, error) {
	return a.obey(req.Order, func(status *agentapi.Status) {
		status.Cluster, status.Settings, a.joined = req.Cluster, req.Settings, *req
	})
}

func (a *agent) ReservePorts(_ context.Context, req *agentapi.ReservePortsRequest) (*agentapi.Status, error) {
	return a.change(func(status *agentapi.Status) { status.ReservedPorts = req.Ports }), nil
}

// awaitIn returns the order that has brought the machine into a cluster.
func (a *agent) awaitIn(t *testing.T, cluster agentapi.ClusterID) (order agentapi.JoinRequest) {
	t.Helper()
	eventually(t, fmt.Sprint("the machine is in ", cluster), func() error {
		var status agentapi.Status
		if status, order = a.now(); status.Cluster != cluster {
			return fmt.Errorf("it is in %s", status.Cluster)
		}
		return nil
	})
	return order
}
