// Package served is the connection to the cluster that is served, and a small cache of its objects.
package served

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
)

// Component is the controller's name in events and managed fields.
const Component = "kubenest-cloud-controller"

// ByService indexes EndpointSlices by their Service's namespace/name.
const ByService = "service"

// Cluster is what the control loops share.
type Cluster struct {
	Client   kubernetes.Interface
	Recorder record.EventRecorder
	Nodes    coreinformers.NodeIndexInformer
	Services coreinformers.ServiceIndexInformer
	Slices   discoveryinformers.EndpointSliceIndexInformer

	events record.EventBroadcaster
}

// New returns a Cluster whose caches are empty until Run.
func New(client kubernetes.Interface) (*Cluster, error) {
	c := &Cluster{
		Client:   client,
		Nodes:    coreinformers.NewTypedNodeInformer(client, 0, nil),
		Services: coreinformers.NewTypedServiceInformer(client, corev1.NamespaceAll, 0, nil),
		Slices:   discoveryinformers.NewTypedEndpointSliceInformer(client, corev1.NamespaceAll, 0, discoveryinformers.EndpointSliceIndexers{ByService: serviceKeys}),
		events:   record.NewBroadcaster(),
	}
	c.Recorder = c.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: Component})
	return c, errors.Join(c.Nodes.SetTransform(trim), c.Services.SetTransform(trim), c.Slices.SetTransform(trim))
}

// Run fills the caches and sends events until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	c.events.StartStructuredLogging(0)
	c.events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: c.Client.CoreV1().Events(corev1.NamespaceAll)})
	defer c.events.Shutdown()
	var running sync.WaitGroup
	for _, informer := range []cache.SharedInformer{c.Nodes, c.Services, c.Slices} {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	running.Wait()
}

// Synced tells whether the caches have been filled.
func (c *Cluster) Synced() bool {
	return c.Nodes.HasSynced() && c.Services.HasSynced() && c.Slices.HasSynced()
}

// AllNodes returns the cached Nodes.
func (c *Cluster) AllNodes() []*corev1.Node {
	// Listing everything cannot fail.
	nodes, _ := corelisters.NewNodeLister(c.Nodes.GetIndexer()).List(labels.Everything())
	return nodes
}

// AllServices returns the cached Services.
func (c *Cluster) AllServices() []*corev1.Service {
	services, _ := corelisters.NewServiceLister(c.Services.GetIndexer()).List(labels.Everything())
	return services
}
