package balancer

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/nstest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

const a, b, c = "127.0.0.2:6443", "127.0.0.3:6443", "[::1]:6443"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// balance returns the path of the balancer's record.
func balance(t *testing.T, servers ...string) string {
	t.Helper()
	loopback, err := netlink.LinkByName("lo")
	must(t, err)
	must(t, netlink.LinkSetUp(loopback))
	record := filepath.Join(t.TempDir(), "servers")
	must(t, save(record, servers))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", agentapi.BalancerAddress)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go Serve(t.Context(), listener, record)
	return record
}

// serve answers every byte with name. Without a name it hangs up.
func serve(t *testing.T, address, name string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go func() {
				defer connection.Close()
				for _, err := connection.Read([]byte{0}); err == nil && name != ""; _, err = connection.Read([]byte{0}) {
					_, _ = io.WriteString(connection, name)
				}
			}()
		}
	}()
}

func connect(t *testing.T) net.Conn {
	t.Helper()
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", agentapi.BalancerAddress)
	must(t, err)
	t.Cleanup(func() { connection.Close() })
	must(t, connection.SetDeadline(time.Now().Add(time.Minute)))
	return connection
}

const closed = "closed"

func hear(t *testing.T, connection net.Conn, want string) {
	t.Helper()
	answer := []byte{0}
	if _, err := connection.Read(answer); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection hangs, want %s", want)
	} else if err != nil {
		answer = []byte(closed)
	}
	if string(answer) != want {
		t.Fatalf("got %s, want %s", answer, want)
	}
}

func ask(t *testing.T, connection net.Conn, want string) net.Conn {
	t.Helper()
	_, _ = connection.Write([]byte{0}) // A closed connection shows in the answer.
	hear(t, connection, want)
	return connection
}

// cutPower drops every packet to 127.0.0.2.
func cutPower(t *testing.T) {
	t.Helper()
	conn := &nftables.Conn{}
	table := conn.AddTable(&nftables.Table{Name: "power", Family: nftables.TableFamilyIPv4})
	chain := conn.AddChain(&nftables.Chain{Name: "input", Table: table, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter})
	conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: 16, Len: 4},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{127, 0, 0, 2}},
		&expr.Verdict{Kind: expr.VerdictDrop},
	}})
	must(t, conn.Flush())
	t.Cleanup(func() {
		conn.DelTable(table)
		must(t, conn.Flush())
	})
}

func TestAServerThatLosesPowerIsLeft(t *testing.T) {
	balance(t, a, b)
	serve(t, a, "a")
	serve(t, b, "b")
	idle, busy := ask(t, connect(t), "a"), ask(t, connect(t), "a")
	cutPower(t)
	ask(t, connect(t), "b")
	ask(t, busy, closed)
	hear(t, idle, closed)
}

func TestServersThatRefuseOrSayNothingArePassedOver(t *testing.T) {
	balance(t, a, b, c)
	ask(t, connect(t), closed)
	serve(t, b, "")
	serve(t, c, "c")
	ask(t, connect(t), closed)
	ask(t, connect(t), "c")
}

func TestNewServersKeepConnections(t *testing.T) {
	record := balance(t, a, b)
	serve(t, a, "a")
	serve(t, c, "c")
	old := ask(t, connect(t), "a")
	must(t, save(record, []string{c, b}))
	ask(t, connect(t), "c")
	ask(t, old, "a")

	must(t, os.WriteFile(record, []byte("damaged"), 0o600))
	ask(t, connect(t), "c")
}
