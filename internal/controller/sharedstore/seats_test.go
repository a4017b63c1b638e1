package sharedstore_test

import (
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubenest-io/kubenest/internal/datastore"
)

func TestWhatAClusterFindsUnderItsName(t *testing.T) {
	ctx, s := t.Context(), startStore(t, 1)
	// settle returns a cluster with data, and one of the same name and roots.
	settle := func(t *testing.T, name string) (first, heir datastore.Tenancy, prefix string) {
		first = tenancy("a", name, name+"-1")
		s.wantSeat(t, first, datastore.SeatEmpty)
		etcd, prefix := s.join(t, first)
		must(etcd.Put(ctx, prefix+witness, "x"))(t)
		s.wantSeat(t, first, datastore.SeatFilled)
		heir = first
		heir.UID, first.Formed = name+"-2", true
		return first, heir, prefix
	}

	remake := func(t *testing.T, prefix string) {
		must(s.Admin.Delete(ctx, prefix, clientv3.WithPrefix()))(t)
		must(s.Admin.Put(ctx, prefix+witness, "anew"))(t)
	}

	t.Run("a prefix that its API server has refilled since the last look", func(t *testing.T) {
		first, _, prefix := settle(t, "refilled")
		restoring := first
		restoring.Restoring = true
		// Neither an edit nor a restore that is called off changes what counts as the data.
		must(s.Admin.Put(ctx, prefix+witness, "edited"))(t)
		s.wantSeat(t, restoring, datastore.SeatEmpty)
		s.wantSeat(t, first, datastore.SeatFilled)
		remake(t, prefix)
		s.wantSeat(t, first, datastore.SeatLost)
		s.wantSeat(t, restoring, datastore.SeatEmpty)
		s.wantSeat(t, first, datastore.SeatLost)
		s.wantSeat(t, restoring, datastore.SeatEmpty)
		remake(t, prefix)
		s.wantSeat(t, restoring, datastore.SeatEmpty)
		s.wantSeat(t, first, datastore.SeatFilled)
	})
	t.Run("retained data goes to the same roots alone", func(t *testing.T) {
		first, heir, prefix := settle(t, "retained")
		first.Roots, heir.Roots = "rotated", "rotated"
		check(t, s.Leave(ctx, first, true))
		stranger := tenancy("a", "retained", "stranger")
		s.wantSeat(t, stranger, datastore.SeatLeftover)
		check(t, s.Leave(ctx, stranger, false))
		if seat := s.wantSeat(t, heir, datastore.SeatFilled); seat.Prefix != prefix {
			t.Errorf("got %s, want %s", seat.Prefix, prefix)
		}
		check(t, s.Leave(ctx, heir, false))
		if left := contents(t, s.Admin); strings.Contains(left, "retained") {
			t.Errorf("the store still has %s", left)
		}
	})
	t.Run("retained data that an admin has removed", func(t *testing.T) {
		first, heir, prefix := settle(t, "removed")
		check(t, s.Leave(ctx, first, true))
		stranger := tenancy("a", "removed", "stranger")
		must(s.Admin.Delete(ctx, s.wantSeat(t, stranger, datastore.SeatLeftover).Prefix, clientv3.WithPrefix()))(t)
		s.wantSeat(t, heir, datastore.SeatLost)
		if seat := s.wantSeat(t, stranger, datastore.SeatEmpty); seat.Prefix == prefix {
			t.Errorf("a stranger got the earlier prefix %s", prefix)
		}
	})
	t.Run("another holder, even with the same roots", func(t *testing.T) {
		first, heir, _ := settle(t, "held")
		holder := s.wantSeat(t, heir, datastore.SeatTaken).Holder
		check(t, s.Leave(ctx, heir, false))
		s.wantSeat(t, first, datastore.SeatFilled)
		must(s.Admin.UserDelete(ctx, holder))(t)
		s.wantSeat(t, heir, datastore.SeatFilled)
		s.join(t, heir)
		s.wantSeat(t, first, datastore.SeatTaken)
	})
	t.Run("keys that nobody owns", func(t *testing.T) {
		must(s.Admin.Put(ctx, "/kubenest/a/stray/x/"+witness, "x"))(t)
		s.wantSeat(t, tenancy("a", "stray", "stray-1"), datastore.SeatLeftover)
	})
	t.Run("an emptied prefix", func(t *testing.T) {
		first, _, prefix := settle(t, "emptied")
		must(s.Admin.Delete(ctx, prefix, clientv3.WithPrefix()))(t)
		s.wantSeat(t, first, datastore.SeatLost)
		first.Formed = false
		s.wantSeat(t, first, datastore.SeatLost)
		first.Restoring = true
		s.wantSeat(t, first, datastore.SeatEmpty)
	})
	t.Run("what an API server wrote into a wiped etcd is no data", func(t *testing.T) {
		first, _, prefix := settle(t, "wiped")
		must(s.Admin.Delete(ctx, "/kubenest/_owners/a/wiped"))(t)
		s.wantSeat(t, first, datastore.SeatLost)
		restoring := first
		restoring.Restoring = true
		s.wantSeat(t, restoring, datastore.SeatEmpty)
		s.wantSeat(t, first, datastore.SeatLost)
		remake(t, prefix)
		s.wantSeat(t, first, datastore.SeatFilled)
	})
	t.Run("a record that cannot be read", func(t *testing.T) {
		for _, record := range []string{"{", `{"format":2,"prefix":"/kubenest/a/odd/x/"}`, `{"format":1,"prefix":"/kubenest/"}`} {
			must(s.Admin.Put(ctx, "/kubenest/_owners/a/odd", record))(t)
			if seat, err := s.Claim(ctx, tenancy("a", "odd", "odd-1")); err == nil {
				t.Errorf("%s: got %+v", record, seat)
			}
		}
	})
}
