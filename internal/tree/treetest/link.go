package treetest

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Link is the manager's way to the member.
type Link struct {
	address string

	mu sync.Mutex
	// whole ends when the link is cut.
	whole context.Context
	cut   context.CancelFunc
}

func newLink(t testing.TB, target string) *Link {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	link := &Link{address: listener.Addr().String()}
	link.Mend()
	t.Cleanup(func() { listener.Close(); link.Cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go link.carry(near, target)
		}
	}()
	return link
}

func (l *Link) carry(near net.Conn, target string) {
	defer near.Close()
	l.mu.Lock()
	ctx, end := context.WithCancel(l.whole)
	l.mu.Unlock()
	defer end()
	far, err := (&net.Dialer{}).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	go func() { _, _ = io.Copy(far, near); end() }()
	go func() { _, _ = io.Copy(near, far); end() }()
	<-ctx.Done()
}

// Cut closes all connections, and each new one. The manager notices within about 15 s.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
}

// Mend undoes Cut.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.whole == nil || l.whole.Err() != nil {
		l.whole, l.cut = context.WithCancel(context.Background())
	}
}
