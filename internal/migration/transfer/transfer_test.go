package transfer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/archive/tasktest"
	"github.com/kubenest-io/kubenest/internal/archive/worker"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/porttest"
)

var tools = os.Getenv("KUBEBUILDER_ASSETS")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// first returns the first report of a session, which is repeated like any.
func first[T any](t *testing.T, session observe.Session[T]) (result T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for reported := false; !reported; observe.Pause(ctx, 50*time.Millisecond) {
		err := session(ctx, func(value T) {
			result, reported = value, true
			cancel()
		})
		if !reported && ctx.Err() != nil {
			t.Fatal(err)
		}
	}
	return result
}

type member struct {
	*clientv3.Client
	servers datastore.Servers
}

func start(t *testing.T, site *tasktest.Site, name string) member {
	etcd := must(site.Start(t.Context(), name))
	t.Cleanup(func() { _ = etcd.Close() })
	first(t, observe.Every(time.Hour, func(ctx context.Context) error {
		_, err := etcd.Get(ctx, "ready")
		return err
	}))
	return member{etcd, datastore.Servers{Addresses: map[string]string{"m": strings.TrimPrefix(etcd.Endpoints()[0], "https://")}, Identity: site.Root}}
}

func (m member) lift(t *testing.T, fence datastore.Fence) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_ = m.servers.Watch(ctx, func(report *datastore.Report) {
		report.Give(datastore.Lift("m", []datastore.Fence{fence}), func(error) { cancel() })
	})
}

func (m member) refusesWrites(t *testing.T) {
	t.Helper()
	_, put := m.Put(t.Context(), "late", "")
	_, deleted := m.Delete(t.Context(), "key/0")
	_, txn := m.Txn(t.Context()).Then(clientv3.OpPut("late", "")).Commit()
	for _, err := range []error{put, deleted, txn} {
		if !errors.Is(err, rpctypes.ErrCorrupt) {
			t.Fatalf("a write past the fence: %v", err)
		}
	}
}

// listen runs kubenest-backup's verb.
func listen(t *testing.T, site *tasktest.Site) (Receiver, <-chan backuptask.Result) {
	address, result := porttest.Free(t).String(), make(chan backuptask.Result, 1)
	go func() {
		result <- worker.Run(t.Context(), backuptask.Task{Verb: backuptask.Receive, Scratch: site.Path("scratch/snapshot.db"), Listener: &backuptask.Listener{
			Address: address, CAFile: site.Path("ca.crt"), CertFile: site.Path("server.crt"), KeyFile: site.Path("server.key"), Sender: "root",
		}})
	}()
	receiver := Receiver{Address: address, Identity: site.Root, Dial: func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}
	first(t, receiver.Probe())
	return receiver, result
}

func newSite(t *testing.T) *tasktest.Site {
	site := must(tasktest.NewSite(t.TempDir(), tools))
	t.Cleanup(site.Stop)
	return site
}

func TestEveryAcknowledgedWriteArrivesBehindTheFence(t *testing.T) {
	site := newSite(t)
	old, count, busy := start(t, site, "source"), make(chan int64), make(chan struct{})
	go func() {
		for i := int64(0); ; i++ {
			if _, err := old.Put(t.Context(), fmt.Sprint("key/", i), strings.Repeat("v", 50<<10)); err != nil {
				count <- i
				return
			} else if i == 30 {
				close(busy)
			}
		}
	}()
	select {
	case <-busy:
	case written := <-count:
		t.Fatalf("the source failed after %d writes, before any fence", written)
	}
	source := Source{Servers: old.servers, Fence: 7}
	revision, acknowledged := first(t, source.Freeze()), <-count
	old.refusesWrites(t)

	receiver, result := listen(t, site)
	// The sender before this one has died in mid-stream, and its connection stands.
	stream, feed := io.Pipe()
	defer feed.Close()
	go func() { _ = receiver.ask(t.Context(), http.MethodPut, stream) }()
	must(feed.Write(make([]byte, 32<<20)))
	first(t, source.Send(revision, receiver))
	if received := <-result; received.Failure != "" {
		t.Fatal(received.Message)
	}
	restore := exec.CommandContext(t.Context(), filepath.Join(tools, "etcdutl"), "snapshot", "restore", site.Path("scratch/snapshot.db"), "--data-dir", site.Path("target"))
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("etcdutl: %v: %s", err, output)
	}

	site.Stop()
	old, next := start(t, site, "source"), start(t, site, "target")
	next.refusesWrites(t)
	view := next.servers.Look(t.Context())
	if answer := view[view.Fenced()]; answer.Revision != revision || answer.Corrupt || !slices.Equal(answer.Fences, []datastore.Fence{7}) {
		t.Fatalf("the copy of revision %d says %+v", revision, view)
	}
	next.lift(t, 8)
	next.refusesWrites(t)
	next.lift(t, 7)
	must(next.Put(t.Context(), "after", ""))
	old.refusesWrites(t)
	if got := must(next.Get(t.Context(), "key/", clientv3.WithPrefix(), clientv3.WithCountOnly())).Count; got != acknowledged {
		t.Errorf("%d of %d writes have arrived", got, acknowledged)
	}

	old.lift(t, 7)
	must(old.Put(t.Context(), "behind the operator's back", ""))
	if err := source.with(old).Send(revision, receiver)(t.Context(), nil); !errors.Is(err, datastore.ErrWrittenSince) {
		t.Errorf("sending a source that has changed: %v", err)
	}
	must(etcdserverpb.NewMaintenanceClient(old.ActiveConnection()).Alarm(t.Context(),
		&etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_CORRUPT, MemberID: 7}))
	old.lift(t, 7)
	if answer := old.servers.Look(t.Context())["m"]; !answer.Corrupt || len(answer.Fences) > 0 {
		t.Errorf("etcd's own alarm is taken for a fence: %+v", answer)
	}
}

func (s Source) with(m member) Source { return Source{Servers: m.servers, Fence: s.Fence} }

func TestTheReceiverTakesOnlyAWholeSnapshotFromTheOperator(t *testing.T) {
	site := newSite(t)
	receiver, result := listen(t, site)
	for want, body := range map[string]io.Reader{
		"is empty":  strings.NewReader("short"),
		"checksum":  strings.NewReader(strings.Repeat("x", 4128)),
		"broke off": io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("broke off"))),
	} {
		if err := receiver.ask(t.Context(), http.MethodPut, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for name, certificates := range map[string][]tls.Certificate{
		"no certificate":      nil,
		"another of etcd's":   {must(tls.LoadX509KeyPair(site.Path("tenant.crt"), site.Path("tenant.key")))},
		"one from another CA": newSite(t).Root.Certificates,
	} {
		stranger := receiver
		stranger.Identity = site.Root.Clone()
		if stranger.Identity.Certificates = certificates; stranger.ask(t.Context(), http.MethodHead, nil) == nil {
			t.Errorf("%s is let in", name)
		}
	}
	first(t, receiver.Probe())
	select {
	case ended := <-result:
		t.Errorf("it has ended: %+v", ended)
	default:
	}
}
