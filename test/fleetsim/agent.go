package fleetsim

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/kubenest-io/kubenest/internal/agentapi"
)

// machine carries out each order at once.
type machine struct {
	peer
	fleet       *Fleet
	number      int
	name        string
	address     netip.Addr
	certificate *tls.Certificate

	mu      sync.Mutex
	status  agentapi.Status
	changed chan struct{}
}

// agent serves the machine of each request's context.
type agent struct{ request []byte }

func machineOf(ctx context.Context) *machine { return ctx.Value(machineKey{}).(*machine) }

func (m *machine) now() (agentapi.Status, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status, m.changed
}

func (m *machine) change(change func(*agentapi.Status)) *agentapi.Status {
	m.fleet.orders.Add(1)
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.status)
	close(m.changed)
	m.status.Revision, m.changed = m.status.Revision+".", make(chan struct{})
	return new(m.status)
}

func (m *machine) obey(order agentapi.Order, change func(*agentapi.Status)) (*agentapi.Status, error) {
	if status, _ := m.now(); order.Epoch != status.Epoch+1 {
		return nil, connect.NewError(connect.CodeAborted, errors.New("the order is stale"))
	}
	return m.change(func(status *agentapi.Status) { status.Epoch++; change(status) }), nil
}

func (agent) Inspect(ctx context.Context, request *agentapi.InspectRequest) (*agentapi.Status, error) {
	m := machineOf(ctx)
	if status, changed := m.now(); status.Revision == request.Known {
		m.waiting.Add(1)
		defer m.waiting.Add(-1)
		select {
		case <-changed:
		case <-ctx.Done():
		case <-time.After(agentapi.LongPoll):
		}
	}
	status, _ := m.now()
	return &status, m.hang(ctx)
}

func (agent) Leave(ctx context.Context, order *agentapi.Order) (*agentapi.Status, error) {
	return machineOf(ctx).obey(*order, func(status *agentapi.Status) { status.Cluster = agentapi.NoCluster })
}

func (agent) Stay(ctx context.Context, order *agentapi.Order) (*agentapi.Status, error) {
	return machineOf(ctx).obey(*order, func(*agentapi.Status) {})
}

func (a agent) Prepare(context.Context, *agentapi.Order) (*agentapi.SigningRequests, error) {
	return &agentapi.SigningRequests{Client: a.request, Serving: a.request}, nil
}

func (agent) Join(ctx context.Context, request *agentapi.JoinRequest) (*agentapi.Status, error) {
	m := machineOf(ctx)
	server := m.fleet.tenantWithUID(string(request.Cluster))
	if server == nil {
		return nil, m.unsimulated("a way back to the host")
	}
	status, err := m.obey(request.Order, func(status *agentapi.Status) { status.Cluster, status.Settings = request.Cluster, request.Settings })
	if err == nil {
		server.admit(m.name, m.nodeStatus())
	}
	return status, err
}

func (agent) SetRoutes(ctx context.Context, request *agentapi.RoutesRequest) (*agentapi.Status, error) {
	return machineOf(ctx).change(func(status *agentapi.Status) { status.Routes = agentapi.RoutesDigest(request.Routes) }), nil
}

func (agent) ReservePorts(ctx context.Context, request *agentapi.ReservePortsRequest) (*agentapi.Status, error) {
	return machineOf(ctx).change(func(status *agentapi.Status) { status.ReservedPorts = request.Ports }), nil
}

func (agent) CheckPort(context.Context, *agentapi.PortRequest) (*agentapi.PortStatus, error) {
	return &agentapi.PortStatus{Free: true}, nil
}

func (agent) Certify(ctx context.Context, _ *agentapi.CertifyRequest) (*agentapi.Status, error) {
	return nil, machineOf(ctx).unsimulated("a new certificate")
}

func (agent) SetServers(ctx context.Context, _ *agentapi.ServersRequest) (*agentapi.Status, error) {
	return nil, machineOf(ctx).unsimulated("several API servers")
}

func (agent) SetKubelet(ctx context.Context, _ *agentapi.KubeletRequest) (*agentapi.Status, error) {
	return nil, machineOf(ctx).unsimulated("another kubelet")
}

func (m *machine) unsimulated(what string) error {
	err := fmt.Errorf("%s is asked for %s, which is not simulated", m.name, what)
	m.fleet.fail(err)
	return connect.NewError(connect.CodeUnimplemented, err)
}
