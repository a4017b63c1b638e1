// Package floater tries the way between two pods or nodes.
package floater

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	patience = 3 * time.Second
	// small fits any network. large needs several full packets, or fragments.
	small, large = 32, 16 << 10
)

// attempts allow for UDP's losses, and for the packets from which each end learns the way's MTU.
var attempts = []time.Duration{patience / 100, patience / 30, patience / 10, patience / 2}

// Serve sends back what it gets by TCP and UDP, until ctx ends.
func Serve(ctx context.Context, port uint16) error {
	var config net.ListenConfig
	streams, err := config.Listen(ctx, "tcp", fmt.Sprint(":", port))
	if err != nil {
		return err
	}
	defer streams.Close()
	packets, err := config.ListenPacket(ctx, "udp", fmt.Sprint(":", port))
	if err != nil {
		return err
	}
	defer packets.Close()
	go echoStreams(streams)
	go echoPackets(packets)
	<-ctx.Done()
	return nil
}

func echoStreams(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		go func() {
			defer conn.Close()
			if conn.SetDeadline(time.Now().Add(2*patience)) == nil {
				_, _ = io.CopyN(conn, conn, small+large) // The other end judges.
			}
		}()
	}
}

func echoPackets(conn net.PacketConn) {
	for buffer := make([]byte, large); ; {
		size, from, err := conn.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			_, _ = conn.WriteTo(buffer[:size], from) // The other end judges.
		}
	}
}

// Result is the outcome for one target.
type Result struct {
	Target netip.AddrPort `json:"target"`
	// Failure is empty if all came back.
	Failure string `json:"failure,omitempty"`
	// OnlyLarge tells that small packets pass.
	OnlyLarge bool `json:"onlyLarge,omitempty"`
	// RoundTrip is that of a small packet.
	RoundTrip time.Duration `json:"roundTrip,omitempty"`
}

// Probe tries each target by "tcp" or "udp".
func Probe(ctx context.Context, protocol string, targets []netip.AddrPort) []Result {
	results := make([]Result, len(targets))
	var probing errgroup.Group
	probing.SetLimit(64)
	for i, target := range targets {
		probing.Go(func() error {
			results[i] = Try(ctx, protocol, target)
			return nil
		})
	}
	_ = probing.Wait() // Failures are in the results.
	return results
}

// Try is Probe for one target.
func Try(ctx context.Context, protocol string, target netip.AddrPort) Result {
	result := Result{Target: target}
	if err := result.try(ctx, protocol); err != nil {
		result.Failure = err.Error()
	}
	return result
}

func (r *Result) try(ctx context.Context, protocol string) error {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, protocol, r.Target.String())
	if err != nil {
		return err
	}
	defer conn.Close()
	start := time.Now()
	if err := exchange(conn, small); err != nil {
		return err
	}
	r.RoundTrip = time.Since(start)
	err = exchange(conn, large)
	r.OnlyLarge = err != nil
	return err
}

func exchange(conn net.Conn, size int) (err error) {
	sent, back := make([]byte, size), make([]byte, size)
	rand.Read(sent)
	read, timeouts := conn.Read, attempts
	if _, stream := conn.(*net.TCPConn); stream {
		read, timeouts = func(into []byte) (int, error) { return io.ReadFull(conn, into) }, []time.Duration{patience}
	}
	for _, timeout := range timeouts {
		if err = conn.SetDeadline(time.Now().Add(timeout)); err == nil {
			_, err = conn.Write(sent)
		}
		// What differs is a late answer to an earlier packet.
		for err == nil {
			if size, err = read(back); err == nil && bytes.Equal(sent, back[:size]) {
				return nil
			}
		}
	}
	return err
}
