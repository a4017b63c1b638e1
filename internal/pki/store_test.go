package pki

import (
	"bytes"
	"crypto/x509"
	"maps"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestTheCertificateForAStoreIsKeptAndRenewedWithTheRest(t *testing.T) {
	roots, servers := newRoots(t), []byte("the servers' CA")
	clients, err := NewAuthority("clients", start)
	must(t, err)
	join := func(current *Credentials, now time.Time) *Credentials {
		credentials := ensure(t, roots, "datastore: {shared: main}", tenanttest.Access(), current, now)
		must(t, credentials.JoinStore(servers, clients, Client("user", 3*time.Hour), roots.SinceRenewal(current.Control, now), now))
		return credentials
	}
	first := join(&Credentials{}, start)
	if len(first.Etcd) > 0 || !bytes.Equal(first.Control[EtcdCA.Cert()], servers) || !trusts(t, clients, first.Control[EtcdClient.Cert()], x509.ExtKeyUsageClientAuth) {
		t.Error("the tenant has certificates for an etcd of its own")
	}
	if want := start.Truncate(time.Second).Add(2 * time.Hour); !first.Due.Equal(want) {
		t.Errorf("due at %v, want %v", first.Due, want)
	}
	later := start.Add(time.Hour)
	if !maps.EqualFunc(join(first, later).Control, first.Control, bytes.Equal) {
		t.Error("something changed at rest")
	}
	stayed := ensure(t, roots, "datastore: {shared: main}", tenanttest.Access(), first, later)
	if !stayed.StayInStore(first.Control) || !maps.EqualFunc(stayed.Control, first.Control, bytes.Equal) || stayed.StayInStore(nil) {
		t.Error("while the store is down, the files do not stay as they were")
	}
	wantNew := func(when string, now time.Time) {
		if bytes.Equal(join(first, now).Control[EtcdClient.Key()], first.Control[EtcdClient.Key()]) {
			t.Errorf("it is kept %s", when)
		}
	}
	wantNew("when due", first.Due)
	files, err := roots.Renew(later)
	must(t, err)
	roots, err = ParseRoots(files)
	must(t, err)
	wantNew("after a renewal", later.Add(time.Minute))
}
