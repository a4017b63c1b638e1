package cloudsim

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"
)

// DataPlane forwards traffic as its listeners say.
type DataPlane struct {
	network Network
	speedup time.Duration
	off     bool

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	frontends map[frontendKey]*frontend
	err       error
}

type frontendKey struct {
	protocol Protocol
	address  netip.AddrPort
}

func newDataPlane(network Network, options Options) *DataPlane {
	d := &DataPlane{
		network:   network,
		speedup:   time.Duration(max(options.Speedup, 1)),
		off:       options.NoTraffic,
		frontends: map[frontendKey]*frontend{},
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d
}

// Off reports whether Update does nothing, so that a cloud need not work out its listeners.
func (d *DataPlane) Off() bool { return d.off }

// Update replaces all listeners. One that stays keeps its flows, even those to a backend that has gone, and the health
// of the backends that stay. One that goes takes its flows with it. Update waits for no traffic and no Admit, so a
// cloud may call it under its own lock.
//
// A port that this machine will not open is no fault of the cloud's client: it is reported by Err, and tried again by
// the next Update.
func (d *DataPlane) Update(listeners []Listener) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.off || d.ctx.Err() != nil {
		return
	}
	gone := d.frontends
	d.frontends, d.err = make(map[frontendKey]*frontend, len(listeners)), nil
	for _, listener := range listeners {
		key := frontendKey{listener.Protocol, listener.Frontend}
		if f, stays := gone[key]; stays {
			delete(gone, key)
			f.configure(listener)
			d.frontends[key] = f
		} else if f, err := d.open(listener); err == nil {
			d.frontends[key] = f
		} else if !errors.Is(err, errors.ErrUnsupported) {
			d.err = errors.Join(d.err, fmt.Errorf("opening a frontend: %w", err))
		}
	}
	for _, f := range gone {
		f.close()
	}
}

// Err tells which listeners of the last Update could not be opened.
func (d *DataPlane) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

// Health returns the health of a listener's backends. One that is absent reads as HealthUnknown.
func (d *DataPlane) Health(protocol Protocol, address netip.AddrPort) map[netip.AddrPort]Health {
	d.mu.Lock()
	defer d.mu.Unlock()
	if f, ok := d.frontends[frontendKey{protocol, address}]; ok {
		return f.health()
	}
	return nil
}

func (d *DataPlane) close() {
	d.mu.Lock()
	d.cancel()
	for _, f := range d.frontends {
		f.close()
	}
	clear(d.frontends)
	d.mu.Unlock()
	d.running.Wait()
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
