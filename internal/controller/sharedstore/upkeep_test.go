package sharedstore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/datastore"
)

// rounds returns a function that maintains a store once, an hour later each time.
func rounds(etcd *datastore.Shared, interval time.Duration) func(context.Context) error {
	history, now := &datastore.SharedHistory{}, time.Now()
	return func(ctx context.Context) error {
		now = now.Add(time.Hour)
		return etcd.Maintain(ctx, etcd.Inspect(ctx), history, interval, now)
	}
}

func TestCompactionLeavesOneIntervalOfHistory(t *testing.T) {
	ctx, s := t.Context(), startStore(t, 1)
	round := rounds(s.Shared, 2*time.Hour)
	var revisions []int64
	for range 5 {
		revisions = append(revisions, must(s.Admin.Put(ctx, "key", "x"))(t).Header.Revision)
		check(t, round(ctx))
	}
	for i, revision := range revisions {
		if _, err := s.Admin.Get(ctx, "key", clientv3.WithRev(revision)); errors.Is(err, rpctypes.ErrCompacted) != (i < 2) {
			t.Errorf("the write of hour %d: got %v", i, err)
		}
	}
}

func TestAFullStoreWritesAgainWithItsDataKept(t *testing.T) {
	ctx, s := t.Context(), startStore(t, 3, "--quota-backend-bytes=8388608")
	greedy, prefix := s.join(t, tenancy("a", "greedy", "u1"))
	neighbour, theirs := s.join(t, tenancy("a", "quiet", "u2"))
	must(neighbour.Put(ctx, theirs+"marker", "kept"))(t)
	round := rounds(s.Shared, 1000*time.Hour)
	fill := func(key func(int) string) {
		t.Helper()
		for i := 0; ; i++ {
			if _, err := greedy.Put(ctx, prefix+key(i), strings.Repeat("x", 100<<10)); errors.Is(err, rpctypes.ErrNoSpace) {
				return
			} else if err != nil {
				t.Fatal(err)
			}
		}
	}
	writes := func(ctx context.Context) string {
		return fmt.Sprint("upkeep: ", round(ctx), ", write: ", errorOf(neighbour.Put(ctx, theirs+"more", "x")))
	}

	fill(func(int) string { return "history" })
	shows(t, writes, "write: <nil>")

	// Each defragmentation frees a little, until live data takes it all.
	for fills, stuck := 0, 0; stuck < 3; {
		if !s.Inspect(ctx).Raised(etcdserverpb.AlarmType_NOSPACE) {
			if fills, stuck = fills+1, 0; fills > 30 {
				t.Fatal("the alarm is cleared although live data fills the store")
			}
			fill(func(i int) string { return fmt.Sprint("live", fills, "-", i) })
		} else {
			stuck++
			check(t, round(ctx))
		}
	}
	if got := writes(ctx); !strings.Contains(got, "upkeep: <nil>") || !strings.Contains(got, "space exceeded") {
		t.Fatalf("while live data fills it: got %s", got)
	}
	check(t, s.Leave(ctx, tenancy("a", "greedy", "u1"), false))
	shows(t, writes, "write: <nil>")
	if got := must(neighbour.Get(ctx, theirs+"marker"))(t); got.Count != 1 {
		t.Error("the neighbour's key is gone")
	}
}

func TestMembersAreDefragmentedOneAtATimeAndOnlyWhileAllAreWell(t *testing.T) {
	const quota = 16 << 20
	ctx, s := t.Context(), startStore(t, 3, fmt.Sprint("--quota-backend-bytes=", quota), "--backend-batch-limit=1")
	sizes := func(ctx context.Context) (large, wasteful int, leaderLarge bool) {
		for _, member := range s.Inspect(ctx).Answering() {
			if status := member.Status; status.DbSize > quota/10*8 {
				large, leaderLarge = large+1, leaderLarge || status.Leader == status.Header.MemberId
				if status.DbSizeInUse < quota/2 {
					wasteful++
				}
			}
		}
		return large, wasteful, leaderLarge
	}
	var revision int64
	for large := 0; large < 3; large, _, _ = sizes(ctx) {
		revision = must(s.Admin.Put(ctx, "key", strings.Repeat("x", 200<<10)))(t).Header.Revision
	}
	must(s.Admin.Compact(ctx, revision, clientv3.WithCompactPhysical()))(t)
	allWasteful := func(ctx context.Context) string {
		// Pages count as free only after a later write.
		err := errorOf(s.Admin.Put(ctx, "key", "x"))
		_, wasteful, _ := sizes(ctx)
		return fmt.Sprint(wasteful, " wasteful ", err)
	}
	shows(t, allWasteful, "3 wasteful <nil>")

	if err := rounds(connect(t, s.Etcd.Endpoints[:2], s.Secret), 1000*time.Hour)(ctx); err == nil || !strings.Contains(err.Error(), "each member") {
		t.Errorf("with a member left out: got %v", err)
	}
	round := rounds(s.Shared, 1000*time.Hour)
	s.Kill(0)
	check(t, round(ctx))
	s.Boot(0)
	shows(t, allWasteful, "3 wasteful <nil>")
	for want := 2; want >= 0; want-- {
		check(t, round(ctx))
		if large, _, leaderLarge := sizes(ctx); large != want || leaderLarge != (want > 0) {
			t.Fatalf("%d members are large, want %d; the leader is: %t", large, want, leaderLarge)
		}
	}
}
