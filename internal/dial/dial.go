// Package dial says how a pod's or a Service's address is reached.
package dial

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

// Func opens a TCP connection to a host and port. The nil Func goes there directly.
type Func func(ctx context.Context, address string) (net.Conn, error)

// Dial may be called on the nil Func.
func (f Func) Dial(ctx context.Context, address string) (net.Conn, error) {
	if f == nil {
		return (&net.Dialer{}).DialContext(ctx, "tcp", address)
	}
	return f(ctx, address)
}

// Transport makes a new connection for each request. It speaks HTTP/1.1, and follows no redirect.
func (f Func) Transport(identity *tls.Config) *http.Transport {
	return &http.Transport{
		TLSClientConfig: identity, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return f.Dial(ctx, address) },
	}
}
