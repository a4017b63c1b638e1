//go:build lab

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/pki"
)

const inStore = "datastore: {shared: shared}"

// runSharedEtcd follows the manual, with the lab's image of etcd.
func runSharedEtcd(t *testing.T) {
	t.Helper()
	must(try("", "examples/shared-etcd-certs.sh", t.TempDir()))(t)
	objects := strings.NewReplacer("gcr.io/etcd-development/etcd:v3.6.17", "registry.k8s.io/etcd:3.6.5-0", "maxClusters: 50", "compactionInterval: 20s").
		Replace(string(must(os.ReadFile(example("shared-etcd")))(t)))
	must(host.try(objects, "apply", "-f", "-"))(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(host.kubectl(t, "get", "datastores", "-o", "yaml"), "\n", host.kubectl(t, "get", "pods,events", "-n", "shared-etcd"))
		}
		host.kubectl(t, "delete", "datastore", "shared", "--ignore-not-found", "--timeout="+patience.String())
		// The next story may make it again.
		host.kubectl(t, "delete", "namespace", "shared-etcd", "--timeout="+patience.String())
		host.kubectl(t, "delete", "secret", "shared-etcd", "-n", operatorNamespace)
	})
	host.await(t, "condition=Healthy", "datastore/shared")
}

// dialSharedEtcd connects to a member with the files of a Secret.
func dialSharedEtcd(t *testing.T, namespace, secret string, ca, identity pki.Name) *clientv3.Client {
	t.Helper()
	var stored corev1.Secret
	check(t, host.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: secret}, &stored))
	address := net.JoinHostPort(host.kubectl(t, "get", "pod", "etcd-0", "-n", "shared-etcd", "-o", "jsonpath={.status.podIP}"), "2379")
	etcd := must(clientv3.New(clientv3.Config{
		Endpoints: []string{"https://etcd-0.etcd.shared-etcd.svc:2379"}, Logger: zap.NewNop(),
		TLS: must(pki.TLSClient(stored.Data[ca.Cert()], pki.Files(stored.Data).Pair(identity), ""))(t),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, "tcp", address)
		})},
	}))(t)
	t.Cleanup(func() { _ = etcd.Close() })
	return etcd
}

func mark(t *testing.T, c cluster, name, owner string) {
	t.Helper()
	c.kubectl(t, "create", "secret", "generic", name, "--from-literal=owner="+owner)
}

func wantMark(t *testing.T, c cluster, name, owner string) {
	t.Helper()
	if got := c.kubectl(t, "get", "secret", name, "-o", "go-template={{.data.owner | base64decode}}"); got != owner {
		t.Errorf("the Secret %s holds %q, want %q", name, got, owner)
	}
}

func TestLongSharedDataStore(t *testing.T) {
	runSharedEtcd(t)
	s, names, tenants := newSpace(t, "sharing"), []string{"t1", "t10", "t2"}, map[string]cluster{}
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	admin := dialSharedEtcd(t, operatorNamespace, "shared-etcd", "ca", "tls")
	keys := func(t *testing.T, prefix string) int64 {
		return must(admin.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()))(t).Count
	}
	s.apply(t, "t1", inStore)
	s.apply(t, "t10", inStore)
	kosmosctl(t, "create", "vc", "t2", "-n", s.name, "--datastore", "shared")
	for _, name := range names {
		tenants[name] = s.ready(t, name)
		mark(t, tenants[name], "marker", name)
	}
	first, t1 := s.get(t, "t1"), dialSharedEtcd(t, s.name, "t1-cert", pki.EtcdCA, pki.EtcdClient)
	prefix := first.Status.Datastore.Prefix

	t.Run("no tenant has an etcd, and doctor knows", func(t *testing.T) {
		if objects := s.kubectl(t, "get", "statefulsets,services,secrets,pvc,pdb", "-o", "name"); strings.Contains(objects, "etcd") {
			t.Errorf("the host has:\n%s", objects)
		}
		wantIn(t, kosmosctl(t, "doctor", "t1", "-n", s.name), "The shared DataStore shared is ready, and read by the API server")
	})
	t.Run("a tenant's certificate opens its own prefix alone", func(t *testing.T) {
		must(t1.Get(ctx, prefix+"registry/secrets/default/marker"))(t)
		if _, err := t1.Get(ctx, s.get(t, "t10").Status.Datastore.Prefix, clientv3.WithPrefix()); !errors.Is(err, rpctypes.ErrPermissionDenied) {
			t.Errorf("t1 reads t10: %v", err)
		}
	})
	t.Run("the operator compacts", func(t *testing.T) {
		revision := must(t1.Get(ctx, prefix))(t).Header.Revision
		eventually(t, "the history is gone", func() error {
			_, err := t1.Get(ctx, prefix, clientv3.WithRev(revision))
			return expect(errors.Is(err, rpctypes.ErrCompacted), "got %v", err)
		})
	})
	t.Run("nothing is written at rest", func(t *testing.T) { wantNothingWrittenAtRest(t, s) })
	step(t, "deleting t1 leaves the others all they have", func(t *testing.T) {
		kosmosctl(t, "delete", "vc", "t1", "-n", s.name)
		if left, users := keys(t, prefix), fmt.Sprint(must(admin.UserList(ctx))(t).Users, must(admin.RoleList(ctx))(t).Roles); left > 0 || strings.Contains(users, string(first.UID)) {
			t.Errorf("%d keys are left, and the users and roles are %s", left, users)
		}
		for _, name := range names[1:] {
			wantMark(t, s.ready(t, name), "marker", name)
		}
	})
	t.Run("a store in use stays, and a namespace takes its tenants out of it", func(t *testing.T) {
		host.kubectl(t, "delete", "datastore", "shared", "--wait=false")
		host.await(t, "condition=Deleting", "datastore/shared")
		wantMark(t, tenants["t2"], "marker", "t2")
		host.kubectl(t, "delete", "namespace", s.name, "--timeout="+patience.String())
		host.await(t, "delete", "datastore/shared")
		if left := keys(t, "/"); left > 0 {
			t.Errorf("%d keys are left", left)
		}
	})
}
