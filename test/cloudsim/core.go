package cloudsim

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// Core is the part of a cloud that does not depend on its API. A cloud embeds it.
type Core struct {
	asyncDelay  time.Duration
	network     Network
	ownNetwork  io.Closer
	dataPlane   *DataPlane
	journal     Journal
	faults      Faults
	authority   *authority
	apiListener net.Listener
	server      *http.Server
}

// NewCore opens the API's port. Calls wait there until Start.
func NewCore(options Options) (*Core, error) {
	listen := options.Listen
	if !listen.IsValid() {
		listen = netip.MustParseAddrPort("127.0.0.1:0")
	}
	if listen.Addr().IsUnspecified() {
		return nil, fmt.Errorf("cannot serve the API on %s: its certificate needs the one address that clients call", listen)
	}
	c := &Core{network: options.Network, asyncDelay: options.AsyncDelay}
	var err error
	if c.authority, err = newAuthority(); err != nil {
		return nil, err
	}
	certificate, err := c.Certificate(listen.Addr().String())
	if err != nil {
		return nil, err
	}
	c.server = &http.Server{
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: time.Minute,
		// Clients that are killed in mid-handshake are part of the tests.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	if c.apiListener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", listen.String()); err != nil {
		return nil, fmt.Errorf("serving the API: %w", err)
	}
	if c.network == nil {
		loopback, err := NewLoopback()
		if err != nil {
			return nil, errors.Join(err, c.apiListener.Close())
		}
		c.network, c.ownNetwork = loopback, loopback
	}
	c.dataPlane = newDataPlane(c.network, options)
	return c, nil
}

// Start serves the API. It speaks HTTP/1.1 alone, so that a lost reply cuts no other call.
func (c *Core) Start(api http.Handler) {
	c.server.Handler = api
	go c.server.Serve(tls.NewListener(c.apiListener, c.server.TLSConfig)) //nolint:errcheck // It ends with Close.
}

// URL is the API's endpoint, with no path.
func (c *Core) URL() string { return "https://" + c.apiListener.Addr().String() }

// CABundle is the PEM that verifies the API and whatever Certificate issues.
func (c *Core) CABundle() string { return c.authority.pem }

// Certificate issues a server certificate for DNS names and IP addresses.
func (c *Core) Certificate(hosts ...string) (tls.Certificate, error) { return c.authority.issue(hosts) }

// HTTPClient returns a new client that trusts the cloud's CA and uses no proxy.
func (c *Core) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: c.authority.pool(), MinVersion: tls.VersionTLS12},
	}}
}

// Journal records the calls.
func (c *Core) Journal() *Journal { return &c.journal }

// Faults disturb the calls.
func (c *Core) Faults() *Faults { return &c.faults }

// Network is where the frontends and the machines are.
func (c *Core) Network() Network { return c.network }

// DataPlane forwards the balancers' traffic.
func (c *Core) DataPlane() *DataPlane { return c.dataPlane }

// Close ends the API and all traffic.
func (c *Core) Close() error {
	_ = c.server.Close()
	_ = c.apiListener.Close() // The server has not, unless it was started.
	c.dataPlane.close()
	if c.ownNetwork != nil {
		return c.ownNetwork.Close()
	}
	return nil
}
