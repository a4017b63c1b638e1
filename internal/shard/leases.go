package shard

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
)

const (
	pollInterval = 2 * time.Second
	// silence is well over the 15 s after which a leader that could not renew its lease has ended.
	silence = 40 * time.Second
)

// Leases follows the leases of the shards that it is asked about.
type Leases struct {
	shards  Set
	live    client.Reader
	running *observe.Set[bool]
}

// NewLeases calls changed with a shard that has started or stopped, until ctx ends.
func NewLeases(ctx context.Context, shards Set, live client.Reader, changed func(shard string)) *Leases {
	return &Leases{shards: shards, live: live, running: observe.NewSet[bool](ctx, func(key client.ObjectKey) { changed(key.Name) })}
}

// Runs tells whether an operator leads the shard, or returns observe.ErrPending. It goes by seeing the lease renewed,
// so that clocks need not agree.
func (l *Leases) Runs(shard string) (bool, error) {
	return l.running.Ensure(client.ObjectKey{Name: shard}, "", func(ctx context.Context, report func(bool)) error {
		var version string
		var reported, running bool
		for first, renewed := true, time.Now(); ; first = false {
			var lease coordinationv1.Lease
			if err := client.IgnoreNotFound(l.live.Get(ctx, l.shards.Lease(shard), &lease)); err != nil {
				return err
			}
			gone, changed := lease.ResourceVersion == "", !first && lease.ResourceVersion != version
			if version = lease.ResourceVersion; changed {
				renewed = time.Now()
			}
			stopped := gone || time.Since(renewed) > silence
			if known := stopped || changed; known && (!reported || running == stopped) {
				reported, running = true, !stopped
				report(running)
			}
			if !observe.Pause(ctx, pollInterval) {
				return nil
			}
		}
	})
}
