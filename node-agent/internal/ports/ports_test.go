package ports

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/nstest"
	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheck(t *testing.T) {
	loopback, err := netlink.LinkByName("lo")
	must(t, err)
	must(t, netlink.LinkSetUp(loopback))
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		expect := func(what string, end net.Addr, free bool) {
			t.Helper()
			status, err := Check(t.Context(), &agentapi.PortRequest{Port: end.(*net.TCPAddr).AddrPort().Port()})
			if must(t, err); status.Free != free {
				t.Errorf("%s at %s: free = %t", what, end, status.Free)
			}
		}
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		must(t, err)
		expect("a listener", listener.Addr(), false)
		outgoing, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		must(t, err)
		accepted, err := listener.Accept()
		must(t, err)
		expect("an outgoing connection", outgoing.LocalAddr(), false)

		// The end that closes first lingers, from when it hears the other close.
		must(t, outgoing.(*net.TCPConn).CloseWrite())
		for _, end := range []net.Conn{accepted, outgoing} {
			_, err = io.ReadAll(end)
			must(t, err)
			must(t, end.Close())
		}
		must(t, listener.Close())
		expect("TIME_WAIT", outgoing.LocalAddr(), true)
		expect("a closed listener", listener.Addr(), true)
	}
}

func TestReserveKeepsTheOwnersPorts(t *testing.T) {
	record := filepath.Join(t.TempDir(), "record")
	ownerSets := func(ports string) { must(t, os.WriteFile(reservedPorts, []byte(ports+"\n"), 0o644)) }
	reserve := func(ports, want string) {
		t.Helper()
		wanted, err := agentapi.ParsePorts(ports)
		must(t, err)
		must(t, Reserve(record, wanted))
		present, err := readReserved()
		if must(t, err); agentapi.FormatPorts(present) != want {
			t.Fatalf("reserved are %.200s, want %.200s", agentapi.FormatPorts(present), want)
		}
	}
	ownerSets("8080,33005")
	reserve("33000-33010", "8080,33000-33010")
	reserve("33000,40000", "8080,33000,33005,40000")
	ownerSets("9090")
	reserve("33000,40000", "9090,33000,40000")
	reserve("", "9090")

	var scattered []uint16
	for port := uint16(10000); port < 50000; port += 2 {
		scattered = append(scattered, port)
	}
	reserve(agentapi.FormatPorts(scattered), "9090,"+agentapi.FormatPorts(scattered))
	reserve("", "9090")

	must(t, durable.Save(record, recordVersion, additions{Boot: "an earlier one", Ports: "9090"}))
	reserve("9090-9091", "9090-9091")
	reserve("", "9090")
}
