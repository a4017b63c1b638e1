package balancer

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// headStart is how long a server has to itself before the next is tried as well.
	headStart = 250 * time.Millisecond
	// silence is how long a server's machine may acknowledge nothing. One that lost power sends no reset, and the kubelet
	// would wait on it for longer than its Node stays Ready.
	silence = 5 * time.Second
)

var errNoServer = errors.New("no address is left to try")

var dialer = net.Dialer{
	Timeout:         silence,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3},
	// Keep-alive probes cover only a connection with nothing in flight.
	Control: func(_, _ string, raw syscall.RawConn) error {
		var optionErr error
		err := raw.Control(func(fd uintptr) {
			optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silence.Milliseconds()))
		})
		return errors.Join(err, optionErr)
	},
}

// dialAny returns a connection to the first of servers that accepts one, and that server's index.
func dialAny(ctx context.Context, servers []string) (net.Conn, int, error) {
	type outcome struct {
		connection net.Conn
		index      int
		err        error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	dial := func(index int) {
		connection, err := dialer.DialContext(ctx, "tcp", servers[index])
		select {
		case outcomes <- outcome{connection, index, err}:
		case <-ctx.Done():
			if err == nil {
				connection.Close()
			}
		}
	}
	var errs []error
	for started := 0; len(errs) < len(servers); {
		if started < len(servers) {
			go dial(started)
			started++
		}
		select {
		case result := <-outcomes:
			if result.err == nil {
				return result.connection, result.index, nil
			}
			errs = append(errs, result.err)
		case <-time.After(headStart):
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
	return nil, 0, errors.Join(append(errs, errNoServer)...)
}
