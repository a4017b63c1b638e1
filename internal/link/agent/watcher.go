//go:build linux

package agent

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/link/floater"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const pingInterval = 500 * time.Millisecond

// watcher runs the probe of the latest spec.
type watcher struct {
	changed func()

	probe v1alpha1.LinkProbe
	stop  context.CancelFunc
	lost  *atomic.Bool
}

// follow tells whether the other node is lost. It goes on from what an earlier agent has reported.
func (w *watcher) follow(ctx context.Context, config *v1alpha1.NodeConfig) bool {
	if probe := config.Spec.Probe; probe != w.probe {
		if w.stop != nil {
			w.stop()
		}
		w.probe, w.lost = probe, &atomic.Bool{}
		if address, err := netip.ParseAddr(probe.Address); err == nil {
			w.lost.Store(config.Status.LostInTerm == probe.Term)
			ctx, w.stop = context.WithCancel(ctx)
			go watch(ctx, address, probe, w.lost, w.changed)
		}
	}
	return w.lost != nil && w.lost.Load()
}

func watch(ctx context.Context, address netip.Addr, probe v1alpha1.LinkProbe, lost *atomic.Bool, changed func()) {
	pinger, err := floater.NewPinger(ctx, address)
	for ; err != nil; pinger, err = floater.NewPinger(ctx, address) {
		log.FromContext(ctx).Error(err, "Cannot watch the other node yet", "address", address)
		if !observe.Pause(ctx, repairInterval) {
			return
		}
	}
	defer pinger.Close()
	for count := (tally{LinkProbe: probe, lost: lost.Load()}); ; {
		next := time.Now().Add(pingInterval)
		if now := count.add(pinger.Ping(pingInterval) == nil); lost.Swap(now) != now {
			log.FromContext(ctx).Info("The watched node has changed", "address", address, "lost", now)
			changed()
		}
		if !observe.Pause(ctx, time.Until(next)) || ctx.Err() != nil {
			return
		}
	}
}

// tally judges a node by its latest answers.
type tally struct {
	v1alpha1.LinkProbe
	lost, seen bool
	// against counts the pings in a row that speak against lost.
	against int32
}

func (t *tally) add(answered bool) (lost bool) {
	// A node that has not answered yet may only be slower to start.
	const startFactor = 10
	needed := t.Misses
	switch t.seen = t.seen || answered; {
	case t.lost:
		needed = t.Answers
	case !t.seen:
		needed *= startFactor
	}
	if t.against++; answered != t.lost {
		t.against = 0
	}
	if t.against >= needed {
		t.lost, t.against = !t.lost, 0
	}
	return t.lost
}
