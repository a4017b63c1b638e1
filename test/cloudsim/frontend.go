package cloudsim

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"sync"
	"time"
)

// dialTimeout bounds the wait for a backend that drops packets.
const dialTimeout = 10 * time.Second

// frontend is an open Listener.
type frontend struct {
	plane  *DataPlane
	ctx    context.Context
	cancel context.CancelFunc
	socket io.Closer

	mu       sync.Mutex
	listener Listener
	members  map[netip.AddrPort]*member
	sticky   map[netip.Addr]affinity
}

// member is what a frontend knows of a backend.
type member struct {
	health     Health
	stopChecks context.CancelFunc
	// credit grows by the weight at each choice, and is spent on being chosen.
	credit int
}

type affinity struct {
	backend netip.AddrPort
	until   time.Time
}

func (d *DataPlane) open(listener Listener) (*frontend, error) {
	f := &frontend{plane: d, sticky: map[netip.Addr]affinity{}}
	var serve func()
	switch listener.Protocol {
	case TCP:
		socket, err := d.network.ListenTCP(d.ctx, listener.Frontend)
		if err != nil {
			return nil, err
		}
		f.socket, serve = socket, func() { f.serveTCP(socket) }
	case UDP:
		socket, err := d.network.ListenUDP(d.ctx, listener.Frontend)
		if err != nil {
			return nil, err
		}
		f.socket, serve = socket, func() { f.serveUDP(socket) }
	default:
		return nil, fmt.Errorf("%s has the protocol %q, which is neither %q nor %q", listener.Frontend, listener.Protocol, TCP, UDP)
	}
	f.ctx, f.cancel = context.WithCancel(d.ctx)
	f.configure(listener)
	d.running.Go(serve)
	return f, nil
}

func (f *frontend) close() {
	f.cancel()
	_ = f.socket.Close()
}

func (f *frontend) configure(listener Listener) {
	f.mu.Lock()
	defer f.mu.Unlock()
	sameCheck := reflect.DeepEqual(f.listener.Check, listener.Check)
	gone := f.members
	f.listener, f.members = listener, make(map[netip.AddrPort]*member, len(listener.Backends))
	for _, backend := range listener.Backends {
		if f.members[backend.Address] != nil {
			continue
		}
		m, stays := gone[backend.Address]
		if !stays {
			m = &member{stopChecks: func() {}}
		}
		if !stays || !sameCheck {
			f.restartChecks(m, backend.Address)
		}
		delete(gone, backend.Address)
		f.members[backend.Address] = m
	}
	for _, m := range gone {
		m.stopChecks()
	}
	maps.DeleteFunc(f.sticky, func(_ netip.Addr, a affinity) bool {
		return listener.Stickiness == 0 || time.Now().After(a.until)
	})
}

func (f *frontend) health() map[netip.AddrPort]Health {
	f.mu.Lock()
	defer f.mu.Unlock()
	health := make(map[netip.AddrPort]Health, len(f.members))
	for address, m := range f.members {
		health[address] = m.health
	}
	return health
}

// route chooses the backend of a new flow, and returns the listener as it is now. It reports whether the flow may pass.
func (f *frontend) route(from net.Addr) (Listener, netip.AddrPort, bool) {
	client, err := netip.ParseAddrPort(from.String())
	if err != nil {
		return Listener{}, netip.AddrPort{}, false
	}
	f.mu.Lock()
	listener, backend := f.listener, f.choose(client.Addr())
	f.mu.Unlock()

	hairpin := listener.NoHairpin && client.Addr() == backend.Addr()
	return listener, backend, backend.IsValid() && !hairpin && (listener.Admit == nil || listener.Admit(client, backend))
}

// choose is a smooth weighted round robin, which is exact over any run of flows as long as the sum of the weights.
func (f *frontend) choose(client netip.Addr) netip.AddrPort {
	var eligible []Backend
	for _, backend := range f.listener.Backends {
		if backend.Weight > 0 && (f.listener.Check.Kind == CheckNone || f.members[backend.Address].health == Healthy) {
			if last := f.sticky[client]; last.backend == backend.Address && time.Now().Before(last.until) {
				return f.remember(client, backend.Address)
			}
			eligible = append(eligible, backend)
		}
	}
	if len(eligible) == 0 {
		return netip.AddrPort{}
	}
	best, total := eligible[0].Address, 0
	for _, backend := range eligible {
		f.members[backend.Address].credit += backend.Weight
		total += backend.Weight
		if f.members[backend.Address].credit > f.members[best].credit {
			best = backend.Address
		}
	}
	f.members[best].credit -= total
	return f.remember(client, best)
}

func (f *frontend) remember(client netip.Addr, backend netip.AddrPort) netip.AddrPort {
	if f.listener.Stickiness > 0 {
		f.sticky[client] = affinity{backend, time.Now().Add(f.listener.Stickiness / f.plane.speedup)}
	}
	return backend
}

func (f *frontend) dial(listener Listener, backend netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(f.ctx, dialTimeout)
	defer cancel()
	return f.plane.network.Dial(ctx, Flow{Protocol: listener.Protocol, Frontend: listener.Frontend, Backend: backend, Floating: listener.Floating})
}

// flowContext returns a context that ends with the frontend, or when touch has not been called for the idle timeout.
func (f *frontend) flowContext(listener Listener) (ctx context.Context, touch func(), cancel context.CancelFunc) {
	ctx, cancel = context.WithCancel(f.ctx)
	if listener.IdleTimeout == 0 {
		return ctx, func() {}, cancel
	}
	timeout := listener.IdleTimeout / f.plane.speedup
	timer := time.AfterFunc(timeout, cancel)
	context.AfterFunc(ctx, func() { timer.Stop() })
	return ctx, func() { timer.Reset(timeout) }, cancel
}
