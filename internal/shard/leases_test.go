package shard

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/observe"
)

func TestAShardRunsWhileItsLeaseIsSeenToChange(t *testing.T) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "operator-east"}}
	host := fake.NewClientBuilder().WithObjects(lease).Build()
	synctest.Test(t, func(t *testing.T) {
		leases := NewLeases(t.Context(), Set{MainLease: client.ObjectKey{Namespace: "system", Name: "operator"}}, host, func(string) {})
		after := func(wait time.Duration, want bool, wantErr error) {
			t.Helper()
			time.Sleep(wait + time.Millisecond)
			if runs, err := leases.Runs("east"); runs != want || !errors.Is(err, wantErr) {
				t.Fatalf("got %t, %v; want %t, %v", runs, err, want, wantErr)
			}
		}
		// Its clock is far behind.
		renew := func() {
			lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now().Add(-time.Hour)}
			if err := host.Update(t.Context(), lease); err != nil {
				t.Fatal(err)
			}
		}
		after(0, false, observe.ErrPending)
		after(silence/2, false, observe.ErrPending)
		renew()
		after(pollInterval, true, nil)
		after(silence-pollInterval, true, nil)
		after(2*pollInterval, false, nil)
		renew()
		after(pollInterval, true, nil)
		if err := host.Delete(t.Context(), lease); err != nil {
			t.Fatal(err)
		}
		after(pollInterval, false, nil)
	})
}
