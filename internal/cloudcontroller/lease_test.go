package cloudcontroller

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestALostLeaseOnlyPausesTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var away, working atomic.Bool
		client := fake.NewSimpleClientset()
		client.PrependReactor("*", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
			return away.Load(), nil, errors.New("connection refused")
		})
		lock := &resourcelock.LeaseLock{LeaseMeta: metav1.ObjectMeta{Name: "lease"}, Client: client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: "me"}}
		go func() {
			err := whileLeading(t.Context(), lock, func(term context.Context) error {
				working.Store(true)
				<-term.Done()
				working.Store(false)
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		}()
		for _, reachable := range []bool{true, false, true} {
			away.Store(!reachable)
			if time.Sleep(leaseDuration); working.Load() != reachable {
				t.Fatalf("with the API server reachable=%t, working=%t", reachable, working.Load())
			}
		}
	})
}
