package datastore

import (
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/fixture"
)

func TestOpensADeedOfFormat1AndNoNewer(t *testing.T) {
	store, tenancy := &Shared{}, Tenancy{}
	store.Prefix, tenancy.Namespace, tenancy.Name = "/kubenest/", "team", "t1"
	got, err := parseDeed(fixture.Bytes(t, "testdata/format-1/deed.json"), store.home(tenancy))
	if want := (deed{Format: 1, Owner: "uid-t2", Roots: "sha256:dd9f7f8c", Prefix: "/kubenest/team/t1/uid-t1/", Witness: 17, After: 40}); err != nil || *got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if key := store.deedKey(tenancy); key != "/kubenest/_owners/team/t1" {
		t.Errorf("it is looked for under %s", key)
	}
	if _, err := parseDeed([]byte(`{"format":2,"owner":{}}`), store.home(tenancy)); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("a newer format: got %v", err)
	}
}
