package cloudsim

import (
	"crypto/tls"
	"net"
	"net/netip"
	"time"
)

// Protocol is a transport, named as package net names it.
type Protocol string

// The transports that are forwarded.
const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
)

// Dialer returns a dialer whose connections come from an address.
func (p Protocol) Dialer(from netip.Addr) *net.Dialer {
	if p == UDP {
		return &net.Dialer{LocalAddr: &net.UDPAddr{IP: from.AsSlice()}}
	}
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
}

// Listener is one port of a balancer. Protocol and Frontend identify it. Its times are the cloud's, before Speedup.
// Nothing that it refers to may change once the data plane has it.
type Listener struct {
	Protocol Protocol
	Frontend netip.AddrPort
	Backends []Backend

	// Admit says whether a client may open a flow to the backend that was chosen for it; nil admits all. It is called
	// with no lock held.
	Admit func(client, backend netip.AddrPort) bool
	// Stickiness is how long after its last new flow a client's address is sent to the same backend.
	Stickiness time.Duration
	// IdleTimeout ends a flow that carries nothing. With 0 none ends.
	IdleTimeout time.Duration
	Check       HealthCheck
	// NoHairpin fails a flow whose client is the backend that was chosen for it.
	NoHairpin bool
	// Floating is as in Flow.
	Floating bool
	// TLS, on a TCP listener, ends the client's TLS at the balancer.
	TLS *tls.Config
}

// Backend is where flows go. One of weight 0 gets no new ones.
type Backend struct {
	Address netip.AddrPort
	Weight  int
}

// CheckKind is how health is checked.
type CheckKind string

const (
	// CheckNone sends flows to every backend.
	CheckNone CheckKind = ""
	// CheckTCP passes if a connection opens.
	CheckTCP CheckKind = "tcp"
	// CheckHTTP passes if a GET has an accepted status.
	CheckHTTP CheckKind = "http"
	// CheckHTTPS is CheckHTTP over TLS, with any certificate.
	CheckHTTPS CheckKind = "https"
	// CheckUDP passes unless a datagram is answered with "port unreachable".
	CheckUDP CheckKind = "udp"
)

// HealthCheck decides which backends get new flows. A new backend gets none until it has passed.
type HealthCheck struct {
	Kind CheckKind
	// Port is by default the backend's.
	Port uint16
	// Method (GET by default), Host and Path make the HTTP request.
	Method, Host, Path string
	// Statuses are accepted, by default only 200. A number from 1 to 5 stands for its class, as 2 for 2xx.
	Statuses []int
	// Interval and Timeout are 5 s by default.
	Interval, Timeout time.Duration
	// HealthyThreshold and UnhealthyThreshold are how many results in a row change the health, 1 by default.
	HealthyThreshold, UnhealthyThreshold int
	// Reset ends a TCP check with a reset.
	Reset bool
}

// Health is what the checks say of a backend.
type Health string

const (
	// HealthUnknown is of a backend that is not checked, or has reached neither threshold yet.
	HealthUnknown Health = ""
	// Healthy is of a backend that passes.
	Healthy Health = "healthy"
	// Unhealthy is of a backend that fails.
	Unhealthy Health = "unhealthy"
)
