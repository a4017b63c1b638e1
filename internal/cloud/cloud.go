// Package cloud is what Kubenest needs from a cloud. Each driver reads what exists, computes the difference as a pure
// function, and applies it. What it has made it finds again by marks in the cloud alone, so its process can be killed
// at any instant.
package cloud

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Driver works for one cluster in one account. Balance, Prune, Served and Evict are called one at a time; the other
// methods may be called beside them. A driver remembers what it has read and written, so a call that changes nothing
// costs nothing.
type Driver interface {
	// Check tells whether the cloud accepts the credentials and has the network that the settings name. It only reads.
	Check(ctx context.Context) error

	// Balance brings the balancers of these Services up to date, and leaves those of others alone. nodes are all the
	// cluster's. It reports each Service once, as soon as it is done, possibly from several goroutines. One that fails
	// holds up no other.
	Balance(ctx context.Context, services []Service, nodes []Node, report func(types.UID, Outcome))

	// Prune removes all that was made for the cluster's Services, except for those in keep. With none kept it leaves
	// nothing but routes.
	Prune(ctx context.Context, keep sets.Set[types.UID]) error

	// Served returns those of the Services for which the cloud has anything. It only reads. A limit on a tenant's
	// balancers needs it, since a tenant can write any finalizer and any status.
	Served(ctx context.Context, services sets.Set[types.UID]) (sets.Set[types.UID], error)

	// Evict removes each of the cluster's backends and routes that leads to a machine other than these. It needs
	// nothing of the cluster's Services and Nodes, which a tenant can withhold.
	Evict(ctx context.Context, machines []Machine) error

	// Route makes these the cluster's only routes. The map has the error of each Node whose routes are not all in
	// place. With a nil map the error means that nothing is known, and otherwise that a route could not be removed.
	Route(ctx context.Context, routes []Route) (map[string]error, error)

	// Instances looks machines up, and returns them by name. One that is known not to exist is left out.
	Instances(ctx context.Context, machines []Machine) (map[string]Instance, error)

	// Forget makes the next calls read the cloud again, so that they repair what others have changed.
	Forget()
}

// Service is a Service of type LoadBalancer, or one that has been. All of it is the tenant's word, its UID included.
type Service struct {
	*corev1.Service
	// Endpoints are those that should get new connections.
	Endpoints []Endpoint
	// Remove asks for the removal of what was made for the Service. Nothing but its identity is then read.
	Remove bool
}

// Endpoint is a pod behind a Service.
type Endpoint struct {
	Node    string
	Address netip.Addr
	// Ports are the pod's own, by the name of the Service's port.
	Ports map[string]int32
}

// Outcome is what became of a Service.
type Outcome struct {
	// Ingress belongs in the Service's status. With an error it is set only if the balancer serves all the same.
	Ingress []corev1.LoadBalancerIngress
	Err     error
	// Changed tells that something was written for the Service.
	Changed bool
	// Warnings become events.
	Warnings []Warning
}

// Warning is a matter that did not stop the work.
type Warning struct{ Reason, Message string }

// The reasons of the Warnings for a balancer that leads nowhere, for one that lacks some of its backends, and for an
// annotation with the vendor's prefix that the driver does not know.
const (
	ReasonNoBackends        = "UnAvailableLoadBalancer"
	ReasonBackendsLeftOut   = "BackendsLeftOut"
	ReasonUnknownAnnotation = "UnknownAnnotation"
)

// Machine identifies an instance. Unlike the rest of a Node it can be trusted: for a tenant it comes from the host.
type Machine struct {
	Name string `json:"name"`
	// ProviderID may be empty. The instance is then the one with the first address in the account's network.
	ProviderID string `json:"providerID,omitempty"`
	// Addresses are private, and at most one of each family.
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// Node is a Node of the cluster. If it is none of the cluster's machines, its Machine has only a name.
type Node struct {
	Machine
	Labels               map[string]string
	Ready, Unschedulable bool
}

// Route leads a range of pod addresses to a Node.
type Route struct {
	Node        Node
	Destination netip.Prefix
}

// Instance is what a cloud knows of a machine.
type Instance struct {
	ProviderID, Type, Region, Zone string
	Addresses                      []corev1.NodeAddress
	ShutDown                       bool
}
