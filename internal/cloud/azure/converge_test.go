package azure

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestASlowOperationThatSupersededOursIsNotSupersededInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type state = armnetwork.ProvisioningState
		var busyUntil time.Time
		writes := 0
		s := &store[state]{
			state: func(value *state) *state { return value },
			get: func(context.Context) (*state, error) {
				if time.Now().Before(busyUntil) {
					return new(armnetwork.ProvisioningStateUpdating), nil
				}
				return new(armnetwork.ProvisioningStateSucceeded), nil
			},
			// Each write is superseded by one that takes a minute and carries its change along.
			put: func(context.Context, *state, *state) (*state, error) {
				writes, busyUntil = writes+1, time.Now().Add(time.Minute)
				return nil, &apiError{code: "Canceled"}
			},
		}
		r := s.converge(t.Context(), func(r revision[state]) (*state, sets.Set[mark]) {
			if writes > 0 {
				return r.current, nil
			}
			return r.current, sets.New(upkeep)
		})
		if r.err != nil || len(r.failed) > 0 || writes != 1 {
			t.Errorf("got %+v after %d writes, want success after one", r, writes)
		}
	})
}
