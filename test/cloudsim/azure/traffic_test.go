package azure_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// patience bounds waits that end at once when all is well.
const patience = 30 * time.Second

// addServer adds a machine that answers each byte, on TCP at both ports and on UDP at the backend port, with its
// one-letter name: in lower case at the backend port, in upper case at the frontend's.
func (a *account) addServer(name byte) netip.Addr {
	addr := a.loopback.NewHost()
	a.AddMachine(cloudsim.Machine{Name: string(name), Addresses: []netip.Addr{addr}})
	for port, answer := range map[uint16]byte{backPort: name, frontPort: name - 'a' + 'A'} {
		listener := a.listen(addr, port)
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				go answerEachByte(conn, answer)
			}
		}()
	}
	socket := must(new(net.ListenConfig).ListenPacket(a.ctx, "udp", netip.AddrPortFrom(addr, backPort).String()))(a.t)
	a.t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for {
			_, from, err := socket.ReadFrom(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = socket.WriteTo([]byte{name}, from)
		}
	}()
	return addr
}

func (a *account) listen(addr netip.Addr, port uint16) net.Listener {
	listener := must(new(net.ListenConfig).Listen(a.ctx, "tcp", netip.AddrPortFrom(addr, port).String()))(a.t)
	a.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func answerEachByte(conn net.Conn, answer byte) {
	defer conn.Close()
	for {
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			return
		}
		_, _ = conn.Write([]byte{answer})
	}
}

func (a *account) dial(protocol cloudsim.Protocol, from, frontend netip.Addr) (net.Conn, error) {
	conn, err := protocol.Dialer(from).DialContext(a.ctx, string(protocol), netip.AddrPortFrom(frontend, frontPort).String())
	if err != nil {
		return nil, err
	}
	a.t.Cleanup(func() { _ = conn.Close() })
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

// exchange returns the answer to one byte, or "-".
func exchange(conn net.Conn) string {
	answer := []byte{'-'}
	if _, err := conn.Write([]byte{'?'}); err == nil {
		_, _ = conn.Read(answer)
	}
	return string(answer)
}

// ask opens a TCP flow, and returns who answered or "-".
func (a *account) ask(from, frontend netip.Addr) string {
	conn, err := a.dial(cloudsim.TCP, from, frontend)
	if err != nil {
		return "-"
	}
	defer conn.Close()
	return exchange(conn)
}

// answers lists, in order of name, who answers four flows.
func (a *account) answers(from, frontend netip.Addr) string {
	counts := map[string]int{}
	for range 4 {
		counts[a.ask(from, frontend)]++
	}
	return fmt.Sprint(counts)
}

func (a *account) awaitAnswer(from, frontend netip.Addr, want string) {
	a.t.Helper()
	for deadline := time.Now().Add(patience); a.ask(from, frontend) != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			a.t.Fatalf("%s never answered with %q", frontend, want)
		}
	}
}

func awaitEnd(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the flow was not ended")
	}
}
