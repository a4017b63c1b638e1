package agentapi

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// PassVersion is the version of the JSON form of a Pass.
const PassVersion = 1

// Pass is an admin's key with the operator's answer to it, both in PEM. It is never stored.
type Pass struct {
	Version int    `json:"version"`
	Key     []byte `json:"key"`
	// Certificates are the admin's, followed by the CA's.
	Certificates []byte `json:"certificates"`
}

// Door leads to one machine of a Pass.
type Door struct {
	Machine
	*AdminClient
}

// Doors returns a client for each machine that the Pass is good for. None of them has connected yet.
func (p Pass) Doors() ([]Door, error) {
	if p.Version != PassVersion {
		return nil, fmt.Errorf("the pass has format version %d, not %d; use kosmosctl and node-agent of one release", p.Version, PassVersion)
	}
	identity, err := tls.X509KeyPair(p.Certificates, p.Key)
	if err != nil {
		return nil, fmt.Errorf("read the certificate: %w", err)
	}
	ca, caErr := x509.ParseCertificate(identity.Certificate[len(identity.Certificate)-1])
	scope, err := ParseScope(identity.Leaf.URIs)
	if err := errors.Join(caErr, err); err != nil {
		return nil, fmt.Errorf("read the certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	doors := make([]Door, len(scope.Machines))
	for i, machine := range scope.Machines {
		const connectTimeout = 10 * time.Second
		doors[i] = Door{machine, NewAdminClient(&http.Client{
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				TLSClientConfig: &tls.Config{
					MinVersion: tls.VersionTLS13, ServerName: ServerName(machine.Name), RootCAs: roots, Certificates: []tls.Certificate{identity},
				},
				DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSHandshakeTimeout: connectTimeout,
				ForceAttemptHTTP2: true, HTTP2: KeepAlive(), IdleConnTimeout: time.Second,
			},
		}, "https://"+machine.Endpoint)}
	}
	return doors, nil
}

// KeepAlive makes either end of a stream notice within 30 s that the other has vanished.
func KeepAlive() *http.HTTP2Config {
	return &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 15 * time.Second}
}
