package cloudcost

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/clouds"
)

const (
	patience = 2 * time.Minute
	// quiet is how long the driver must have been idle, so that a late pass counts towards the work that caused it.
	quiet = 250 * time.Millisecond
)

// view is enough of what a driver is told about a Service to tell each step of a measurement from the one before.
type view struct {
	port, pods, nodes int
	local             bool
}

// watcher stands between the controller and the driver. It tells when work has ended, and asks for resyncs.
type watcher struct {
	cloud.Driver
	resyncs   chan struct{}
	instances map[string]cloud.Instance

	mu sync.Mutex
	// served is what each Service's balancer was last brought up to date with.
	served    map[string]view
	pruned    bool
	busy      int
	idleSince time.Time
	err       error
}

func newWatcher(machines []cloud.Machine) *watcher {
	w := &watcher{resyncs: make(chan struct{}), served: map[string]view{}, instances: map[string]cloud.Instance{}}
	for _, machine := range machines {
		w.instances[machine.Name] = cloud.Instance{ProviderID: machine.ProviderID}
	}
	return w
}

func (w *watcher) open(config cloud.Config) (driver cloud.Driver, err error) {
	w.Driver, err = clouds.Open(config)
	return w, err
}

func (w *watcher) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *watcher) working() (done func()) {
	w.locked(func() { w.busy++ })
	return func() { w.locked(func() { w.busy, w.idleSince = w.busy-1, time.Now() }) }
}

func (w *watcher) resync(ctx context.Context) error {
	w.locked(func() {
		clear(w.served)
		w.pruned = false
	})
	select {
	case w.resyncs <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *watcher) Balance(ctx context.Context, services []cloud.Service, nodes []cloud.Node, report func(types.UID, cloud.Outcome)) {
	defer w.working()()
	byUID := map[types.UID]cloud.Service{}
	for _, s := range services {
		byUID[s.UID] = s
	}
	w.Driver.Balance(ctx, services, nodes, func(uid types.UID, outcome cloud.Outcome) {
		w.locked(func() {
			switch s := byUID[uid]; {
			case outcome.Err != nil:
				w.err = outcome.Err
			case s.Remove:
				delete(w.served, s.Name)
			case len(outcome.Ingress) > 0:
				w.served[s.Name] = view{int(s.Spec.Ports[0].Port), len(s.Endpoints), len(nodes), s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal}
			}
		})
		report(uid, outcome)
	})
}

func (w *watcher) Prune(ctx context.Context, keep sets.Set[types.UID]) error {
	defer w.working()()
	err := w.Driver.Prune(ctx, keep)
	w.locked(func() { w.pruned, w.err = true, errors.Join(w.err, err) })
	return err
}

func (w *watcher) Evict(ctx context.Context, machines []cloud.Machine) error {
	defer w.working()()
	return w.Driver.Evict(ctx, machines)
}

// Instances is asked for the regular refresh of Nodes' addresses. That has a timer of its own, and would fall into one
// measurement or another by chance, so it is kept from the cloud.
func (w *watcher) Instances(context.Context, []cloud.Machine) (map[string]cloud.Instance, error) {
	return w.instances, nil
}

// await returns the time at which the driver had served these views and nothing else was left to do.
func (w *watcher) await(ctx context.Context, want map[string]view) (end time.Time, err error) {
	err = w.until(ctx, func() bool {
		end = w.idleSince
		return w.pruned && w.busy == 0 && maps.Equal(w.served, want) && time.Since(end) > quiet
	})
	if err != nil {
		w.locked(func() { err = fmt.Errorf("%w; it has served %+v, and should serve %+v", err, w.served, want) })
	}
	return end, err
}

// until fails at the driver's first error, since a figure that includes retries would mislead.
func (w *watcher) until(ctx context.Context, holds func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(context.Context) (done bool, err error) {
		w.locked(func() { done, err = holds(), w.err })
		return done, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the controller: %w", errors.Join(err, context.Cause(ctx)))
	}
	return nil
}
