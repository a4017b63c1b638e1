// Package cloudsim is what the simulated clouds share: a TLS server for their APIs, a journal of calls, faults, and a
// data plane that forwards real traffic. It is test equipment, and knows no cloud's API.
package cloudsim

import (
	"net/netip"
	"time"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Cloud is one simulated account.
type Cloud interface {
	// Settings describe the account: its endpoints, their CA and the network that exists.
	Settings() v1alpha1.CloudSettings
	// Credentials are as the account's Secret holds them.
	Credentials() map[string][]byte
	// RotateCredentials returns new credentials. The old ones, and their tokens, stop working.
	RotateCredentials() map[string][]byte

	AddMachine(Machine) (providerID string)
	StopMachine(name string)
	RemoveMachine(name string)

	// Snapshot is all that the account holds, in a stable order, without etags or times.
	Snapshot() string
	Journal() *Journal
	Faults() *Faults
	Close() error
}

// Machine is an instance of a cloud.
type Machine struct {
	Name      string
	Addresses []netip.Addr
	// Zone counts the region's zones from 0.
	Zone int
}

// Options configure a cloud. The zero value serves it on loopback, in real time.
type Options struct {
	// Listen is the IP address and port of the API, by default a free port of 127.0.0.1.
	Listen netip.AddrPort
	// Network carries the balancers' traffic. Whoever passes one closes it, after the cloud. By default the cloud has
	// a Loopback of its own.
	Network Network
	// AsyncDelay is how long asynchronous work takes.
	AsyncDelay time.Duration
	// Speedup divides health check intervals, idle timeouts and the life of stickiness. How long a check waits for its
	// answer stays as it is, so that a busy machine fails none.
	Speedup int
	// NoTraffic turns the data plane off: nothing listens, nothing is probed, and health stays unknown.
	NoTraffic bool
}
