// Package porttest gives tests ports on loopback, for programs that cannot be handed a listener.
package porttest

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"testing"
)

// The ports are below those that the kernel hands out, so no connection takes one before its program listens.
const first, count = 12000, 7000

var (
	mutex sync.Mutex
	// claims are UDP sockets on the ports that were given out. They keep other test processes off them until this one ends.
	claims []net.PacketConn
)

// Claim returns an address whose TCP port nothing listens on, and that no other caller in any process is given.
func Claim(ctx context.Context) (netip.AddrPort, error) {
	mutex.Lock()
	defer mutex.Unlock()
	var last error
	for i := range count {
		port := first + (os.Getpid()*211+len(claims)+i)%count
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)) //nolint:gosec // It is below first+count.
		if last = claim(ctx, address.String()); last == nil {
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("none of %d ports from %d is free: %w", count, first, last)
}

func claim(ctx context.Context, address string) error {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	if err != nil {
		return err
	}
	claims = append(claims, socket)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Free is Claim for a test, which it fails if no port is free.
func Free(t *testing.T) netip.AddrPort {
	t.Helper()
	address, err := Claim(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return address
}
