//go:build lab

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongSharedDataStoreBackups(t *testing.T) {
	runSharedEtcd(t)
	s := newSpace(t, "sharing-backups")
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	admin := dialSharedEtcd(t, operatorNamespace, "shared-etcd", "ca", "tls")
	s.apply(t, "t1", inStore)
	s.apply(t, "t10", inStore)
	t1, t10 := s.ready(t, "t1"), s.ready(t, "t10")
	mark(t, t1, "marker", "t1")
	mark(t, t10, "marker", "t10")
	mark(t, t10, "neighbours-only", "t10")
	s.backUpAs(t, "t1", "early")
	t1.kubectl(t, "delete", "secret", "marker")
	mark(t, t1, "late", "t1")
	mark(t, t10, "late", "t10")
	neighbour := func(t *testing.T) string {
		return t10.kubectl(t, "get", "secrets", "marker", "neighbours-only", "late", "-o", "yaml") + s.kubectl(t, "get", "pods", "-l", v1alpha1.LabelVirtualCluster+"=t10", "-o", "name")
	}
	before := neighbour(t)
	wantBackup := func(t *testing.T, name string) {
		t.Helper()
		wantMark(t, s.ready(t, name), "marker", "t1")
		prefix := s.get(t, name).Status.Datastore.Prefix
		for _, pair := range must(admin.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly()))(t).Kvs {
			key := strings.TrimPrefix(string(pair.Key), prefix)
			if !strings.HasPrefix(key, "registry/") || strings.HasSuffix(key, "/late") || strings.HasSuffix(key, "/neighbours-only") {
				t.Errorf("%s has the key %s", name, key)
			}
		}
	}

	t.Run("in place, while the neighbour writes", func(t *testing.T) {
		seen, writer := t1.resourceVersion(t), startWriter(t, t10)
		check(t, s.restore(t, "t1", "--backup", "early", "--yes"))
		wantBackup(t, "t1")
		if now := t1.resourceVersion(t); now <= seen {
			t.Errorf("the resource version went from %d to %d", seen, now)
		}
		writer.wantNoFailure(t)
		writer.wantNothingLost(t)
	})
	t.Run("as a copy", func(t *testing.T) {
		check(t, s.restore(t, "copy", "--backup", "early"))
		wantBackup(t, "copy")
		kosmosctl(t, "delete", "vc", "copy", "-n", s.name)
	})
	t.Run("after its keys are lost", func(t *testing.T) {
		must(admin.Delete(ctx, s.get(t, "t1").Status.Datastore.Prefix, clientv3.WithPrefix()))(t)
		s.reaches(t, "t1", v1alpha1.ConditionEtcdReady, "DataLost")
		check(t, s.restore(t, "t1", "--backup", "early", "--yes"))
		wantBackup(t, "t1")
	})
	t.Run("retained keys go to the next cluster of the name", func(t *testing.T) {
		mark(t, s.ready(t, "t1"), "retained", "t1")
		s.patch(t, "t1", "deletionPolicy: Retain")
		kosmosctl(t, "delete", "vc", "t1", "-n", s.name)
		s.apply(t, "t1", inStore)
		wantMark(t, s.ready(t, "t1"), "retained", "t1")
	})
	t.Run("its certificate is renewed with the rest", func(t *testing.T) {
		certificate := func() string {
			return s.kubectl(t, "get", "secret", "t1-cert", "-o", `jsonpath={.data.etcd-client\.crt}`)
		}
		old := certificate()
		kosmosctl(t, "certs", "renew", "t1", "-n", s.name, "--timeout=2m")
		if certificate() == old {
			t.Error("it is the same")
		}
		wantMark(t, s.ready(t, "t1"), "marker", "t1")
	})
	if diff := cmp.Diff(before, neighbour(t)); diff != "" {
		t.Errorf("the neighbour has changed (-before +after):\n%s", diff)
	}
}
