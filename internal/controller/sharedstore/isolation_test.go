package sharedstore_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/datastore"
)

func errorOf[T any](_ T, err error) error { return err }

func denied(err error) bool { return err != nil && strings.Contains(err.Error(), "permission denied") }

func TestATenantReachesNothingBeyondItsPrefix(t *testing.T) {
	ctx, s, cluster := t.Context(), startStore(t, 1), tenancy("a", "t1", "u1")
	own, prefix := s.join(t, cluster)
	other, otherPrefix := s.join(t, tenancy("a", "t10", "u10"))
	mine, theirs := prefix+"key", otherPrefix+"key"
	lease := must(other.Grant(ctx, 3600))(t).ID
	revision := must(other.Put(ctx, theirs, "theirs", clientv3.WithLease(lease)))(t).Header.Revision
	must(own.Put(ctx, mine, "mine"))(t)
	endpoint, member := s.Etcd.Endpoints[0], must(s.Admin.MemberList(ctx))(t).Members[0].ID
	before := contents(t, s.Admin)

	txn := func(op clientv3.Op) error { return errorOf(own.Txn(ctx).Then(op).Commit()) }
	nested := func(op clientv3.Op) error { return txn(clientv3.OpTxn(nil, []clientv3.Op{op}, nil)) }
	watch := func(key string, options ...clientv3.OpOption) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		answer := <-own.Watch(ctx, key, append(options, clientv3.WithCreatedNotify())...)
		return answer.Err()
	}
	snapshot := func() error {
		stream, err := own.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer stream.Close()
		return errorOf(io.Copy(io.Discard, stream))
	}
	raiseAlarm := &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, MemberID: member, Alarm: etcdserverpb.AlarmType_NOSPACE}
	for what, err := range map[string]error{
		"read":                      errorOf(own.Get(ctx, theirs)),
		"read everything":           errorOf(own.Get(ctx, "", clientv3.WithPrefix())),
		"read on from its own key":  errorOf(own.Get(ctx, mine, clientv3.WithFromKey())),
		"read without the slash":    errorOf(own.Get(ctx, strings.TrimSuffix(prefix, "/"), clientv3.WithPrefix())),
		"count":                     errorOf(own.Get(ctx, otherPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())),
		"compare":                   errorOf(own.Txn(ctx).If(clientv3.Compare(clientv3.Value(theirs), "=", "theirs")).Commit()),
		"read in a transaction":     txn(clientv3.OpGet(theirs)),
		"read in a nested one":      nested(clientv3.OpGet(theirs)),
		"write":                     errorOf(own.Put(ctx, theirs, "x")),
		"write in a nested one":     nested(clientv3.OpPut(theirs, "x", clientv3.WithPrevKV())),
		"write its owner's record":  errorOf(own.Put(ctx, "/kubenest/_owners/a/t1", "x")),
		"write the compactors' key": errorOf(own.Put(ctx, "compact_rev_key", "1")),
		"delete":                    errorOf(own.Delete(ctx, theirs)),
		"delete on from its own":    errorOf(own.Delete(ctx, mine, clientv3.WithFromKey())),
		"delete in a nested one":    nested(clientv3.OpDelete(theirs)),
		"watch":                     watch(theirs),
		"watch everything":          watch("", clientv3.WithPrefix()),
		"watch on from its own key": watch(mine, clientv3.WithFromKey()),
		"revoke a lease":            errorOf(own.Revoke(ctx, lease)),
		"use a lease":               txn(clientv3.OpPut(mine, "x", clientv3.WithLease(lease))),
		"list a lease's keys":       errorOf(own.TimeToLive(ctx, lease, clientv3.WithAttachedKeys())),
		"list leases":               errorOf(own.Leases(ctx)),
		"compact":                   errorOf(own.Compact(ctx, revision)),
		"defragment":                errorOf(own.Defragment(ctx, endpoint)),
		"take a snapshot":           snapshot(),
		"hash":                      errorOf(own.HashKV(ctx, endpoint, 0)),
		"raise an alarm":            errorOf(etcdserverpb.NewMaintenanceClient(own.ActiveConnection()).Alarm(ctx, raiseAlarm)),
		"move the leader":           errorOf(own.MoveLeader(ctx, member)),
		"add a member":              errorOf(own.MemberAddAsLearner(ctx, []string{"http://127.0.0.1:1"})),
		"change a member":           errorOf(own.MemberUpdate(ctx, member, []string{"http://127.0.0.1:1"})),
		"remove a member":           errorOf(own.MemberRemove(ctx, member)),
		"list users":                errorOf(own.UserList(ctx)),
		"add a role":                errorOf(own.RoleAdd(ctx, "more")),
		"take a role":               errorOf(own.UserGrantRole(ctx, cluster.User(), "root")),
		"widen its role":            errorOf(own.RoleGrantPermission(ctx, cluster.User(), theirs, "", clientv3.PermissionType(clientv3.PermRead))),
		"delete a user":             errorOf(own.UserDelete(ctx, "kubenest-u10")),
		"turn authentication off":   errorOf(own.AuthDisable(ctx)),
	} {
		if !denied(err) {
			t.Errorf("%s: got %v, want a refusal", what, err)
		}
	}
	if after := contents(t, s.Admin); after != before || string(must(other.Get(ctx, theirs))(t).Kvs[0].Value) != "theirs" {
		t.Errorf("the store went from %s to %s", before, after)
	}

	// The manual lists these as open to a tenant. Its API server needs the first four.
	unused := must(other.Grant(ctx, 3600))(t).ID
	for what, err := range map[string]error{
		"ask for the status":      errorOf(own.Status(ctx, endpoint)),
		"watch its prefix":        watch(prefix, clientv3.WithPrefix()),
		"ask for watch progress":  own.RequestProgress(ctx),
		"get a lease":             errorOf(own.Grant(ctx, 60)),
		"list members":            errorOf(own.MemberList(ctx)),
		"list alarms":             errorOf(own.AlarmList(ctx)),
		"revoke a lease not used": errorOf(own.Revoke(ctx, unused)),
	} {
		if err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestLeavingTakesOnlyWhatIsTheTenantsOwn(t *testing.T) {
	ctx, s := t.Context(), startStore(t, 1)
	for _, stays := range []datastore.Tenancy{tenancy("a-b", "c1", "u1"), tenancy("a", "b-c", "u10"), tenancy("a-b", "c-", "u2")} {
		etcd, prefix := s.join(t, stays)
		must(etcd.Put(ctx, prefix+witness, "x"))(t)
	}
	before, first := contents(t, s.Admin), tenancy("a-b", "c", "u")
	old, oldPrefix := s.join(t, first)
	must(old.Put(ctx, oldPrefix+witness, "x"))(t)
	watch := old.Watch(ctx, oldPrefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify(), clientv3.WithFilterDelete())
	<-watch
	for range 2 {
		check(t, s.Leave(ctx, first, false))
	}
	if after := contents(t, s.Admin); after != before {
		t.Fatalf("got %s, want %s", after, before)
	}

	next, prefix := s.join(t, tenancy("a-b", "c", "later"))
	must(next.Put(ctx, prefix+witness, "x"))(t)
	for _, key := range []string{prefix + witness, oldPrefix + witness} {
		if _, err := old.Get(ctx, key); !errors.Is(err, rpctypes.ErrPermissionDenied) {
			t.Errorf("the deleted cluster's certificate reads %s: %v", key, err)
		}
	}
	// The watch is still open, and its first event shows that it saw none before.
	must(s.Admin.Put(ctx, oldPrefix+"sentinel", "x"))(t)
	if key := string((<-watch).Events[0].Kv.Key); key != oldPrefix+"sentinel" {
		t.Errorf("the deleted cluster's watch saw %s", key)
	}
}

func TestGrantRepairsARoleAndOtherwiseChangesNothing(t *testing.T) {
	ctx, s, cluster := t.Context(), startStore(t, 1), tenancy("a", "t1", "u1")
	own, prefix := s.join(t, cluster)
	before := must(s.Admin.AuthStatus(ctx))(t)
	s.join(t, cluster)
	if after := must(s.Admin.AuthStatus(ctx))(t); after.AuthRevision != before.AuthRevision || after.Header.Revision != before.Header.Revision {
		t.Errorf("joining again took etcd from %v to %v", before, after)
	}
	must(s.Admin.UserGrantRole(ctx, cluster.User(), "root"))(t)
	must(s.Admin.RoleGrantPermission(ctx, cluster.User(), "/", "0", clientv3.PermissionType(clientv3.PermRead)))(t)
	must(s.Admin.RoleGrantPermission(ctx, cluster.User(), prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermRead)))(t)
	s.join(t, cluster)
	must(own.Put(ctx, prefix+"key", "x"))(t)
	if _, err := own.Get(ctx, "/other"); !denied(err) {
		t.Errorf("got %v, want a refusal", err)
	}
}
