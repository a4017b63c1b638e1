// Package hosts gives the operator one way to each cluster that lends machines or runs control planes.
package hosts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Root is the name of the cluster in which the operator runs.
const Root = ""

// ReasonUnreachable is that of the Obstacle for a member that does not answer.
const ReasonUnreachable = "HostUnreachable"

// Host is the root, or a member that answers.
type Host struct {
	// Name is Root, or that of a Cluster.
	Name string
	// Client reads from a cache, and sees its own writes. A member's has only the kinds that its hostOptions need.
	Client client.Client
	// Live and Clientset read from the API server.
	Live      client.Reader
	Clientset kubernetes.Interface
	// Member is nil for the root.
	Member *members.Member

	// session ends when the member stops answering.
	session context.Context
}

// Event tells of a change in a member. For the root, controllers watch the manager's cache.
type Event struct {
	Host string
	// Old is nil for a new object, and New for a deleted one. If both are, the member has come or gone.
	Old, New client.Object
}

// Set holds the hosts.
type Set struct {
	root     *Host
	clusters client.Reader
	members  *members.Sessions[*Host]

	mu          sync.RWMutex
	subscribers []func(Event)
}

// NewSet returns a Set whose connections end with ctx.
func NewSet(ctx context.Context, mgr manager.Manager, registry *members.Registry) (*Set, error) {
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	s := &Set{root: &Host{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Clientset: clientset}, clusters: mgr.GetCache()}
	s.members = members.Follow(ctx, registry, members.Work[*Host]{
		Settings: func(cluster *v1alpha1.Cluster) (string, bool) {
			uses := cluster.Spec.HostOptions
			return fmt.Sprint(uses.Machines, uses.ControlPlanes), !cluster.IsRoot() && (uses.Machines || uses.ControlPlanes)
		},
		Session: s.hold,
		Changed: func(name string) { s.publish(Event{Host: name}) },
	})
	return s, nil
}

// Get never blocks. Its error is observe.ErrPending, or a condition.Obstacle that names the host.
func (s *Set) Get(ctx context.Context, name string) (*Host, error) {
	if name == Root {
		return s.root, nil
	}
	host, err := s.members.Get(name)
	switch {
	case err == nil:
		return host, nil
	case errors.Is(err, members.ErrUnwanted):
		return nil, condition.Stalled("NotAHost", "Cluster %s has nothing in spec.hostOptions", name)
	case apierrors.IsForbidden(err):
		return nil, condition.Waiting(ReasonUnreachable, "The root lacks a right in Cluster %s; join it again, or take the new use out of its spec.hostOptions: %v", name, err)
	case !errors.Is(err, observe.ErrPending):
		return nil, condition.Waiting(ReasonUnreachable, "Cluster %s does not answer: %v", name, err)
	case apierrors.IsNotFound(s.clusters.Get(ctx, client.ObjectKey{Name: name}, &v1alpha1.Cluster{})):
		return nil, condition.Stalled("NoSuchHost", "There is no Cluster %s; `kosmosctl join cluster` adds it", name)
	}
	return nil, err
}

// Subscribe has handle called with every Event. It must not block, nor change the objects.
func (s *Set) Subscribe(handle func(Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers = append(slices.Clip(s.subscribers), handle)
}

func (s *Set) publish(event Event) {
	s.mu.RLock()
	subscribers := s.subscribers
	s.mu.RUnlock()
	for _, handle := range subscribers {
		handle(event)
	}
}
