// Package live holds the configuration that is in force, and the driver that was made from it.
package live

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

var loads = cloudkit.Metrics.NewCounterVec(prometheus.CounterOpts{
	Name: "kubenest_cloud_config_loads_total",
	Help: "New configurations and credentials, by whether they were applied or rejected.",
}, []string{"result"})

var applied, rejected = loads.WithLabelValues("applied"), loads.WithLabelValues("rejected")

// Opener makes a driver. It does not call the cloud.
type Opener func(cloud.Config) (cloud.Driver, error)

// Config takes documents and credentials as they change.
type Config struct {
	open        Opener
	state       atomic.Pointer[State]
	credentials atomic.Pointer[cloud.Credentials]
	loaded      chan struct{}

	mu sync.Mutex
	// pending is a valid document that has no driver yet.
	pending   *cloudconfig.Document
	problem   error
	listeners []func()
}

// New returns a Config with nothing in force.
func New(open Opener) *Config {
	return &Config{open: open, loaded: make(chan struct{}), problem: errors.New("the configuration and the credentials are not read yet")}
}

// State returns what is in force. It is nil until Loaded is closed.
func (c *Config) State() *State { return c.state.Load() }

// Loaded is closed once there is a State.
func (c *Config) Loaded() <-chan struct{} { return c.loaded }

// Ready tells why there is no State.
func (c *Config) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.State() != nil {
		return nil
	}
	return c.problem
}

// OnChange has listener called after each change of the State or the credentials. It must not block.
func (c *Config) OnChange(listener func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

// SetDocument puts a valid document in force, if a driver can be made from it.
func (c *Config) SetDocument(document cloudconfig.Document) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = &document
	if c.applyPending() {
		c.announce("configuration")
	}
}

// SetCredentials gives the next call to the cloud these credentials.
func (c *Config) SetCredentials(credentials cloud.Credentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.credentials.Swap(&credentials); old != nil && reflect.DeepEqual(*old, credentials) {
		return
	}
	c.applyPending()
	if c.State() != nil {
		c.announce("credentials")
	}
}

// Reject records that something new could not be read. What is in force stays so.
func (c *Config) Reject(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reject(err)
}

func (c *Config) reject(err error) {
	c.problem = err
	rejected.Inc()
	klog.ErrorS(err, "Cannot use the new configuration", "keepingTheOld", c.State() != nil)
}

func (c *Config) announce(what string) {
	applied.Inc()
	klog.InfoS("Applied a change", "of", what)
	for _, listener := range c.listeners {
		listener()
	}
}

func (c *Config) applyPending() (changed bool) {
	if c.pending == nil || c.credentials.Load() == nil {
		return false
	}
	old, document := c.State(), *c.pending
	driver, err := c.driverFor(old, document)
	if err != nil {
		c.reject(err)
		return false
	}
	c.pending = nil
	if old != nil && reflect.DeepEqual(old.Document, document) {
		return false
	}
	c.state.Store(NewState(document, driver))
	if old == nil {
		close(c.loaded)
	}
	return true
}

func (c *Config) driverFor(old *State, document cloudconfig.Document) (cloud.Driver, error) {
	switch {
	case old == nil:
	case old.Cluster.ID != document.Cluster.ID:
		return nil, fmt.Errorf("cluster.id cannot change from %s to %s: all that was made under the old one would be left behind", old.Cluster.ID, document.Cluster.ID)
	case reflect.DeepEqual(old.Account, document.Account) && reflect.DeepEqual(old.Cluster, document.Cluster):
		// The driver keeps what it has read.
		return old.Driver, nil
	}
	return c.open(cloud.Config{
		Settings: document.Account, Cluster: document.Cluster,
		Credentials: func() cloud.Credentials { return *c.credentials.Load() },
	})
}
