package sharedstore_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/test/sharedetcd"
)

const witness = "registry/namespaces/kube-system"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// shows waits until what look returns has all of want.
func shows(t *testing.T, look func(context.Context) string, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		got := look(ctx)
		cancel()
		if !slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(got, part) }) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("got %s\nwant %q", got, want)
		}
	}
}

// store is an etcd with authentication on, and the operator's connection to it.
type store struct {
	*sharedetcd.Etcd
	*datastore.Shared
}

func startStore(t *testing.T, members int, flags ...string) store {
	t.Helper()
	etcd := sharedetcd.Start(t, members, flags...)
	shared := connect(t, etcd.Endpoints, etcd.Secret)
	check(t, shared.EnableAuthentication(t.Context()))
	return store{etcd, shared}
}

func connect(t *testing.T, endpoints []string, secret pki.Files) *datastore.Shared {
	t.Helper()
	shared := must(datastore.OpenShared(endpoints, "/kubenest/", must(datastore.ParseSharedCredentials(secret, time.Now()))(t)))(t)
	t.Cleanup(shared.Close)
	return shared
}

func tenancy(namespace, name, uid string) datastore.Tenancy {
	return datastore.Tenancy{Names: tenant.Names{Namespace: namespace, Name: name}, UID: uid, Roots: "roots of " + uid}
}

// join returns a client with the cluster's own certificate, and its prefix.
func (s store) join(t *testing.T, cluster datastore.Tenancy) (*clientv3.Client, string) {
	t.Helper()
	seat := s.wantSeat(t, cluster, datastore.SeatEmpty, datastore.SeatFilled)
	check(t, s.Grant(t.Context(), cluster, seat.Prefix))
	pair := must(s.Credentials.ClientCA.Issue(pki.Client(cluster.User(), time.Hour), time.Now()))(t)
	return sharedetcd.Dial(t, s.Etcd.Endpoints, s.Credentials.ServerCA, pair), seat.Prefix
}

func (s store) wantSeat(t *testing.T, cluster datastore.Tenancy, states ...datastore.SeatState) datastore.Seat {
	t.Helper()
	seat := must(s.Claim(t.Context(), cluster))(t)
	if !slices.Contains(states, seat.State) {
		t.Fatalf("%+v finds %+v, want %v", cluster, seat, states)
	}
	return seat
}

// contents lists the keys, users and roles of an etcd.
func contents(t *testing.T, admin *clientv3.Client) string {
	t.Helper()
	var keys []string
	for _, pair := range must(admin.Get(t.Context(), "", clientv3.WithPrefix(), clientv3.WithKeysOnly()))(t).Kvs {
		keys = append(keys, string(pair.Key))
	}
	return fmt.Sprint(keys, must(admin.UserList(t.Context()))(t).Users, must(admin.RoleList(t.Context()))(t).Roles)
}
