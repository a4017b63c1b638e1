package cloudsim

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"
)

// retryPause follows an error of a frontend's socket, such as a lack of file descriptors.
const retryPause = 10 * time.Millisecond

func (f *frontend) serveTCP(socket net.Listener) {
	for {
		client, err := socket.Accept()
		if err == nil {
			f.plane.running.Go(func() { f.forwardTCP(client) })
		} else if !sleep(f.ctx, retryPause) {
			return
		}
	}
}

// forwardTCP resets a connection that may not pass, where a cloud would drop its packets, so that tests need not wait.
func (f *frontend) forwardTCP(client net.Conn) {
	listener, address, ok := f.route(client.RemoteAddr())
	if !ok {
		reset(client)
		return
	}
	backend, err := f.dial(listener, address)
	if err != nil {
		reset(client)
		return
	}
	ctx, touch, cancel := f.flowContext(listener)
	defer cancel()
	abort := func() { reset(client); reset(backend) }
	stopAbort := context.AfterFunc(ctx, abort)

	plain := client
	if listener.TLS != nil {
		plain = tls.Server(client, listener.TLS)
	}
	var directions sync.WaitGroup
	for _, ends := range [][2]net.Conn{{plain, backend}, {backend, plain}} {
		directions.Go(func() {
			if relay(ends[0], ends[1], touch) != nil {
				abort()
			}
		})
	}
	directions.Wait()
	stopAbort()
	_, _ = client.Close(), backend.Close()
}

// relay copies one direction of a flow, and passes its end on.
func relay(to, from net.Conn, touch func()) error {
	if _, err := io.Copy(touchingWriter{to, touch}, from); err != nil {
		return err
	}
	if half, ok := to.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return to.Close()
}

type touchingWriter struct {
	to    io.Writer
	touch func()
}

func (w touchingWriter) Write(p []byte) (int, error) {
	w.touch()
	return w.to.Write(p)
}

func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
