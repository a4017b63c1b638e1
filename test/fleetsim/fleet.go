// Package fleetsim surrounds a real operator and a real host API server with more tenants and machines than one
// computer can run. It answers as their API servers, etcd members and node-agents, and does the work of the host's
// workload controllers; kwok does that of the kubelets. It needs a network of its own, in which all of Range is local.
package fleetsim

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
)

// The host's addresses.
const (
	Range    = "10.0.0.0/9"
	Pods     = "10.64.0.1/16"
	Services = "10.96.0.0/16"
)

// Fleet is the simulation.
type Fleet struct {
	// Host reads from a cache.
	Host client.Client

	ctx     context.Context
	agentCA *pki.Authority
	orders  atomic.Int64
	fault   atomic.Pointer[error]

	mu       sync.RWMutex
	tenants  map[string]*tenantServer
	machines []*machine
}

// Start runs a Fleet until ctx ends. namespace is the operator's.
func Start(ctx context.Context, host *rest.Config, scheme *runtime.Scheme, namespace string) (*Fleet, error) {
	mgr, err := manager.New(host, manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Cache: cache.Options{DefaultTransform: remote.Slim}})
	if err != nil {
		return nil, err
	}
	direct, err := client.New(host, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	f := &Fleet{Host: mgr.GetClient(), ctx: ctx, tenants: map[string]*tenantServer{}}
	if f.agentCA, err = agents.EnsureAuthority(ctx, direct, namespace); err != nil {
		return nil, err
	}
	if err := errors.Join(f.runWorkloads(mgr), f.serveAgents(), f.serveEtcd()); err != nil {
		return nil, err
	}
	stopped := make(chan struct{})
	go func() {
		f.fail(mgr.Start(ctx))
		close(stopped)
	}()
	select {
	case <-mgr.Elected():
		return f, nil
	case <-stopped:
		return nil, errors.Join(errors.New("the simulation ended before it began"), f.Err())
	}
}

// Err is the first thing that the simulation could not do, such as a request that it does not know.
func (f *Fleet) Err() error {
	if err := f.fault.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *Fleet) fail(err error) {
	if err != nil {
		f.fault.CompareAndSwap(nil, &err)
	}
}

// Orders counts the agents' requests that change something.
func (f *Fleet) Orders() int64 { return f.orders.Load() }

// AllConnected fails while the operator does not watch some tenant or agent.
func (f *Fleet) AllConnected() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for name, server := range f.tenants {
		if int(server.waiting.Load()) < len(watchedKinds) {
			return fmt.Errorf("the tenant %s is not watched", name)
		}
	}
	for _, m := range f.machines {
		if m.waiting.Load() == 0 {
			return fmt.Errorf("the agent of %s is not watched", m.name)
		}
	}
	return nil
}

// Hang makes every nth tenant and agent accept connections and requests, and answer none.
func (f *Fleet) Hang(n int) (tenants, agents int) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, server := range f.tenants {
		if server.number%n == 0 {
			server.hanging.Store(true)
			tenants++
		}
	}
	// The offset spares the control-plane nodes, all of which a multiple of n would hit.
	for i := n / 2; i < len(f.machines); i += n {
		f.machines[i].hanging.Store(true)
		agents++
	}
	return tenants, agents
}

// peer is something that the operator connects to.
type peer struct {
	hanging atomic.Bool
	// waiting counts the watches or long polls that are open.
	waiting atomic.Int32
}

var errHanging = errors.New("it hangs")

func (p *peer) greet(hello *tls.ClientHelloInfo, certificate *tls.Certificate) (*tls.Certificate, error) {
	if !p.hanging.Load() {
		return certificate, nil
	}
	_, _ = io.Copy(io.Discard, hello.Conn) // This ends when the client gives up.
	return nil, errHanging
}

// hang returns at once, or when the client has given up.
func (p *peer) hang(ctx context.Context) error {
	if !p.hanging.Load() {
		return nil
	}
	<-ctx.Done()
	return errHanging
}

func (f *Fleet) serve(handler http.Handler, greet func(*tls.ClientHelloInfo) (*tls.Certificate, error), addresses ...string) error {
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{GetCertificate: greet, ClientAuth: tls.RequireAnyClientCert}}
	context.AfterFunc(f.ctx, func() { _ = server.Close() })
	for _, address := range addresses {
		listener, err := new(net.ListenConfig).Listen(f.ctx, "tcp", address)
		if err != nil {
			return err
		}
		go func() { _ = server.ServeTLS(listener, "", "") }() // It ends with ctx.
	}
	return nil
}

func keyPair(pair pki.Pair) (*tls.Certificate, error) {
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	return &certificate, err
}
