package etcdplan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/porttest"
)

// host runs real etcd processes on loopback as a StatefulSet and a kubelet would, and takes the steps that Next gives.
// ETCD_PROGRAM names another etcd than the one in KUBEBUILDER_ASSETS.
type host struct {
	*testing.T
	dir     string
	servers datastore.Servers
	reports chan *datastore.Report
	report  *datastore.Report
	members [MaxMembers]*process

	wanted, size int32
	quota        int64
	template     string
	clusterID    uint64
	bootstrap    controlplane.EtcdBootstrap

	facts *Facts
	step  Step
	// taken has the steps that have been carried out, as "Remove m1".
	taken []string
	done  chan string
}

type process struct {
	Slot
	clientAddress string
	// held keeps it from starting, as a node that is down would.
	held   bool
	cmd    *exec.Cmd
	exited chan struct{}
	starts int
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHost(t *testing.T, members int32) *host {
	t.Parallel()
	h := &host{T: t, dir: t.TempDir(), wanted: members, size: members, quota: 16 * mebibyte, template: "1", reports: make(chan *datastore.Report), done: make(chan string, 100)}
	ca, err := pki.NewAuthority("etcd", time.Now())
	must(t, err)
	server, err := ca.Issue(pki.Server("etcd", time.Hour, "127.0.0.1"), time.Now())
	must(t, err)
	client, err := ca.Issue(pki.Client("operator", time.Hour), time.Now())
	must(t, err)
	for name, content := range map[string][]byte{"ca": ca.Cert, "cert": server.Cert, "key": server.Key} {
		must(t, os.WriteFile(filepath.Join(h.dir, name), content, 0o600))
	}
	h.servers.Addresses = map[string]string{}
	h.servers.Identity, err = pki.TLSClient(ca.Cert, client, "127.0.0.1")
	must(t, err)
	for i := range h.members {
		name := fmt.Sprint("m", i)
		h.members[i] = &process{clientAddress: porttest.Free(t).String(), Slot: Slot{Ordinal: int32(i), Name: name, ClaimName: "data-" + name, PeerURL: "http://" + porttest.Free(t).String()}}
		h.servers.Addresses[name] = h.members[i].clientAddress
	}
	go h.servers.Watch(t.Context(), func(report *datastore.Report) { //nolint:errcheck // It ends only with the test.
		select {
		case h.reports <- report:
		case <-t.Context().Done():
		}
	})
	t.Cleanup(func() {
		for _, m := range h.members {
			h.kill(m)
		}
	})
	return h
}

func (h *host) volume(m *process) string { return filepath.Join(h.dir, m.ClaimName) }

func (h *host) start(m *process) {
	file := func(name string) string { return filepath.Join(h.dir, name) }
	log, err := os.Create(file(m.Name + ".log"))
	must(h.T, err)
	defer log.Close()
	m.cmd = exec.CommandContext(h.Context(), cmp.Or(os.Getenv("ETCD_PROGRAM"), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "etcd")),
		"--name="+m.Name, "--data-dir="+h.volume(m), "--unsafe-no-fsync",
		// On a busy machine the default brings elections that no step has asked for.
		"--election-timeout=5000", "--enable-grpc-gateway=false", fmt.Sprint("--quota-backend-bytes=", h.quota),
		"--listen-peer-urls="+m.PeerURL, "--initial-advertise-peer-urls="+m.PeerURL, "--listen-client-urls=https://"+m.clientAddress, "--advertise-client-urls=https://"+m.clientAddress,
		"--client-cert-auth", "--trusted-ca-file="+file("ca"), "--cert-file="+file("cert"), "--key-file="+file("key"))
	for name, value := range h.bootstrap.Env() {
		m.cmd.Env = append(m.cmd.Env, name+"="+value)
	}
	m.cmd.Stderr = log
	must(h.T, m.cmd.Start())
	cmd, exited := m.cmd, make(chan struct{})
	m.exited, m.Pod.Running = exited, true
	m.starts++
	go func() { _ = cmd.Wait(); close(exited) }()
}

func (h *host) kill(m *process) {
	if m.cmd != nil {
		_ = m.cmd.Process.Signal(syscall.SIGKILL)
		<-m.exited
	}
	m.cmd, m.Pod.Running = nil, false
}

func (h *host) deletePod(m *process) {
	h.kill(m)
	if m.Pod = (Pod{}); m.Claim == ClaimDeleting {
		must(h.T, os.RemoveAll(h.volume(m)))
		m.Claim, m.Mark = ClaimNone, Unmarked
	}
	if m.Mark == MarkAccepted {
		m.Mark = MarkRestarted
	}
}

func (h *host) wipe(m *process) {
	h.kill(m)
	must(h.T, os.RemoveAll(h.volume(m)))
}

// tend takes one step for a pod. One that has exited stays down for a round, so that the exit is seen.
func (h *host) tend(m *process) {
	select {
	case <-m.exited:
		if m.cmd != nil {
			log, err := os.ReadFile(filepath.Join(h.dir, m.Name+".log"))
			must(h.T, err)
			// The kubelet keeps no more of it.
			end := string(log[max(0, len(log)-2048):])
			m.cmd, m.Pod.Running, m.Pod.Empty, m.Pod.Exit = nil, false, strings.Contains(end, NoData), LastWords(end)
			m.Pod.Exits++
			return
		}
	default:
	}
	switch {
	case m.Ordinal >= h.size:
		h.deletePod(m)
	case !m.Pod.Exists:
		m.Pod, m.Claim = Pod{Exists: true, Scheduled: true, Proven: true, Template: h.template, Drained: h.wanted < h.size}, ClaimBound
	case m.cmd == nil && !m.held:
		h.start(m)
	}
}

// pass does what the operator's does.
func (h *host) pass() {
	select {
	case h.report = <-h.reports:
	case step := <-h.done:
		h.taken = append(h.taken, step)
		return
	case <-time.After(300 * time.Millisecond):
	}
	if h.report == nil {
		return
	}
	if h.facts != nil {
		for _, m := range h.members {
			h.tend(m)
		}
	}
	f := &Facts{Wanted: h.wanted, Size: h.size, Quota: h.quota, Version: "3.6.5-0", ClusterID: h.clusterID, Reclaimed: h.report.Reclaimed}
	for _, m := range h.members {
		f.Slots = append(f.Slots, new(m.Slot))
	}
	f.See(h.report.View)
	for i, s := range f.Slots {
		m := h.members[i]
		s.Pod.Ready, s.Pod.Outdated = s.Pod.Running && s.votes() && s.Healthy(), s.Pod.Exists && s.Pod.Template != h.template
		if s.Pod.Ready {
			m.Pod.Empty, m.Pod.Exits = false, 0
		}
		if f.Quorate() {
			m.Voted = s.votes()
		}
	}
	switch h.clusterID = f.ClusterID; {
	case h.clusterID == 0:
		h.bootstrap = controlplane.EtcdBootstrap{Founding: true, InitialCluster: f.Founders()}
	case f.Quorate():
		h.bootstrap = controlplane.EtcdBootstrap{InitialCluster: f.Joiners()}
	}
	h.bootstrap.Alone = f.Alone()
	f.Size = f.Pods()
	h.facts, h.size, h.step = f, f.Size, f.Next()
	if h.step.Action != "" && h.report.Usable() {
		h.take(h.step)
	}
}

func (h *host) take(step Step) {
	name, m := string(step.Action)+" "+step.Slot.Name, h.members[step.Slot.Ordinal]
	if stops := step.Action == DeletePod || step.Action == StopLast || step.Action == Remove; stops && step.Slot.Leads() {
		h.Errorf("%s, which leads", name)
	}
	if order, inEtcd := h.facts.Order(step); inEtcd {
		h.report.Give(order, func(err error) {
			if err == nil {
				h.done <- name
			}
		})
		return
	}
	switch step.Action {
	case DeleteClaim:
		m.Claim = ClaimDeleting
	case DeletePod, AbandonPod:
		h.deletePod(m)
	case StopLast:
		h.size = m.Ordinal
	case AcceptMark:
		m.Mark = MarkAccepted
	case ClearMark:
		m.Mark = Unmarked
	}
	h.taken = append(h.taken, name)
	h.report.Renew()
}

func (h *host) until(what string, holds func() bool) {
	h.Helper()
	// The last report may be from before what the test has just done.
	if h.report != nil {
		for range 2 {
			h.report.Renew()
			h.report = <-h.reports
		}
	}
	for deadline := time.Now().Add(2 * time.Minute); ; {
		if h.pass(); h.facts != nil && len(h.done) == 0 && holds() && h.report.Usable() {
			return
		}
		if time.Now().After(deadline) {
			for _, s := range h.facts.Slots {
				h.Logf("%+v", *s)
			}
			h.Fatalf("gave up waiting until %s, at %s: %v, %v; after %q", what, h.step.Action, h.step.Obstacle, h.report.Failure, h.taken)
		}
	}
}

// settle returns the steps that it took.
func (h *host) settle() []string {
	h.Helper()
	h.until("etcd is at rest", func() bool { return h.facts.settled() && h.step == Step{} })
	if h.bootstrap != (controlplane.EtcdBootstrap{InitialCluster: Nobody}) {
		h.Errorf("at rest a server starts with %+v", h.bootstrap)
	}
	taken := h.taken
	h.taken = nil
	return taken
}

func (h *host) stalls(reason string) string {
	h.Helper()
	h.until("etcd stalls with "+reason, func() bool {
		return h.step.Obstacle != nil && h.step.Obstacle.Stalled && h.step.Obstacle.Reason == reason
	})
	return h.step.Obstacle.Message
}

// wantSteps passes over the steps of other kinds than those in want.
func (h *host) wantSteps(taken []string, want string) {
	h.Helper()
	got := slices.DeleteFunc(slices.Clone(taken), func(step string) bool { return !strings.Contains(want, strings.Fields(step)[0]) })
	if strings.Join(got, ", ") != want {
		h.Errorf("took %q, want %s", taken, want)
	}
}

func (h *host) use(m *process, do func(context.Context, *clientv3.Client) error) error {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{"https://" + m.clientAddress}, TLS: h.servers.Identity, Logger: zap.NewNop()})
	must(h.T, err)
	defer etcd.Close()
	ctx, cancel := context.WithTimeout(h.Context(), time.Minute)
	defer cancel()
	return do(ctx, etcd)
}

func (h *host) put(key, value string) error {
	return h.use(h.members[0], func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.Put(ctx, key, value)
		return err
	})
}

// founded returns a cluster at rest that holds one key.
func founded(t *testing.T, members int32) *host {
	h := newHost(t, members)
	h.settle()
	must(t, h.put("kept", "yes"))
	return h
}

func (h *host) wantKept() {
	h.Helper()
	for _, m := range h.members[:h.wanted] {
		must(h.T, h.use(m, func(ctx context.Context, etcd *clientv3.Client) error {
			found, err := etcd.Get(ctx, "kept")
			if err == nil && (found.Count != 1 || found.Header.ClusterId != h.clusterID) {
				h.Errorf("%s has %v in cluster %x", m.Name, found.Kvs, found.Header.ClusterId)
			}
			return err
		}))
	}
}
