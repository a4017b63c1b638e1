// Package standin plays kube-proxy and the pods of one machine, for the contract tests.
package standin

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"
)

const (
	// PortA is a node port. It answers TCP and UDP with its own address and number.
	PortA = 31080
	// PortB is another.
	PortB = 31081
	// HealthPort is a health check node port. Its /healthz passes after a PUT, and fails at first and after a DELETE.
	HealthPort = 31090
)

// Ports are the sockets of one address.
type Ports []io.Closer

// Close returns once the address is free for another.
func (p Ports) Close() {
	for _, socket := range p {
		_ = socket.Close()
	}
}

// Serve answers on the ports of an address until they are closed, which they must be after an error too.
func Serve(ctx context.Context, address netip.Addr) (open Ports, _ error) {
	var config net.ListenConfig
	for _, port := range []uint16{PortA, PortB} {
		self := netip.AddrPortFrom(address, port).String()
		stream, err := config.Listen(ctx, "tcp", self)
		if err != nil {
			return open, err
		}
		open = append(open, stream)
		go answerTCP(stream, self)
		packets, err := config.ListenPacket(ctx, "udp", self)
		if err != nil {
			return open, err
		}
		open = append(open, packets)
		go answerUDP(packets, self)
	}
	listener, err := config.Listen(ctx, "tcp", netip.AddrPortFrom(address, HealthPort).String())
	if err != nil {
		return open, err
	}
	server := &http.Server{Handler: health(), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	// A server that has yet to start does not know its listener.
	return append(open, listener, server), nil
}

func answerTCP(listener net.Listener, answer string) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			_, _ = io.WriteString(conn, answer)
			_ = conn.Close()
		}
	}
}

func answerUDP(socket net.PacketConn, answer string) {
	for buffer := make([]byte, 512); ; {
		_, client, err := socket.ReadFrom(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			_, _ = socket.WriteTo([]byte(answer), client)
		}
	}
}

func health() http.Handler {
	var hasPod atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /healthz", func(http.ResponseWriter, *http.Request) { hasPod.Store(true) })
	mux.HandleFunc("DELETE /healthz", func(http.ResponseWriter, *http.Request) { hasPod.Store(false) })
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if !hasPod.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	return mux
}
