// Package remote holds the operator's one connection to each tenant. Asking for it never blocks: a tenant that is
// down gives an error at once, and an event when it is back.
package remote

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/dial"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
)

// ErrPending means that it is too early to say whether a tenant answers.
var ErrPending = observe.ErrPending

// Target says how to reach a tenant's API server.
type Target struct {
	// UID tells the tenant from an earlier one of the same name.
	UID      types.UID
	URL      string
	CA       []byte
	Identity pki.Pair
	// Host is the member in which URL is an address, and Dial leads there. The root has neither.
	Host string
	Dial dial.Func `json:"-"`
}

// Connection leads to a tenant whose API server is ready.
type Connection struct {
	// Client reads Nodes, kubelets' requests for serving certificates and the operator's own objects from a cache,
	// and can read nothing else.
	Client client.Client
	// Clientset reads from the API server.
	Clientset kubernetes.Interface

	uid types.UID
}

// Event tells that a tenant's connection, or an object in it, has changed.
type Event struct {
	Tenant types.NamespacedName
	// Node is the name of the Node that changed, if nothing that concerns the other Nodes did.
	Node string
	// AllNodes tells that the connection, or the addresses of a Node, changed.
	AllNodes bool
}

// Cache holds the connections.
type Cache struct {
	connections *observe.Set[*Connection]

	mu          sync.RWMutex
	subscribers []func(Event)
}

// NewCache returns a Cache whose connections end with ctx.
func NewCache(ctx context.Context) *Cache {
	c := &Cache{}
	c.connections = observe.NewSet[*Connection](ctx, func(key types.NamespacedName) { c.publish(Event{Tenant: key, AllNodes: true}) })
	return c
}

// Subscribe has handle called with every Event. It must not block.
func (c *Cache) Subscribe(handle func(Event)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers = append(c.subscribers, handle)
}

func (c *Cache) publish(event Event) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, handle := range c.subscribers {
		handle(event)
	}
}

// Connect returns the tenant's Connection, and starts to make one if there is none to this target.
func (c *Cache) Connect(key types.NamespacedName, target Target) (*Connection, error) {
	identity := checksum.Of([]byte(target.UID), []byte(target.Host), []byte(target.URL), target.CA, target.Identity.Cert)
	return c.connections.Ensure(key, identity, func(ctx context.Context, report func(*Connection)) error {
		return c.hold(ctx, key, target, report)
	})
}

// Get returns the Connection that Connect made.
func (c *Cache) Get(key types.NamespacedName, uid types.UID) (*Connection, error) {
	connection, err := c.connections.Get(key)
	if err == nil && connection.uid != uid {
		return nil, ErrPending
	}
	return connection, err
}

// Disconnect ends the tenant's Connection.
func (c *Cache) Disconnect(key types.NamespacedName) { c.connections.Stop(key) }
