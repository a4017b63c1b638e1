package agent

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/kubelet"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
	"github.com/kubenest-io/kubenest/node-agent/internal/testca"
)

// fixture is an agent and, as its Machine, a record of what it did. It runs on synctest's clock.
type fixture struct {
	t     *testing.T
	agent *Agent
	path  string
	ca    *testca.CA
	stop  context.CancelFunc

	mu             sync.Mutex
	done           []string
	routes         []agentapi.Route
	fallbacks      []netip.AddrPort
	reserved       []uint16
	unfit, failure error
	hang           bool
	kubelets       fakeKubelets
}

var ownAddress = netip.MustParseAddr("192.0.2.2")

func (f *fixture) Survey(context.Context, *machine.Home) machine.Survey {
	f.mu.Lock()
	defer f.mu.Unlock()
	return machine.Survey{Home: machine.Home{Kubelet: kubelet.Setup{NodeName: "n2"}, Addresses: []netip.Addr{ownAddress}}, Unfit: f.unfit}
}

func (f *fixture) Leave(ctx context.Context, _ machine.Home, from agentapi.ClusterID, _ *agentapi.Tenant) error {
	return f.do(ctx, "leave "+string(from))
}

func (f *fixture) Join(ctx context.Context, home machine.Home, tenant *agentapi.Tenant, _ machine.Credentials) error {
	f.set(func() { f.kubelets.unit = home.Kubelet.Binary })
	if tenant == nil {
		return f.do(ctx, "join home")
	}
	return f.do(ctx, "join "+tenant.Server)
}

func (f *fixture) Keep(_ context.Context, _ machine.Home, tenant *agentapi.Tenant, routes []agentapi.Route) error {
	f.set(func() { f.routes, f.fallbacks = routes, tenant.Fallbacks })
	return nil
}

func (f *fixture) ReservePorts(ports []uint16) error {
	f.set(func() { f.reserved = ports })
	return nil
}

func (f *fixture) do(ctx context.Context, action string) (err error) {
	var hang bool
	f.set(func() {
		if hang, err = f.hang, f.failure; !hang && err == nil {
			f.done = append(f.done, action)
		}
	})
	if hang {
		<-ctx.Done() // It then succeeds, too late.
	}
	return err
}

func (f *fixture) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func scenario(t *testing.T, story func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, path: filepath.Join(t.TempDir(), "journal"), ca: testca.New(t), stop: func() {}}
		f.restart()
		story(f)
	})
}

func (f *fixture) restart() {
	f.stop()
	synctest.Wait()
	var ctx context.Context
	var err error
	ctx, f.stop = context.WithCancel(f.t.Context())
	f.agent, err = New(ctx, f.path, f, enrolment.Store{Dir: f.t.TempDir()})
	f.must(err)
	go f.agent.Run(ctx)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) refused(err error, code connect.Code, mention string) {
	f.t.Helper()
	if connect.CodeOf(err) != code || !strings.Contains(err.Error(), mention) {
		f.t.Errorf("got %v, want %s that mentions %q", err, code, mention)
	}
}

func (f *fixture) status() *agentapi.Status {
	synctest.Wait()
	status, err := f.agent.Inspect(f.t.Context(), &agentapi.InspectRequest{})
	f.must(err)
	return status
}

func (f *fixture) expect(cluster agentapi.ClusterID, phase agentapi.Phase, problem string) {
	f.t.Helper()
	if got := f.status(); got.Cluster != cluster || got.Phase != phase || got.Problem != problem {
		f.t.Fatalf("got %+v, want %s, %s, %q", got, cluster, phase, problem)
	}
}

func (f *fixture) next() *agentapi.Order { return &agentapi.Order{Epoch: f.status().Epoch + 1} }

func (f *fixture) leave() error {
	_, err := f.agent.Leave(f.t.Context(), f.next())
	return err
}

func (f *fixture) join(req *agentapi.JoinRequest) error {
	_, err := f.agent.Join(f.t.Context(), req)
	return err
}

func (f *fixture) setRoutes(epoch int64, routes ...agentapi.Route) error {
	_, err := f.agent.SetRoutes(f.t.Context(), &agentapi.RoutesRequest{Epoch: epoch, Routes: routes})
	return err
}

func (f *fixture) sign(requestPEM []byte, edit func(*x509.Certificate)) []byte {
	block, _ := pem.Decode(requestPEM)
	request, err := x509.ParseCertificateRequest(block.Bytes)
	f.must(err)
	template := &x509.Certificate{Subject: request.Subject, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}}
	if edit != nil {
		edit(template)
	}
	return testca.PEM(f.ca.Issue(template, request.PublicKey))
}

func (f *fixture) prepare() *agentapi.SigningRequests {
	requests, err := f.agent.Prepare(f.t.Context(), f.next())
	f.must(err)
	return requests
}

func (f *fixture) order(cluster agentapi.ClusterID) *agentapi.JoinRequest {
	req := &agentapi.JoinRequest{Order: *f.next(), Cluster: cluster, ClientCertificate: f.sign(f.prepare().Client, nil)}
	if cluster != agentapi.Home {
		req.Tenant = &agentapi.Tenant{
			Server: "https://" + string(cluster), CA: testca.PEM(f.ca.Certificate), ServingCertificate: f.sign(f.prepare().Serving, nil),
			ClusterDNS: []netip.Addr{netip.MustParseAddr("10.96.0.10")}, ClusterDomain: "cluster.local",
			Network: &agentapi.PodNetwork{NodeCIDRs: ranges("10.77.2.0/24"), ClusterCIDRs: ranges("10.77.0.0/16")},
		}
	}
	return req
}

func ranges(cidr string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(cidr)} }

func route(to, via string) agentapi.Route {
	return agentapi.Route{To: netip.MustParsePrefix(to), Via: netip.MustParseAddr(via)}
}

func TestEveryOrderSurvivesACrash(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.expect(agentapi.Home, agentapi.Settled, "")
		for _, cluster := range []agentapi.ClusterID{agentapi.NoCluster, "a", "a", agentapi.NoCluster, agentapi.Home} {
			f.set(func() { f.hang = true })
			if cluster == agentapi.NoCluster {
				f.must(f.leave())
			} else {
				order := f.order(cluster)
				f.restart()
				f.must(f.join(order))
			}
			synctest.Wait()
			f.set(func() { f.hang = false })
			f.restart()
			f.expect(cluster, agentapi.Settled, "")
			journal, err := ReadJournal(f.path)
			if err != nil || journal.Keys != nil || journal.Credentials != nil {
				f.t.Errorf("the settled journal keeps a key, or: %v", err)
			}
		}
		if diff := cmp.Diff([]string{"leave home", "join https://a", "join https://a", "leave a", "join home"}, f.done); diff != "" {
			f.t.Error(diff)
		}
	})
}

func TestQuarantineClearsByItself(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.set(func() { f.failure = errors.New("busy") })
		f.must(f.leave())
		f.expect(agentapi.Home, agentapi.Leaving, "busy")
		time.Sleep(time.Hour)
		f.restart()
		f.expect(agentapi.Home, agentapi.Quarantined, "busy")
		f.refused(f.join(f.order("a")), connect.CodeFailedPrecondition, "Quarantined")
		f.set(func() { f.failure = nil })
		status, err := f.agent.Inspect(f.t.Context(), &agentapi.InspectRequest{Known: f.status().Revision})
		if err != nil || status.Cluster != agentapi.NoCluster {
			f.t.Errorf("the long poll gave %+v, %v", status, err)
		}
	})
}

func TestLeaveInterruptsAJoin(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.must(f.leave())
		f.expect(agentapi.NoCluster, agentapi.Settled, "")
		f.set(func() { f.hang = true })
		f.must(f.join(f.order("a")))
		f.expect("a", agentapi.Joining, "")
		f.must(f.leave())
		f.expect("a", agentapi.Leaving, "")
	})
}

func TestOrdersOutOfTurn(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.set(func() { f.unfit = errors.New("a control plane") })
		f.refused(f.leave(), connect.CodeFailedPrecondition, "a control plane")
		f.set(func() { f.unfit = nil })
		f.must(f.leave())
		late := f.order("a")
		_, err := f.agent.Stay(f.t.Context(), f.next())
		f.must(err)
		f.refused(f.join(late), connect.CodeAborted, "epoch")
		late.Order = *f.next()
		f.refused(f.join(late), connect.CodeFailedPrecondition, "Prepare")
		f.must(f.join(f.order("a")))
		f.refused(f.join(f.order("b")), connect.CodeFailedPrecondition, "must have left")
		f.refused(f.join(f.order(agentapi.Home)), connect.CodeFailedPrecondition, "must have left")
	})
}

func TestMalformedJoins(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.must(f.leave())
		client := func(edit func(*x509.Certificate)) func(*agentapi.JoinRequest) {
			return func(r *agentapi.JoinRequest) { r.ClientCertificate = f.sign(f.prepare().Client, edit) }
		}
		for mention, spoil := range map[string]func(*agentapi.JoinRequest){
			"cluster:":            func(r *agentapi.JoinRequest) { r.Cluster = agentapi.NoCluster },
			"tenant:":             func(r *agentapi.JoinRequest) { r.Tenant = nil },
			"prepared key":        func(r *agentapi.JoinRequest) { r.ClientCertificate = r.Tenant.ServingCertificate },
			"system:node:n3":      client(func(c *x509.Certificate) { c.Subject.CommonName = "system:node:n3" }),
			"system:masters":      client(func(c *x509.Certificate) { c.Subject.Organization = []string{"system:masters"} }),
			"expired":             client(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }),
			"servingCertificate":  func(r *agentapi.JoinRequest) { r.Tenant.ServingCertificate = nil },
			"server":              func(r *agentapi.JoinRequest) { r.Tenant.Server = "http://a" },
			"tenant.ca":           func(r *agentapi.JoinRequest) { r.Tenant.CA = []byte("text") },
			"clusterDomain":       func(r *agentapi.JoinRequest) { r.Tenant.ClusterDomain = "a\nb: c" },
			"tenant.nodeName":     func(r *agentapi.JoinRequest) { r.Tenant.NodeName = "n2 --flag" },
			"system:node:n2.east": func(r *agentapi.JoinRequest) { r.Tenant.NodeName = "n2.east" },
			"clusterDNS":          func(r *agentapi.JoinRequest) { r.Tenant.ClusterDNS = []netip.Addr{{}} },
			"clusterCIDRs":        func(r *agentapi.JoinRequest) { r.Tenant.Network.ClusterCIDRs = ranges("0.0.0.0/0") },
			"outside":             func(r *agentapi.JoinRequest) { r.Tenant.Network.NodeCIDRs = ranges("10.76.0.0/15") },
			"fallbacks":           func(r *agentapi.JoinRequest) { r.Tenant.Fallbacks = servers(agentapi.BalancerAddress) },
			"localDNS":            func(r *agentapi.JoinRequest) { r.Tenant.LocalDNS = netip.MustParseAddr("fe80::a") },
			"virtualIP":           func(r *agentapi.JoinRequest) { r.Tenant.VirtualIP = netip.IPv6Loopback() },
			"nodeIPs":             func(r *agentapi.JoinRequest) { r.Tenant.NodeIPs = []netip.Addr{ownAddress, ownAddress.Next()} },
			"one range":           func(r *agentapi.JoinRequest) { r.Tenant.Network.NodeCIDRs = nil },
		} {
			req := f.order("a")
			spoil(req)
			f.refused(f.join(req), connect.CodeInvalidArgument, mention)
		}
		f.expect(agentapi.NoCluster, agentapi.Settled, "")
	})
}

func TestAnotherNameLastsAsLongAsTheLoan(t *testing.T) {
	scenario(t, func(f *fixture) {
		renamed := func() *agentapi.JoinRequest {
			req, rename := f.order("a"), func(c *x509.Certificate) { c.Subject.CommonName += ".east" }
			req.Tenant.NodeName, req.ClientCertificate, req.Tenant.ServingCertificate = "n2.east", f.sign(f.prepare().Client, rename), f.sign(f.prepare().Serving, rename)
			return req
		}
		f.must(f.leave())
		f.must(f.join(renamed()))
		f.restart()
		f.expect("a", agentapi.Settled, "")
		f.journalHas(`"version": 3`)
		f.refused(f.join(f.order("a")), connect.CodeFailedPrecondition, "must leave it to become n2")
		f.must(f.join(renamed()))
		f.must(f.leave())
		f.must(f.join(f.order(agentapi.Home)))
		f.expect(agentapi.Home, agentapi.Settled, "")
		f.journalHas(`"version": 1`)
	})
}

func TestRoutes(t *testing.T) {
	scenario(t, func(f *fixture) {
		good := route("10.77.3.0/24", "192.0.2.3")
		f.refused(f.setRoutes(0, good), connect.CodeFailedPrecondition, "routed")
		f.must(f.leave())
		f.must(f.join(f.order("a")))
		f.refused(f.setRoutes(1, good), connect.CodeAborted, "epoch")
		for mention, bad := range map[string]agentapi.Route{
			"inside": route("0.0.0.0/0", "192.0.2.3"), "overlaps": route("10.77.2.0/25", "192.0.2.3"), "family": route("10.77.4.0/24", "fd00::1"), "twice": good,
		} {
			f.refused(f.setRoutes(2, good, bad), connect.CodeInvalidArgument, mention)
		}
		f.must(f.setRoutes(2, good))
		synctest.Wait()
		f.set(func() { f.routes = nil })
		f.restart()
		if want := agentapi.RoutesDigest([]agentapi.Route{good}); f.status().Routes != want || agentapi.RoutesDigest(f.routes) != want {
			f.t.Errorf("routes after a restart: %v", f.routes)
		}
	})
}

func TestAnUnreadableJournalIsRefused(t *testing.T) {
	for content, want := range map[string]string{"": "damaged", `{"version":4}`: "version 4", `{"version":1,"data":{"phase":"Joining"}}`: "damaged"} {
		path := filepath.Join(t.TempDir(), "journal")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadJournal(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
