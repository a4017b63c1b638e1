package sharedstore

import (
	"context"
	"sync"
	"time"

	"github.com/kubenest-io/kubenest/internal/datastore"
)

// keeper runs a store's upkeep beside its checks, since a defragmentation takes a while.
type keeper struct {
	interval time.Duration

	// busy is held during a round, and guards the rest.
	busy    sync.Mutex
	history datastore.SharedHistory
	next    error
	// failure is that of the last round that has ended. Only offer touches it.
	failure error
}

// offer starts a round unless one is under way, and returns the failure of the last.
func (k *keeper) offer(ctx context.Context, etcd *datastore.Shared, state datastore.SharedState) error {
	if k.busy.TryLock() {
		k.failure = k.next
		go func() {
			defer k.busy.Unlock()
			k.next = etcd.Maintain(ctx, state, &k.history, k.interval, time.Now())
		}()
	}
	return k.failure
}
