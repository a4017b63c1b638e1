package cloudsim

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, patience, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// rig is a Core on loopback, with one frontend and one client.
type rig struct {
	*Core
	t        *testing.T
	loopback *Loopback
	frontend netip.AddrPort
	client   netip.Addr
}

func newRig(t *testing.T, options Options) *rig {
	core, err := NewCore(options)
	must(t, err)
	t.Cleanup(func() { must(t, core.Close()) })
	loopback := core.Network().(*Loopback)
	address, err := Allocate(loopback, loopback.Ranges().IPv4.Public)
	must(t, err)
	return &rig{Core: core, t: t, loopback: loopback, frontend: netip.AddrPortFrom(address, 18080), client: loopback.Outsider(1)}
}

func eachProtocol(t *testing.T, options Options, test func(*testing.T, *rig, Protocol)) {
	t.Parallel()
	for _, protocol := range []Protocol{TCP, UDP} {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, options), protocol)
		})
	}
}

// balance makes a listener the only one, on the rig's frontend.
func (r *rig) balance(listener Listener, backends ...Backend) {
	listener.Frontend, listener.Backends = r.frontend, backends
	r.DataPlane().Update([]Listener{listener})
	must(r.t, r.DataPlane().Err())
}

func (r *rig) newBackend() Backend {
	return Backend{Address: netip.AddrPortFrom(r.loopback.NewHost(), 18081), Weight: 1}
}

func (r *rig) listen(backend Backend) net.Listener {
	socket, err := r.loopback.ListenTCP(r.t.Context(), backend.Address)
	must(r.t, err)
	r.t.Cleanup(func() { socket.Close() })
	return socket
}

// serve answers each message, over TCP and UDP, with a name.
func (r *rig) serve(backend Backend, name string) (stop func()) {
	stream := r.listen(backend)
	packets, err := r.loopback.ListenUDP(r.t.Context(), backend.Address)
	must(r.t, err)
	stop = func() { stream.Close(); packets.Close() }
	r.t.Cleanup(stop)
	go func() {
		for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
			go func() {
				defer conn.Close()
				buffer := make([]byte, 100)
				for _, err := conn.Read(buffer); err == nil; _, err = conn.Read(buffer) {
					fmt.Fprint(conn, name)
				}
			}()
		}
	}()
	go func() {
		buffer := make([]byte, 100)
		for _, client, err := packets.ReadFrom(buffer); err == nil; _, client, err = packets.ReadFrom(buffer) {
			_, _ = packets.WriteTo([]byte(name), client)
		}
	}()
	return stop
}

func (r *rig) backend(name string, weight int) Backend {
	backend := r.newBackend()
	backend.Weight = weight
	r.serve(backend, name)
	return backend
}

// connect keeps the client's port taken until the test ends, so that each call makes a new flow.
func (r *rig) connect(protocol Protocol) (net.Conn, error) {
	conn, err := protocol.Dialer(r.client).DialContext(r.t.Context(), string(protocol), r.frontend.String())
	if err == nil {
		r.t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

func (r *rig) flow(protocol Protocol) net.Conn {
	r.t.Helper()
	conn, err := r.connect(protocol)
	must(r.t, err)
	return conn
}

// ask returns the answer to a message, or "" if there is none.
func ask(conn net.Conn, wait time.Duration) string {
	_ = conn.SetDeadline(time.Now().Add(wait))
	fmt.Fprint(conn, "?")
	answer := make([]byte, 100)
	n, _ := conn.Read(answer)
	return string(answer[:n])
}

// want opens a flow for each name, which must answer it.
func (r *rig) want(protocol Protocol, names ...string) {
	r.t.Helper()
	for i, name := range names {
		if got := ask(r.flow(protocol), patience); got != name {
			r.t.Errorf("flow %d from %s was answered by %q, want %q", i, r.client, got, name)
		}
	}
}

func (r *rig) wantNoAnswer(protocol Protocol) {
	r.t.Helper()
	wait := patience // TCP is reset.
	if protocol == UDP {
		wait = 200 * time.Millisecond
	}
	if conn, err := r.connect(protocol); err == nil {
		if got := ask(conn, wait); got != "" {
			r.t.Errorf("%s was answered by %q", r.client, got)
		}
	}
}

func (r *rig) health(protocol Protocol, backend Backend) Health {
	return r.DataPlane().Health(protocol, r.frontend)[backend.Address]
}

func (r *rig) awaitHealth(protocol Protocol, backend Backend, want Health) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(backend.Address, " is ", want), func() bool { return r.health(protocol, backend) == want })
}
