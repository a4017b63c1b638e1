package virtualcluster

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
)

// observers are the sets that watch a running control plane.
type observers struct {
	ctx  context.Context
	wake func(client.ObjectKey)
	sets []interface{ Stop(client.ObjectKey) }
}

// newObserver returns a set whose observation of a tenant ends when its control plane stops.
func newObserver[T any](all *observers) *observe.Set[T] {
	set := observe.NewSet[T](all.ctx, all.wake)
	all.sets = append(all.sets, set)
	return set
}

func (all *observers) stop(key client.ObjectKey) {
	for _, set := range all.sets {
		set.Stop(key)
	}
}
