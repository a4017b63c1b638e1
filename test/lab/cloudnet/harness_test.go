//go:build linux && lab

package cloudnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

const gatewayRole = "cloudnet-test-gateway"

var (
	layout = network.Layout{Machines: 2, Family: network.Dual}
	stacks = []network.Stack{network.V4, network.V6}
)

// TestMain runs the tests in a new network namespace, wired as a lab's gateway.
func TestMain(m *testing.M) {
	var err error
	if os.Args[0] == gatewayRole {
		if err = layout.CreateBridge(); err == nil {
			os.Exit(m.Run())
		}
	} else {
		err = (&exec.Cmd{
			Path: "/proc/self/exe", Args: append([]string{gatewayRole}, os.Args[1:]...), Stdout: os.Stdout, Stderr: os.Stderr,
			SysProcAttr: &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET},
		}).Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host is a network namespace.
type host struct {
	t         *testing.T
	namespace netns.NsHandle
}

func gateway(t *testing.T) host {
	namespace, err := netns.Get()
	must(t, err)
	t.Cleanup(func() { namespace.Close() })
	return host{t, namespace}
}

func unwired(t *testing.T) host {
	namespace, err := network.NewNamespace()
	must(t, err)
	t.Cleanup(func() { namespace.Close() })
	return host{t, namespace}
}

func machine(t *testing.T, number int) host {
	h := unwired(t)
	must(t, layout.ConnectNamespace(h.namespace, number))
	t.Cleanup(func() { must(t, network.Disconnect(number)) })
	return h
}

func (h host) do(work func() error) {
	h.t.Helper()
	must(h.t, network.InNamespace(h.namespace, work))
}

// accept has the host take packets for an address, as it would for a pod or under a rule of kube-proxy.
func (h host) accept(address netip.Addr) {
	h.do(func() error {
		return network.AddAddress(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1, Name: "lo"}}, *frontendAddress(address))
	})
}

// serve answers TCP and UDP with a name and the client's address.
func (h host) serve(name string, address netip.AddrPort) {
	var stream net.Listener
	var packets net.PacketConn
	h.do(func() (err error) {
		if stream, err = new(net.ListenConfig).Listen(h.t.Context(), "tcp", address.String()); err == nil {
			packets, err = new(net.ListenConfig).ListenPacket(h.t.Context(), "udp", address.String())
		}
		return err
	})
	h.t.Cleanup(func() { stream.Close(); packets.Close() })
	answer := func(client net.Addr) []byte {
		return fmt.Appendf(nil, "%s saw %s", name, netip.MustParseAddrPort(client.String()).Addr())
	}
	go func() {
		for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
			_, _ = conn.Read(make([]byte, 1))
			_, _ = conn.Write(answer(conn.RemoteAddr()))
			conn.Close()
		}
	}()
	go func() {
		for _, client, err := packets.ReadFrom(nil); err == nil; _, client, err = packets.ReadFrom(nil) {
			_, _ = packets.WriteTo(answer(client), client)
		}
	}()
}

func (h host) ask(protocol cloudsim.Protocol, address netip.AddrPort) (answer string, err error) {
	ctx, cancel := context.WithTimeout(h.t.Context(), 20*time.Second)
	defer cancel()
	h.do(func() error {
		answer, err = exchange(new(net.Dialer).DialContext(ctx, string(protocol), address.String()))
		return nil
	})
	return answer, err
}

func (h host) want(answer string, protocol cloudsim.Protocol, address netip.AddrPort) {
	h.t.Helper()
	if got, err := h.ask(protocol, address); got != answer {
		h.t.Errorf("%s %s answered %q, %v; want %q", protocol, address, got, err, answer)
	}
}

func exchange(conn net.Conn, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	_, writeErr := conn.Write([]byte("?"))
	answer := make([]byte, 100)
	n, err := conn.Read(answer)
	return string(answer[:n]), errors.Join(writeErr, err)
}

func open(t *testing.T, cloud string) (*Network, *cloudsim.DataPlane) {
	n, err := New(cloud)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	core, err := cloudsim.NewCore(cloudsim.Options{Listen: n.APIAddress(), Network: n})
	must(t, err)
	t.Cleanup(func() { must(t, core.Close()) })
	return n, core.DataPlane()
}

// frontends claims port 80 of a private and a public address in the family of a stack.
func frontends(t *testing.T, n *Network, stack network.Stack) (claimed []netip.AddrPort) {
	ranges := n.plan.rangesOf(stack.Gateway.Addr())
	for _, from := range []netip.Prefix{ranges.Private, ranges.Public} {
		address, err := cloudsim.Allocate(n, from)
		must(t, err)
		claimed = append(claimed, netip.AddrPortFrom(address, 80))
	}
	return claimed
}
