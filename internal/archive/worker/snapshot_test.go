package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/archive/buckettest"
	"github.com/kubenest-io/kubenest/internal/archive/tasktest"
	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backuptask"
	"github.com/kubenest-io/kubenest/internal/porttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// restore does what a restore's pod does, and starts etcd on the outcome.
func restore(t *testing.T, site *tasktest.Site, task backuptask.Task, name string) *clientv3.Client {
	t.Helper()
	task.Scratch = site.Path("scratch/snapshot.db")
	succeed(t, as(backuptask.Fetch, task))
	etcdutl := exec.CommandContext(t.Context(), filepath.Join(tools, "etcdutl"), "snapshot", "restore", task.Scratch, "--data-dir", site.Path("scratch/data"))
	if output, err := etcdutl.CombinedOutput(); err != nil {
		t.Fatalf("etcdutl: %v: %s", err, output)
	}
	succeed(t, backuptask.Task{Verb: backuptask.Install, Scratch: site.Path("scratch/data"), DataDir: site.Path(name)})
	return start(t, site, name)
}

func TestAFullEtcdGoesToABucketAndBack(t *testing.T) {
	site, bucket := newSite(t), buckettest.New(t)
	server := httptest.NewServer(bucket)
	defer server.Close()
	etcd := start(t, site, "etcd", "--quota-backend-bytes=12000000")
	for i := 0; ; i++ {
		if _, err := etcd.Put(t.Context(), fmt.Sprint("/registry/", i), strings.Repeat("v", 1<<20)); errors.Is(err, rpctypes.ErrNoSpace) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
	}
	want := contents(t, etcd, "/")
	for key, value := range bucket.Credentials() {
		must(0, site.Write(map[string][]byte{"login/" + key: value}))
	}
	task := site.Task(backuptask.Take, etcd.Endpoints()...)
	task.Storage = backuptask.Storage{S3: &v1alpha1.S3Storage{Endpoint: server.URL, Bucket: bucket.Name}, CredentialsDir: site.Path("login")}
	taken := succeed(t, task)
	if s := taken.Summary; s.Content != backuptask.Snapshot || s.Namespace != "team" || s.Name != "t" || s.KubernetesVersion != "v1.34.3" ||
		s.EtcdVersion == "" || s.Revision <= int64(len(want)) || taken.Bytes != int64(len(bucket.Read(task.File))) {
		t.Errorf("took %+v", taken)
	}
	task.SHA256 = taken.SHA256
	if verified := succeed(t, as(backuptask.Verify, task)); verified != taken {
		t.Errorf("took %+v, verified %+v", taken, verified)
	}

	site.Stop()
	if got := contents(t, restore(t, site, task, "etcd"), "/"); !maps.Equal(got, want) {
		t.Errorf("%d keys came back as %d, or changed", len(want), len(got))
	}
	succeed(t, as(backuptask.Remove, task))
	succeed(t, as(backuptask.Remove, task))
	fail(t, as(backuptask.Verify, task), backuptask.NotFound, task.File)
}

func TestFetchLeavesNoSnapshotOfABadBackup(t *testing.T) {
	site := newSite(t)
	task := site.Task(backuptask.Take, start(t, site, "etcd").Endpoints()...)
	succeed(t, task)
	task.Verb, task.Scratch = backuptask.Fetch, site.Path("scratch/snapshot.db")
	succeed(t, task)
	refused := func(task backuptask.Task, failure backuptask.Failure, words string) {
		t.Helper()
		fail(t, task, failure, words)
		if left := must(os.ReadDir(site.Path("scratch"))); len(left) > 0 {
			t.Errorf("%s left %v", failure, left)
		}
	}
	replaced, wrongKey, noKey, keys := task, task, task, as(backuptask.Load, task)
	replaced.SHA256, wrongKey.KeyFile, noKey.KeyFile, keys.Etcd.Prefix = "00", site.Path("other.key"), site.Path("ca.crt"), "/t/"
	must(0, site.Write(map[string][]byte{"other.key": must(backupkey.Generate())}))
	refused(replaced, backuptask.Damaged, "has been replaced")
	refused(wrongKey, backuptask.WrongKey, "encrypted for key")
	refused(noKey, backuptask.WrongKey, "line 1 is not")
	refused(keys, backuptask.InvalidTask, "holds a snapshot")
	flipLastBit(task)
	refused(task, backuptask.Damaged, "has changed")
}

// startThree returns the members of a cluster, and a way to cut the first off from its peers.
func startThree(t *testing.T, site *tasktest.Site) (members []*clientv3.Client, cutOff func()) {
	var outcast atomic.Value
	var proxies []*httptest.Server
	var peers, listens []string
	for i := range 3 {
		listens = append(listens, "http://"+porttest.Free(t).String())
		forward := httputil.NewSingleHostReverseProxy(must(url.Parse(listens[i])))
		forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if id := outcast.Load(); id != nil && (i == 0 || r.Header.Get("X-Server-From") == id) {
				panic(http.ErrAbortHandler)
			}
			forward.ServeHTTP(w, r)
		}))
		t.Cleanup(proxy.Close)
		proxies, peers = append(proxies, proxy), append(peers, fmt.Sprintf("m%d=%s", i, proxy.URL))
	}
	for i, proxy := range proxies {
		members = append(members, launch(t, site, fmt.Sprint("m", i),
			"--listen-peer-urls="+listens[i], "--initial-advertise-peer-urls="+proxy.URL, "--initial-cluster="+strings.Join(peers, ",")))
	}
	eventually(t, func(ctx context.Context) error {
		answer, err := members[0].Get(ctx, "ready")
		if err == nil {
			id := fmt.Sprintf("%x", answer.Header.MemberId)
			cutOff = func() {
				outcast.Store(id)
				for _, proxy := range proxies {
					proxy.CloseClientConnections()
				}
			}
		}
		return err
	})
	return members, cutOff
}

func TestAMemberThatLagsIsPassedOver(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	members, cutOff := startThree(t, site)
	cutOff()
	eventually(t, func(ctx context.Context) error {
		_, err := members[1].Put(ctx, "/late", "acknowledged")
		return err
	})
	if len(contents(t, members[0], "/", clientv3.WithSerializable())) > 0 {
		t.Fatal("the first member does not lag")
	}
	task := site.Task(backuptask.Take, members[0].Endpoints()[0], members[2].Endpoints()[0])
	succeed(t, task)
	if got := contents(t, restore(t, site, task, "restored"), "/"); got["late"] != "acknowledged" {
		t.Errorf("the backup holds %v", got)
	}
}

func TestAnotherEtcdClusterIsNotBackedUp(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	own, other := start(t, site, "own"), start(t, site, "other", "--initial-cluster-token=other")
	written := must(own.Put(t.Context(), "/key", "v")).Header
	task := site.Task(backuptask.Take, other.Endpoints()...)
	task.Etcd.ClusterID = fmt.Sprintf("%x", written.ClusterId)
	fail(t, task, backuptask.EtcdFailed, "another etcd cluster")
	task.Etcd.Endpoints = append(task.Etcd.Endpoints, own.Endpoints()...)
	if taken := succeed(t, task); taken.Summary.Revision != written.Revision {
		t.Errorf("took %+v", taken)
	}
}
