// Package balancer passes a kubelet's connections on to an API server that answers. It does not look into them,
// so TLS stays between the two.
package balancer

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/kubenest-io/kubenest/node-agent/internal/durable"
)

const (
	recordVersion  = 1
	maxConnections = 256
	// acceptPause lets a shortage of file descriptors pass.
	acceptPause = 100 * time.Millisecond
)

type balancer struct {
	record string

	mu sync.Mutex
	// servers are hosts with ports, in the order in which to try them.
	servers []string
}

// Serve passes the listener's connections on to the servers in the file at record, until ctx ends. A change of the
// file applies to new connections, and leaves open ones alone.
func Serve(ctx context.Context, listener net.Listener, record string) {
	b := &balancer{record: record}
	listener = netutil.LimitListener(listener, maxConnections)
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		client, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			go b.relay(ctx, client)
		}
	}
}

// candidates returns the recorded servers, in the order that experience has given them.
func (b *balancer) candidates(ctx context.Context) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	recorded, err := durable.Load[[]string](b.record, recordVersion)
	if err != nil {
		slog.WarnContext(ctx, "Using the API servers that were last read", "cause", err)
	} else if !slices.Equal(slices.Sorted(slices.Values(recorded)), slices.Sorted(slices.Values(b.servers))) {
		b.servers = recorded
	}
	return slices.Clone(b.servers)
}

func (b *balancer) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	servers := b.candidates(ctx)
	server, chosen, err := dialAny(ctx, servers)
	if err != nil {
		slog.WarnContext(ctx, "No API server answers", "cause", err)
		return
	}
	defer server.Close()
	b.demote(servers[:chosen]...)

	// TLS has no use for a half-closed connection, so the end of either direction ends both.
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})
	go func() {
		defer end()
		_, _ = io.Copy(server, client) // The kubelet sees the connection close, and reports that itself.
	}()
	// Something else may accept connections for an API server that is gone, and a hung one still does.
	if answered, _ := io.Copy(client, server); answered == 0 {
		b.demote(servers[chosen])
	}
}

// demote has servers tried last from now on.
func (b *balancer) demote(servers ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, server := range servers {
		if i := slices.Index(b.servers, server); i >= 0 {
			b.servers = append(slices.Delete(b.servers, i, i+1), server)
		}
	}
}
