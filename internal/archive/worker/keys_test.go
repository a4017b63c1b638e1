package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/archive/etcddata"
	"github.com/kubenest-io/kubenest/internal/archive/tasktest"
	"github.com/kubenest-io/kubenest/internal/backuptask"
)

// startShared returns an etcd in which the user tenant may use /a/ and /copy/, and a task for /a/.
func startShared(t *testing.T, flags ...string) (*tasktest.Site, *clientv3.Client, backuptask.Task) {
	ctx, site := t.Context(), newSite(t)
	etcd := start(t, site, "etcd", flags...)
	for _, name := range []string{"root", "tenant"} {
		must(etcd.RoleAdd(ctx, name))
		must(etcd.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true}))
		must(etcd.UserGrantRole(ctx, name, name))
	}
	for _, prefix := range []string{"/a/", "/copy/"} {
		must(etcd.RoleGrantPermission(ctx, "tenant", prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	}
	must(etcd.AuthEnable(ctx))
	task := site.Task(backuptask.Take, etcd.Endpoints()...)
	task.Etcd.Prefix = "/a/"
	return site, etcd, task
}

func TestAPrefixIsBackedUpAndLoadedAlone(t *testing.T) {
	ctx := t.Context()
	site, etcd, task := startShared(t)
	neighbours := []string{"/a", "/a.", "/a0", "/ab/x", "/copy0"}
	for _, key := range append(neighbours, "/a/", "/a/\xff\xff", "/copy/stale") {
		must(etcd.Put(ctx, key, "of "+key))
	}
	// Small values raise the size of a page, until one is too large to be received.
	for i := range 600 {
		must(etcd.Put(ctx, fmt.Sprintf("/a/1-small/%03d", i), "v"))
	}
	for i := range 12 {
		must(etcd.Put(ctx, fmt.Sprintf("/a/2-large/%03d", i), strings.Repeat("v", 1400<<10)))
	}
	const hour = 3600
	must(etcd.Put(ctx, "/a/event", "", clientv3.WithLease(must(etcd.Grant(ctx, hour)).ID)))
	want := contents(t, etcd, "/a/")
	if taken := succeed(t, task); taken.Summary.Content != backuptask.Keys {
		t.Errorf("took %+v", taken)
	}

	must(etcd.Put(ctx, "/a/later", "v"))
	must(etcd.Delete(ctx, "/a/1-small/", clientv3.WithPrefix()))
	for prefix, scratch := range map[string]string{"/a/": site.Dir, "/copy/": site.Path("spool")} {
		load := as(backuptask.Load, task)
		load.Etcd.Prefix, load.Scratch = prefix, scratch
		before := must(etcd.Get(ctx, "/")).Header.Revision
		mend := flipLastBit(load)
		fail(t, load, backuptask.Damaged, "has changed")
		if must(etcd.Get(ctx, "/")).Header.Revision != before {
			t.Error("a damaged backup changed etcd")
		}
		mend()
		succeed(t, load)
		if got := contents(t, etcd, prefix); !maps.Equal(got, want) {
			t.Errorf("%d keys came back under %s as %d, or changed", len(want), prefix, len(got))
		}
		lease := must(etcd.Get(ctx, prefix+"event")).Kvs[0].Lease
		if left := must(etcd.TimeToLive(ctx, clientv3.LeaseID(lease), clientv3.WithAttachedKeys())); left.GrantedTTL < hour/2 || left.GrantedTTL > hour || len(left.Keys) != 1 {
			t.Errorf("the event's lease is %+v", left)
		}
	}
	for _, key := range neighbours {
		if pairs := must(etcd.Get(ctx, key)).Kvs; len(pairs) != 1 || pairs[0].Version != 1 {
			t.Errorf("%s was touched: %v", key, pairs)
		}
	}

	// A Take that fails leaves the good file.
	good := succeed(t, as(backuptask.Verify, task))
	for prefix, failure := range map[string]backuptask.Failure{"/ab/": backuptask.EtcdFailed, "": backuptask.EtcdFailed, "/a": backuptask.InvalidTask, "/": backuptask.InvalidTask} {
		task.Etcd.Prefix = prefix
		fail(t, task, failure, "")
		if succeed(t, as(backuptask.Verify, task)) != good {
			t.Errorf("a failure with the prefix %q changed the file", prefix)
		}
	}
}

func TestAnEmptyPrefixIsNotBackedUp(t *testing.T) {
	_, etcd, task := startShared(t)
	must(etcd.Put(t.Context(), "/ab/neighbour", "v"))
	fail(t, task, backuptask.EtcdFailed, "nothing to back up")
	fail(t, as(backuptask.Verify, task), backuptask.NotFound, "")
}

func TestALoadThatCannotFinishTouchesNothing(t *testing.T) {
	ctx, value := t.Context(), strings.Repeat("v", 1<<20)
	site, etcd, small := startShared(t, "--quota-backend-bytes=16000000")
	must(etcd.Put(ctx, "/a/small", "v"))
	succeed(t, small)
	refused := func(task backuptask.Task, failure backuptask.Failure, words string) {
		t.Helper()
		before := must(etcd.Get(ctx, "/")).Header.Revision
		if result := Run(ctx, as(backuptask.Load, task)); result.Failure != failure || !strings.Contains(result.Message, words) || !result.Untouched {
			t.Errorf("got %+v, want %s with %q", result, failure, words)
		}
		if must(etcd.Get(ctx, "/")).Header.Revision != before {
			t.Errorf("etcd was changed before %q", words)
		}
	}
	refused(small, backuptask.InvalidTask, "scratch space")

	small.Scratch = site.Dir
	large := small
	large.File = "large"
	// Each of etcd's commits copies the last few values, so with large ones the file's size would depend on how the writes are timed.
	for i := range 128 {
		must(etcd.Put(ctx, fmt.Sprint("/a/", i), value[:64<<10]))
	}
	succeed(t, large)
	refused(large, backuptask.EtcdFailed, "raise --quota-backend-bytes")

	for i := 0; ; i++ {
		if _, err := etcd.Put(ctx, fmt.Sprint("/b/", i), value); errors.Is(err, rpctypes.ErrNoSpace) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
	}
	refused(small, backuptask.EtcdFailed, "takes no writes")
}

func TestALoadThatFailsHalfwayIsNotCalledUntouched(t *testing.T) {
	_, etcd, task := startShared(t)
	must(etcd.Put(t.Context(), "/a/large", strings.Repeat("v", 1<<20)))
	succeed(t, task)
	site, strict, other := startShared(t, "--max-request-bytes=10000")
	must(strict.Put(t.Context(), "/a/old", "v"))
	task.Etcd, task.Scratch = other.Etcd, site.Dir
	if result := Run(t.Context(), as(backuptask.Load, task)); !strings.Contains(result.Message, "writing keys") || result.Untouched {
		t.Errorf("got %+v", result)
	}
}

func TestKeysAreReadAtOneRevision(t *testing.T) {
	ctx := t.Context()
	_, etcd, task := startShared(t)
	lease := must(etcd.Grant(ctx, 3600)).ID
	for i := range 50 {
		must(etcd.Put(ctx, fmt.Sprint("/a/", i), "before", clientv3.WithLease(lease)))
	}
	member := must(etcddata.Connect(ctx, task.Etcd))
	defer member.Close()
	must(etcd.Revoke(ctx, lease))
	var count int
	for key, err := range member.Keys(ctx) {
		if count++; err != nil || string(key.Value) != "before" || key.TTL != 1 {
			t.Fatalf("read %+v, %v", key, err)
		}
		must(etcd.Put(ctx, fmt.Sprint("/a/", 50-count), "after"))
	}
	if count != 50 {
		t.Errorf("read %d keys", count)
	}

	must(etcd.Compact(ctx, member.Revision+1))
	var last error
	for _, last = range member.Keys(ctx) {
		count++
	}
	if count != 51 || last == nil || !strings.Contains(last.Error(), "spec.compactionInterval") {
		t.Errorf("after a compaction: %v", last)
	}
}

func TestALoadOutlivesAShortLease(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	_, etcd, task := startShared(t)
	member := must(etcddata.Connect(ctx, task.Etcd))
	defer member.Close()
	loader := member.Loader()
	must(0, errors.Join(loader.Add(ctx, archive.Key{Name: []byte("first"), TTL: 1}), loader.Flush(ctx)))
	eventually(t, func(context.Context) error {
		if len(contents(t, etcd, "/a/")) > 0 {
			return errors.New("the lease has not ended")
		}
		return nil
	})
	must(0, errors.Join(loader.Add(ctx, archive.Key{Name: []byte("second"), TTL: 1}), loader.Flush(ctx)))
	if pairs := must(etcd.Get(ctx, "/a/second")).Kvs; len(pairs) != 1 || pairs[0].Lease == 0 {
		t.Errorf("got %v", pairs)
	}
}
