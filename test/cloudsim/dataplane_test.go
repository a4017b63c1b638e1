package cloudsim

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

func TestFlowsFollowWeights(t *testing.T) {
	eachProtocol(t, Options{}, func(_ *testing.T, r *rig, protocol Protocol) {
		r.balance(Listener{Protocol: protocol}, r.backend("drained", 0), r.backend("a", 2), r.backend("b", 1))
		r.want(protocol, "a", "b", "a", "a", "b", "a")
	})
}

func TestAFlowOutlivesItsBackendsMembershipButNotItsListener(t *testing.T) {
	eachProtocol(t, Options{}, func(t *testing.T, r *rig, protocol Protocol) {
		r.balance(Listener{Protocol: protocol}, r.backend("old", 1))
		flow := r.flow(protocol)
		first := ask(flow, patience)
		r.balance(Listener{Protocol: protocol}, r.backend("new", 1))
		if second := ask(flow, patience); first != "old" || second != "old" {
			t.Errorf("the flow was answered by %q and then %q", first, second)
		}
		r.want(protocol, "new")
		r.DataPlane().Update(nil)
		eventually(t, "the flow ends", func() bool { return ask(flow, time.Second) == "" })
		r.wantNoAnswer(protocol)
	})
}

func TestAdmitSeesClientAndBackend(t *testing.T) {
	eachProtocol(t, Options{}, func(_ *testing.T, r *rig, protocol Protocol) {
		a, friend := r.backend("a", 1), r.loopback.Outsider(2)
		r.balance(Listener{Protocol: protocol, Admit: func(client, backend netip.AddrPort) bool {
			return client.Addr() == friend && backend == a.Address
		}}, a)
		r.wantNoAnswer(protocol)
		r.client = friend
		r.want(protocol, "a")
	})
}

func TestABackendCannotReachItself(t *testing.T) {
	eachProtocol(t, Options{}, func(_ *testing.T, r *rig, protocol Protocol) {
		self, other := r.backend("self", 1), r.backend("other", 1)
		r.client = self.Address.Addr()
		r.balance(Listener{Protocol: protocol}, self)
		r.want(protocol, "self")
		r.balance(Listener{Protocol: protocol, NoHairpin: true}, self, other)
		r.wantNoAnswer(protocol)
		r.want(protocol, "other")
	})
}

func TestAClientSticksWhileItsBackendIsEligibleAndItsTimeLasts(t *testing.T) {
	eachProtocol(t, Options{Speedup: 100}, func(_ *testing.T, r *rig, protocol Protocol) {
		a, b, sticky := r.backend("a", 1), r.backend("b", 1), Listener{Protocol: protocol, Stickiness: 100 * time.Hour}
		r.balance(sticky, a, b)
		r.want(protocol, "a", "a", "a")
		r.client = r.loopback.Outsider(2)
		r.want(protocol, "b", "b")
		r.balance(sticky, a, Backend{Address: b.Address})
		r.want(protocol, "a")

		sticky.Stickiness = time.Second
		r.balance(sticky, a, b)
		for _, name := range []string{"a", "a", "b"} {
			r.want(protocol, name)
			time.Sleep(20 * time.Millisecond)
		}
	})
}

func TestAnIdleFlowIsForgotten(t *testing.T) {
	eachProtocol(t, Options{Speedup: 3600}, func(t *testing.T, r *rig, protocol Protocol) {
		r.balance(Listener{Protocol: protocol, IdleTimeout: 4 * time.Minute}, r.backend("a", 1), r.backend("b", 1))
		flow, err := r.connect(protocol)
		if protocol == TCP {
			if err == nil {
				must(t, flow.SetDeadline(time.Now().Add(patience)))
				_, err = flow.Read(make([]byte, 1))
			}
			if !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("the flow ended with %v, want a reset", err)
			}
			return
		}
		must(t, err)
		eventually(t, "the client's port is balanced anew", func() bool {
			time.Sleep(200 * time.Millisecond)
			return ask(flow, time.Second) == "b"
		})
	})
}

func TestTrafficKeepsAFlowPastTheIdleTimeout(t *testing.T) {
	const timeout = 3 * time.Second
	eachProtocol(t, Options{}, func(t *testing.T, r *rig, protocol Protocol) {
		r.balance(Listener{Protocol: protocol, IdleTimeout: timeout}, r.backend("a", 1), r.backend("b", 1))
		flow := r.flow(protocol)
		for start := time.Now(); time.Since(start) < timeout+200*time.Millisecond; time.Sleep(20 * time.Millisecond) {
			if got := ask(flow, patience); got != "a" {
				t.Fatalf("after %s the flow was answered by %q", time.Since(start), got)
			}
		}
	})
}

func TestAHalfClosedConnectionStillGetsItsAnswer(t *testing.T) {
	t.Parallel()
	r, sent := newRig(t, Options{}), bytes.Repeat([]byte("0123456789"), 100_000)
	backend := r.newBackend()
	socket := r.listen(backend)
	go func() {
		if conn, err := socket.Accept(); err == nil {
			defer conn.Close()
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
		}
	}()
	r.balance(Listener{Protocol: TCP}, backend)
	flow := r.flow(TCP).(*net.TCPConn)
	must(t, flow.SetDeadline(time.Now().Add(patience)))
	_, err := flow.Write(sent)
	must(t, errors.Join(err, flow.CloseWrite()))
	if got, err := io.ReadAll(flow); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes back: %v", len(got), len(sent), err)
	}
}

func TestTLSEndsAtTheBalancer(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	certificate, err := r.Certificate("shop.example")
	must(t, err)
	r.balance(Listener{Protocol: TCP, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}}, r.backend("plain", 1))
	if got := ask(tls.Client(r.flow(TCP), &tls.Config{ServerName: "shop.example", RootCAs: r.authority.pool()}), patience); got != "plain" {
		t.Errorf("got %q", got)
	}
}

func TestNoTrafficOpensAndChecksNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{NoTraffic: true})
	r.balance(Listener{Protocol: TCP}, r.backend("a", 1))
	if _, err := r.connect(TCP); !errors.Is(err, syscall.ECONNREFUSED) || r.DataPlane().Health(TCP, r.frontend) != nil {
		t.Errorf("connecting gave %v, and health is %v", err, r.DataPlane().Health(TCP, r.frontend))
	}
}

func TestABusyPortIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	squatter := r.listen(Backend{Address: r.frontend})
	listeners := []Listener{
		{Protocol: TCP, Frontend: r.frontend, Backends: []Backend{r.backend("a", 1)}},
		{Protocol: TCP, Frontend: netip.AddrPortFrom(r.loopback.Ranges().IPv6.Public.Addr().Next(), 80)},
	}
	r.DataPlane().Update(listeners)
	if err := r.DataPlane().Err(); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("got %v", err)
	}
	must(t, squatter.Close())
	r.DataPlane().Update(listeners)
	must(t, r.DataPlane().Err())
	r.want(TCP, "a")
}
